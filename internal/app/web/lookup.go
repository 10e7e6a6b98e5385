package web

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// This file finds the workload that a URL means. A name that leads to no stuck pod is good news only
// if that workload exists and is watched, so the other cases are told apart.

// parseWorkload takes NAMESPACE/KIND/NAME, with the kind as kubectl takes it, or NAMESPACE/NAME. The latter gives no kind.
func parseWorkload(path string) (_ workload.Key, isValid bool) {
	switch parts := strings.SplitN(path, "/", 3); {
	case slices.Contains(parts, ""), len(parts) == 1:
		return workload.Key{}, false
	case len(parts) == 2:
		return workload.Key{Namespace: parts[0], Name: parts[1]}, true
	default:
		return workload.Key{Namespace: parts[0], Kind: cmp.Or(catalog.WorkloadKindCalled(parts[1]), parts[1]), Name: parts[2]}, true
	}
}

// isCalled reports whether asked, which may have no kind, names an object in its namespace.
func isCalled(asked workload.Key, kind, name string) bool {
	return asked.Name == name && (asked.Kind == "" || strings.EqualFold(asked.Kind, kind))
}

// isPodOrOwner reports whether asked names pod, pod's controller, or that controller's Deployment.
func isPodOrOwner(asked workload.Key, pod *v1.Pod) bool {
	owner, top := metav1.GetControllerOfNoCopy(pod), workload.Of(pod)
	return isCalled(asked, workload.Pod, pod.Name) || isCalled(asked, top.Kind, top.Name) || (owner != nil && isCalled(asked, owner.Kind, owner.Name))
}

// subject is a workload that was found.
type subject struct {
	workload.Key
	// sample is like its pods. It is nil if the workload has a group, and so is known to be watched.
	sample *v1.Pod
}

// find returns the workload that asked is, or that owns it.
func (p *page) find(asked workload.Key, groups []group) (_ subject, isFound bool) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return g.Namespace != asked.Namespace })
	for _, g := range groups {
		if isCalled(asked, g.Workload.Kind, g.Workload.Name) {
			return subject{Key: g.key()}, true
		}
	}
	for _, g := range groups {
		if slices.ContainsFunc(g.Pods, func(pod *v1.Pod) bool { return isPodOrOwner(asked, pod) }) {
			return subject{Key: g.key()}, true
		}
	}
	if p.cluster == nil {
		return subject{}, false
	}
	if key, isStored := p.findStored(asked); isStored {
		return subject{p.topOf(key), sim.SampleOf(p.stored(key))}, true
	}
	for o := range p.cluster.PodsIn(asked.Namespace) {
		if key := sim.KeyOf(o); isCalled(asked, workload.Pod, o.Name) || isCalled(asked, o.OwnerKind, o.OwnerName) || isCalled(asked, key.Kind, key.Name) {
			return subject{p.topOf(key), p.sampleOf(o)}, true
		}
	}
	return subject{}, false
}

// findStored takes a ReplicaSet for its Deployment, since the model has only those that belong to none.
func (p *page) findStored(asked workload.Key) (workload.Key, bool) {
	for _, kind := range catalog.WorkloadKinds() {
		key := workload.Key{Namespace: asked.Namespace, Kind: kind.Entry().Name(), Name: asked.Name}
		if isCalled(asked, key.Kind, key.Name) && p.stored(key) != nil {
			return key, true
		}
	}
	owner := workload.Key{Namespace: asked.Namespace, Kind: workload.Deployment, Name: asked.Name[:max(0, strings.LastIndex(asked.Name, "-"))]}
	return owner, asked.Kind == workload.ReplicaSet && p.stored(owner) != nil
}

func (p *page) objects() *store.Store { return (*store.Store)(p.cluster.Objects()) }

// stored returns a workload's object, or nil.
func (p *page) stored(key workload.Key) catalog.Object { return sim.StoredIn(p.objects(), key) }

// topOf returns the CronJob of a Job that has one, and otherwise key.
func (p *page) topOf(key workload.Key) workload.Key {
	if key.Kind != workload.Job || p.stored(key) == nil {
		return key
	}
	if owner := metav1.GetControllerOfNoCopy(p.stored(key)); owner != nil && owner.Kind == workload.CronJob {
		key.Kind, key.Name = owner.Kind, owner.Name
	}
	return key
}

// sampleOf returns a pod like a running one. If its spec is not known, that is taken to name the selection's scheduler.
func (p *page) sampleOf(o fit.Occupant) *v1.Pod {
	sample := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Labels: o.Labels}, Spec: v1.PodSpec{SchedulerName: p.Selection.SchedulerName}}
	if stored := p.stored(sim.KeyOf(o)); stored != nil {
		sample.Spec = workload.Template(stored).Spec
	}
	return cmp.Or(o.Pod(), sample)
}

func (p *page) watches(namespace string) bool {
	return p.Selection.Namespace == "" || p.Selection.Namespace == namespace
}

func (p *page) lacksNamespace(name string) bool {
	_, exists := store.Get[*v1.Namespace](p.objects(), "", name)
	return !exists && p.cluster.IsComplete(fit.Namespaces)
}

func (p *page) notWatched() string {
	return "It is not watched: this monitor watches only " + p.describeSelection() + "."
}

// describeMissing is for a name that led to nothing.
func (p *page) describeMissing(asked workload.Key) string {
	const unmatched = "No waiting pod that is watched belongs to it."
	mayBePod := asked.Kind == "" || asked.Kind == workload.Pod
	switch {
	case !p.watches(asked.Namespace):
		return p.notWatched()
	case p.cluster == nil || !p.answers.SeesRefusals() || !p.cluster.IsComplete(fit.Pods):
		return "Unknown. " + unmatched + " The monitor cannot see whether it exists, or whether the API server refuses to create its pods."
	case p.lacksNamespace(asked.Namespace):
		return "It was not found: there is no namespace " + asked.Namespace + "."
	case asked.Kind == workload.CronJob && !p.objects().IsWhole(catalog.CronJobs, asked.Namespace):
		return "Unknown. " + unmatched + " The monitor cannot see whether it exists, since it may not read CronJobs."
	case mayBePod && (p.Selection.LabelSelector() != "" || p.Selection.SchedulerName != ""):
		return "It was not found, or it is not watched: this monitor watches only " + p.describeSelection() + "."
	case mayBePod, asked.Kind == workload.Job:
		return "It was not found. Check the name; or it may have finished."
	default:
		return "It was not found. Check the namespace, the kind and the name."
	}
}

// describeNotStuck is for a workload that exists, and has no group.
func (p *page) describeNotStuck(s subject) string {
	if !p.Selection.Has(s.sample) {
		return p.notWatched()
	}
	placed := 0
	for o := range p.cluster.PodsIn(s.Namespace) {
		if !o.Terminating && !o.Nominated && p.topOf(sim.KeyOf(o)) == s.Key {
			placed++
		}
	}
	described := "No pod of it waits for a node."
	if p.cluster.IsComplete(fit.Pods) {
		described += " It has " + units.Count(placed, "pod") + " on nodes."
	}
	if why := workload.DescribeIdle(p.stored(s.Key)); why != "" {
		described += " It " + why + "."
	}
	if !p.answers.SeesRefusals() {
		return "Unknown. The monitor cannot see whether the API server refuses to create its pods. " + described
	}
	return described
}
