package explain

import (
	"cmp"
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// maxOldPods is how many pods are remembered of each revision, to be tried in a rollout.
const maxOldPods = 6

// members is the running pods of a workload, by revision.
type members map[string]*revisionPods

type revisionPods struct {
	count int
	// first has a few of them, by name.
	first []fit.Occupant
}

// runningPods returns those of the group's workload that are bound and not terminating.
func (f *podFacts) runningPods() members {
	namespace := f.group.Namespace
	if f.view.workloads[namespace] == nil {
		byWorkload := map[Workload]members{}
		for o := range f.view.cluster.PodsIn(namespace) {
			if o.OwnerKind == "" || o.Nominated || o.Terminating {
				continue
			}
			w := workloadAt(sim.KeyOf(o))
			if byWorkload[w] == nil {
				byWorkload[w] = members{}
			}
			byWorkload[w].add(o)
		}
		f.view.workloads[namespace] = byWorkload
	}
	return f.view.workloads[namespace][WorkloadOf(f.pod)]
}

func (m members) add(o fit.Occupant) {
	revision := workload.Revision(o.Labels)
	if m[revision] == nil {
		m[revision] = &revisionPods{}
	}
	r := m[revision]
	r.count++
	if at, _ := slices.BinarySearchFunc(r.first, o, byPodName); at < maxOldPods {
		r.first = slices.Insert(r.first[:min(len(r.first), maxOldPods-1)], at, o)
	}
}

func byPodName(a, b fit.Occupant) int { return cmp.Compare(a.Name, b.Name) }

func (f *podFacts) isSibling(o fit.Occupant) bool {
	return o.Namespace == f.pod.Namespace && o.OwnerKind != "" && workloadAt(sim.KeyOf(o)) == WorkloadOf(f.pod)
}

func (f *podFacts) isSameRevision(o fit.Occupant) bool {
	return f.isSibling(o) && workload.Revision(o.Labels) == workload.Revision(f.pod.Labels)
}

// describeHolder names a pod, and says whose it is.
func (f *podFacts) describeHolder(o fit.Occupant) string {
	switch name := f.nameOf(o); {
	case o.Terminating:
		return name + ", which is terminating"
	case f.isSameRevision(o):
		return name + ", one of its own replicas"
	case f.isSibling(o):
		return name + ", of another revision of the same " + f.group.Workload.Kind
	case o.OwnerKind != "":
		return name + " of " + workloadAt(sim.KeyOf(o)).String()
	default:
		return name
	}
}
