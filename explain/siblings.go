package explain

import (
	"cmp"
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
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
func (d *diagnosis) runningPods() members {
	namespace := d.group.Namespace
	if d.workloads[namespace] == nil {
		byWorkload := map[Workload]members{}
		for o := range d.cluster.PodsIn(namespace) {
			if o.OwnerKind == "" || o.Nominated || o.Terminating {
				continue
			}
			w := workloadOwning(o.OwnerKind, o.OwnerName, o.Labels)
			if byWorkload[w] == nil {
				byWorkload[w] = members{}
			}
			byWorkload[w].add(o)
		}
		d.workloads[namespace] = byWorkload
	}
	return d.workloads[namespace][WorkloadOf(d.pod)]
}

func (m members) add(o fit.Occupant) {
	revision := revisionIn(o.Labels)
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

func (d *diagnosis) isSibling(o fit.Occupant) bool {
	return o.Namespace == d.pod.Namespace && o.OwnerKind != "" && workloadOwning(o.OwnerKind, o.OwnerName, o.Labels) == WorkloadOf(d.pod)
}

func (d *diagnosis) isSameRevision(o fit.Occupant) bool {
	return d.isSibling(o) && revisionIn(o.Labels) == revisionIn(d.pod.Labels)
}

// describeHolder names a pod, and says whose it is.
func (d *diagnosis) describeHolder(o fit.Occupant) string {
	switch name := d.nameOf(o); {
	case o.Terminating:
		return name + ", which is terminating"
	case d.isSameRevision(o):
		return name + ", one of its own replicas"
	case d.isSibling(o):
		return name + ", of another revision of the same " + d.group.Workload.Kind
	case o.OwnerKind != "":
		return name + " of " + workloadOwning(o.OwnerKind, o.OwnerName, o.Labels).String()
	default:
		return name
	}
}
