package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// oldPods returns some of the pods that the rollout of the group's revision replaces.
func (f *podFacts) oldPods() []fit.Occupant {
	var old []fit.Occupant
	switch f.group.Workload.Kind {
	case deployment:
		for revision, pods := range f.runningPods() {
			if revision != workload.Revision(f.pod.Labels) {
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
	w := facts.view.related.statusOf(facts.group.Namespace, facts.group.Workload)
	if w != nil && !w.mayBeRollingTo(workload.Revision(facts.pod.Labels)) {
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

	pace, canChange := facts.target.paceStep(costRollout)
	switch {
	case w == nil:
		rep.note("it would fit in the place of a pod of the old revision, which stays if maxUnavailable comes to 0")
	case w.maxUnavailable == 0:
		rep.note("the rollout is deadlocked: it would fit in the place of an old pod, but maxUnavailable comes to 0, so none may go")
	case canChange:
		rep.note(fmt.Sprintf("it would fit in the place of an old pod, but the maxUnavailable of %d is used up", w.maxUnavailable))
	default:
		rep.note(fmt.Sprintf("it would fit in the place of an old pod; with a maxUnavailable of %d, those go as the new ones become ready", w.maxUnavailable))
		fixes.add(first.with(Wait, costRelax, "wait for the rollout to remove an old pod, and see that the new ones become ready").proposal(state))
		return
	}
	if !canChange {
		pace = newStep(ChangeRollout, costRollout, "set maxUnavailable to at least 1 and maxSurge to 0 in the rolling update of "+facts.group.Workload.String()+", so that an old pod goes first")
		state = fit.Unknown
	}
	fixes.add(first.taking(pace).proposal(state))
}

// paceStep lets a rollout take down one more pod than are down now. It returns false if it may already, or has no such setting.
func (t *target) paceStep(c cost) (step, bool) {
	describe := func(setting string) step {
		text := fmt.Sprintf("set %s in the rolling update of %s, so that an old pod goes first", setting, t.named)
		return step{action: ChangeRollout, cost: c, text: text, raisesPace: true}
	}
	switch o := t.stored.(type) {
	case *appsv1.Deployment:
		wanted := int(ptr.Deref(o.Spec.Replicas, 1))
		running := slices.DeleteFunc(slices.Clone(t.view.world.Occupants(t.key)), func(o fit.Occupant) bool { return o.Nominated || o.Terminating })
		unavailable := min(wanted, max(0, wanted-len(running))+1)
		return describe(fmt.Sprint("maxUnavailable to ", unavailable)).editing(func(e *edits) {
			strategy := &edited(e, o).Spec.Strategy
			strategy.RollingUpdate = cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
			strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt(unavailable))
		}), workload.PaceOf(o, wanted).Unavailable < unavailable
	case *appsv1.DaemonSet:
		return describe("maxUnavailable to 1 and maxSurge to 0").editing(func(e *edits) {
			edited(e, o).Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromInt(1)), MaxSurge: new(intstr.FromInt(0))}
		}), workload.PaceOf(o, 1).Surge > 0
	default:
		return step{}, false
	}
}

// adviseFewerReplicas is for a pod that its own replicas keep out.
func adviseFewerReplicas(facts *podFacts, t trial, b fit.Blocker) (proposal, bool) {
	if holder, ok := facts.view.holderOf(b); !ok || t.isOnNewNode() || !facts.isSameRevision(holder) {
		return proposal{}, false
	}
	running := facts.runningPods()
	own := running[workload.Revision(facts.pod.Labels)]
	if own == nil || len(running) > 1 || !slices.Contains([]string{deployment, statefulSet, replicaSet}, facts.group.Workload.Kind) {
		return proposal{}, false
	}
	s := newStep(ChangeReplicas, costReplicas, fmt.Sprintf("scale %s down to the %s that it has placed", facts.group.Workload, units.Count(own.count, "replica")))
	stored := facts.target.stored
	// A StatefulSet may delete the claims of the pods that it gives up.
	if stored == nil || (facts.group.Workload.Kind == statefulSet && workload.UsesClaims(stored)) {
		return newProposal(s), true
	}
	s = s.editing(func(e *edits) { *workload.Replicas(edited(e, stored)) = new(int32(own.count)) })
	return proposal{steps: []step{s}, isTried: facts.view.knows(fit.Pods)}, true
}

// rolloutOrder is for a pod of an old revision, if the rollout needs no help.
const rolloutOrder = "wait for the rollout to replace it, and see that the new pods become ready"

// offerNewerRevision is for a pod that was made before its template last changed. A StatefulSet's
// rolling update waits for that pod to be ready, and so never replaces it.
func offerNewerRevision(facts *podFacts, rep *report, fixes *fixList) {
	old := facts.view.world.WaitingOfOldRevisions(facts.target.key)
	canTry := facts.view.knows(fit.Nodes) && facts.view.knows(fit.Pods)
	if facts.group.Workload.Kind != statefulSet {
		if slices.Contains(old, facts.pod) && canTry {
			rep.note("the pod is of an older revision than its template")
			fixes.add(proposal{steps: []step{newStep(Wait, costShrink, rolloutOrder)}, isTried: true})
		}
		return
	}
	w, revision := facts.view.related.statusOf(facts.group.Namespace, facts.group.Workload), workload.Revision(facts.pod.Labels)
	if w == nil || w.updateRevision == "" || revision == "" || revision == w.updateRevision {
		return
	}
	rep.note("the pod is of an older revision than its StatefulSet's template, and is not replaced while it is pending")
	c := costShrink
	if revision != w.currentRevision || (facts.view.knows(fit.Pods) && facts.runningPods()[revision] == nil) { // That template has been given up, or never worked.
		c = costWait
	}
	if len(old) == 0 {
		fixes.advise(RecreatePod, c, "delete the pod "+facts.pod.Name+", if the newer template puts this right")
		return
	}
	fixes.add(proposal{steps: []step{recreationStep(old, c)}, isTried: canTry})
}

// recreationStep deletes the waiting pods of a StatefulSet's old revisions.
func recreationStep(old []*v1.Pod, c cost) step {
	var names []string
	for _, pod := range old {
		names = append(names, pod.Name)
	}
	text := "delete the pod " + listOf(names) + ", so that it is made from the present template"
	if len(names) > 1 {
		text = "delete the pods " + listOf(names) + ", so that they are made from the present template"
	}
	return step{action: RecreatePod, cost: c, text: text, means: byCommand, recreates: true}
}

// partitionStep returns false unless one of some pods is below its StatefulSet's partition, and so would be made again as it is.
func (t *target) partitionStep(pods []*v1.Pod) (step, bool) {
	set := t.stored.(*appsv1.StatefulSet)
	update := cmp.Or(set.Spec.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	partition, start := ptr.Deref(update.Partition, 0), cmp.Or(set.Spec.Ordinals, &appsv1.StatefulSetOrdinals{}).Start
	lowest := partition
	for _, pod := range pods {
		if ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, set.Name+"-"), 10, 32); err == nil {
			lowest = min(lowest, max(0, int32(ordinal)-start))
		}
	}
	text := fmt.Sprintf("lower the partition of %s from %d to %d, since the pods below it keep the old template", t.named, partition, lowest)
	return newStep(ChangeRollout, costRollout, text).editing(func(e *edits) {
		edited(e, set).Spec.UpdateStrategy.RollingUpdate.Partition = &lowest
	}), lowest < partition
}
