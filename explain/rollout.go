package explain

import (
	"fmt"
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// oldPods returns some of the pods that the rollout of the group's revision replaces.
func (f *podFacts) oldPods() []fit.Occupant {
	var old []fit.Occupant
	switch f.group.Workload.Kind {
	case deployment:
		for revision, pods := range f.runningPods() {
			if revision != revisionIn(f.pod.Labels) {
				old = append(old, pods.first...)
			}
		}
	case daemonSet:
		for _, node := range pinnedNames(f.pod) {
			old = slices.DeleteFunc(f.view.cluster.PodsOn(node), func(o fit.Occupant) bool { return !f.isSibling(o) || f.isSameRevision(o) || o.Terminating })
		}
	}
	slices.SortFunc(old, byPodName)
	return old[:min(len(old), maxOldPods)]
}

// offerRollout is for a surge pod that would fit in the place of an old pod. The
// controller chooses which old pod goes, so it must fit in the place of each that is tried.
func offerRollout(facts *podFacts, rep *report, fixes *fixList, base trial) {
	w := facts.view.related.workload(facts.group.Namespace, facts.group.Workload)
	if w != nil && !w.mayBeRollingTo(revisionIn(facts.pod.Labels)) {
		return
	}
	var first trial
	state := fit.Fits
	for i, o := range facts.oldPods() {
		node := facts.view.byName[o.Node]
		if node == nil {
			return
		}
		t := base.on(node).removing(o)
		switch t.runFilters().State {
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

	name := facts.group.Workload.String()
	text := "set maxUnavailable to at least 1 and maxSurge to 0 in the rolling update of " + name + ", so that an old pod goes first"
	switch {
	case w == nil:
		rep.note("it would fit in the place of a pod of the old revision, which stays if maxUnavailable comes to 0")
	case w.maxUnavailable == 0:
		rep.note("the rollout is deadlocked: it would fit in the place of an old pod, but maxUnavailable comes to 0, so none may go")
	default:
		rep.note(fmt.Sprintf("it would fit in the place of an old pod; with a maxUnavailable of %d, those go as the new ones become ready", w.maxUnavailable))
		fixes.add(first.with(Wait, costRelax, "wait for the rollout to remove an old pod, and see that the new ones become ready").proposal(state))
		return
	}
	fixes.add(first.with(ChangeRollout, costRollout, text).proposal(state))
}

// adviseFewerReplicas is for a pod that its own replicas keep out.
func adviseFewerReplicas(facts *podFacts, t trial, b fit.Blocker) (step, bool) {
	if holder, ok := facts.view.holderOf(b); !ok || t.isOnNewNode() || !facts.isSameRevision(holder) {
		return step{}, false
	}
	running := facts.runningPods()
	own := running[revisionIn(facts.pod.Labels)]
	if own == nil || len(running) > 1 || !slices.Contains([]string{deployment, statefulSet, replicaSet}, facts.group.Workload.Kind) {
		return step{}, false
	}
	return step{ChangeReplicas, costReplicas, fmt.Sprintf("scale %s down to the %s that it has placed", facts.group.Workload, units.Count(own.count, "replica"))}, true
}

// offerNewerRevision is for a StatefulSet's pod that was made before its template last
// changed. A rolling update waits for that pod to be ready, and so never replaces it.
func offerNewerRevision(facts *podFacts, rep *report, fixes *fixList) {
	w, revision := facts.view.related.workload(facts.group.Namespace, facts.group.Workload), revisionIn(facts.pod.Labels)
	if w == nil || w.updateRevision == "" || revision == "" || revision == w.updateRevision {
		return
	}
	rep.note("the pod is of an older revision than its StatefulSet's template, and is not replaced while it is pending")
	c := costShrink
	if revision != w.currentRevision || (facts.view.knows(fit.Pods) && facts.runningPods()[revision] == nil) { // That template has been given up, or never worked.
		c = costWait
	}
	fixes.advise(RecreatePod, c, "delete the pod "+facts.pod.Name+", if the newer template puts this right")
}

// noteHowToChange is for the workloads in which a change to the template does not reach a pod that waits.
func noteHowToChange(facts *podFacts, rep *report) {
	switch facts.group.Workload.Kind {
	case statefulSet:
		rep.note("after a change to its template, delete the pod: a StatefulSet does not replace one that is pending")
	case job:
		rep.note("to change its template, create the Job again")
	case cronJob:
		rep.note("after a change to its template, delete the Jobs that wait: they keep the old one")
	}
}
