package explain

import (
	"fmt"
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// oldPods returns some of the pods that the rollout of the group's revision replaces.
func (d *diagnosis) oldPods() []fit.Occupant {
	var old []fit.Occupant
	switch d.group.Workload.Kind {
	case deployment:
		for revision, pods := range d.runningPods() {
			if revision != revisionIn(d.pod.Labels) {
				old = append(old, pods.first...)
			}
		}
	case daemonSet:
		for _, node := range pinnedNames(d.pod) {
			old = slices.DeleteFunc(d.cluster.PodsOn(node), func(o fit.Occupant) bool { return !d.isSibling(o) || d.isSameRevision(o) || o.Terminating })
		}
	}
	slices.SortFunc(old, byPodName)
	return old[:min(len(old), maxOldPods)]
}

// offerRollout is for a surge pod that would fit in the place of an old pod. The
// controller chooses which old pod goes, so it must fit in the place of each that is tried.
func (d *diagnosis) offerRollout(base trial) {
	w := d.related.workload(d.group.Namespace, d.group.Workload)
	if w != nil && !w.mayBeRollingTo(revisionIn(d.pod.Labels)) {
		return
	}
	var first trial
	state := fit.Fits
	for i, o := range d.oldPods() {
		node := d.byName[o.Node]
		if node == nil {
			return
		}
		t := base.on(node).removing(o)
		switch t.judge().State {
		case fit.Blocked:
			return
		case fit.Unknown:
			state = fit.Unknown
		}
		if i == 0 {
			first = t
		}
	}
	if first.origin == nil {
		return
	}

	name := d.group.Workload.String()
	text := "set maxUnavailable to at least 1 and maxSurge to 0 in the rolling update of " + name + ", so that an old pod goes first"
	switch {
	case w == nil:
		d.note("it would fit in the place of a pod of the old revision, which stays if maxUnavailable comes to 0")
	case w.maxUnavailable == 0:
		d.note("the rollout is deadlocked: it would fit in the place of an old pod, but maxUnavailable comes to 0, so none may go")
	default:
		d.note(fmt.Sprintf("it would fit in the place of an old pod; with a maxUnavailable of %d, those go as the new ones become ready", w.maxUnavailable))
		d.candidates = append(d.candidates, first.with(Wait, costRelax, "wait for the rollout to remove an old pod, and see that the new ones become ready").candidate(state))
		return
	}
	d.candidates = append(d.candidates, first.with(ChangeRollout, costRollout, text).candidate(state))
}

// offerFewerReplicas is for a pod that its own replicas keep out. It places no pod, so it is never verified.
func (d *diagnosis) offerFewerReplicas() {
	kind, running := d.group.Workload.Kind, d.runningPods()
	if own := running[revisionIn(d.pod.Labels)]; own != nil && len(running) == 1 && (kind == deployment || kind == statefulSet || kind == replicaSet) {
		d.advise(ChangeReplicas, costReplicas, fmt.Sprintf("scale %s down to the %s that it has placed", d.group.Workload, units.Count(own.count, "replica")))
	}
}

// offerNewerRevision is for a StatefulSet's pod that was made before its template last
// changed. A rolling update waits for that pod to be ready, and so never replaces it.
func (d *diagnosis) offerNewerRevision() {
	w, revision := d.related.workload(d.group.Namespace, d.group.Workload), revisionIn(d.pod.Labels)
	if w == nil || w.updateRevision == "" || revision == "" || revision == w.updateRevision {
		return
	}
	d.note("the pod is of an older revision than its StatefulSet's template, and is not replaced while it is pending")
	c := costShrink
	if revision != w.currentRevision || (d.knows(fit.Pods) && d.runningPods()[revision] == nil) { // That template has been given up, or never worked.
		c = costWait
	}
	d.advise(RecreatePod, c, "delete the pod "+d.pod.Name+", if the newer template puts this right")
}

// noteHowToChange is for the workloads in which a change to the template does not reach a pod that waits.
func (d *diagnosis) noteHowToChange() {
	switch d.group.Workload.Kind {
	case statefulSet:
		d.note("after a change to its template, delete the pod: a StatefulSet does not replace one that is pending")
	case job:
		d.note("to change its template, create the Job again")
	case cronJob:
		d.note("after a change to its template, delete the Jobs that wait: they keep the old one")
	}
}
