package manifest

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// addDaemonSet makes a pod for each node that suits it. An old pod goes first, unless the set may surge.
func (f *forecaster) addDaemonSet(w workload, set *appsv1.DaemonSet) {
	old := map[string][]fit.Occupant{}
	for _, o := range f.running[w.Key] {
		old[o.Node] = append(old[o.Node], o)
	}
	replaces := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType && f.rollsOut(w)

	pod := w.newDaemonPod()
	asks := needs.Of(w.newDaemonPod()) // The controller goes by the template, before admission.
	waitedFor := sets.New[string]()
	for _, waiting := range f.waiting[w.Key] {
		waitedFor.Insert(needs.NamedNodes(waiting)...)
	}
	var nodes []string
	leaving := maps.Clone(old)
	for _, node := range f.Cluster.Nodes() {
		hasPod := len(old[node.Name]) > 0
		// A taint that only forbids scheduling leaves a pod where it is.
		if asks.Selects(node) {
			delete(leaving, node.Name)
		}
		if asks.MayUse(node) && (replaces || !hasPod || waitedFor.Has(node.Name)) {
			nodes = append(nodes, node.Name)
		}
	}
	if !f.admitted(w, pod, len(nodes)) {
		return
	}
	f.Daemons = append(f.Daemons, pod)
	for _, node := range slices.Sorted(maps.Keys(leaving)) {
		f.remove(leaving[node])
	}
	surge, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{}).MaxSurge, len(nodes), true) // None is 0.
	for _, node := range nodes {
		pinned := f.copyOf(pod, w.Name+"-#"+node)
		pinTo(&pinned.Spec, node)
		if len(old[node]) == 0 {
			f.Pods = append(f.Pods, pinned)
		} else {
			f.replace(demand.Rollout{Old: namesOf(old[node]), New: []*v1.Pod{pinned}, MinAvailable: min(1, surge)})
		}
	}
}

// newDaemonPod adds the tolerations that keep a DaemonSet's pods on a node that is in trouble.
func (w workload) newDaemonPod() *v1.Pod {
	pod := w.newPod()
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, newRevision)
	tolerate := func(effect v1.TaintEffect, keys ...string) {
		for _, key := range keys {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: effect})
		}
	}
	tolerate(v1.TaintEffectNoExecute, v1.TaintNodeNotReady, v1.TaintNodeUnreachable)
	tolerate(v1.TaintEffectNoSchedule, v1.TaintNodeUnschedulable, v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure)
	if pod.Spec.HostNetwork {
		tolerate(v1.TaintEffectNoSchedule, v1.TaintNodeNetworkUnavailable)
	}
	return pod
}

// DaemonPods returns a pod of each of a cluster's DaemonSets, tied to no node.
func DaemonPods(cluster *fit.Cluster) (pods []*v1.Pod) {
	a := admissionIn(cluster)
	for _, set := range store.Sorted[*appsv1.DaemonSet](a.objects) {
		if len(set.Spec.Template.Spec.Containers) == 0 { // It was saved without its template.
			continue
		}
		// One that admission would refuse takes no room, but one that cannot be judged may.
		pod := workloadOf(set).newDaemonPod()
		if err := a.admit(pod); err == nil || errors.Is(err, ErrUnknown) {
			pods = append(pods, pod)
		}
	}
	return pods
}
