package planner

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// This file tells the user what a plan cannot know of admission.

// noteUncounted names each quota that may refuse objects which make no pods. Their namesakes are not read, so it is not known how many are new.
func (r *Request) noteUncounted(src *source.Source) {
	for _, quota := range store.Sorted[*v1.ResourceQuota]((*store.Store)(src.Cluster().Objects())) {
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			count, hard, used := r.added.CountedAs(quota.Namespace, name), quota.Spec.Hard[name], quota.Status.Used[name]
			if count > 0 && used.Value()+int64(count) > hard.Value() {
				src.Notef("Warning: in the ResourceQuota %s, %s is at %s of %s. The manifests have %d, and one that is new may be refused.", quota.Name, name, &used, &hard, count)
			}
		}
	}
}

// noteUntoleratedDevices is for a pod that is kept off its nodes by the taint of its own device.
func noteUntoleratedDevices(src *source.Source, groups []explain.Group) {
	for _, g := range groups {
		isOwn := func(t v1.Toleration) bool { return t.Key == g.RootCause.Detail }
		if g.RootCause.Code == explain.UntoleratedTaint && slices.ContainsFunc(admission.ExtendedResourceTolerations(&g.Pods[0].Spec), isOwn) {
			src.Notef("%s would be given its toleration if the API server has the plugin ExtendedResourceToleration. That is assumed only on AKS, EKS and GKE.", g.Workload)
		}
	}
}
