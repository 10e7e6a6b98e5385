package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

func explainGates(facts *podFacts, rep *report, fixes *fixList) {
	rep.newNode.ruleOut()
	if explainKueueGate(facts, rep, fixes) {
		return
	}
	var gates []string
	for _, gate := range facts.pod.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
		rep.found(SchedulingGate, gate.Name, "held by the scheduling gate "+gate.Name)
	}
	if len(gates) == 0 {
		rep.found(SchedulingGate, "", "its scheduling gates have been lifted, and the scheduler has not answered since")
		fixes.advise(Wait, costWait, "wait for the scheduler, and if this lasts, check that it is running")
		return
	}
	lifted := facts.newTrial().editing(func(spec *v1.PodSpec) { spec.SchedulingGates = nil })
	offerAsItIs(facts, rep, fixes, lifted.trial.with(LiftGate, costUnblock, "get its controller to lift the gate "+listOf(gates)))
}

// offerAsItIs offers t, whose steps do not change where the pod fits. If that is nowhere, it says so.
func offerAsItIs(facts *podFacts, rep *report, fixes *fixList, t trial) {
	p := t.proposal(facts.result.State())
	p.isTried = p.isTried && t.change.Pod != nil
	fixes.add(p)
	if closest := facts.result.Closest(1); facts.result.State() == fit.Blocked && len(closest) > 0 {
		rep.note(fmt.Sprintf("after that it would fit no node; on the closest, %s: %s", closest[0].Name, closest[0].Blockers[0]))
	}
}

// explainNomination is for a pod that is on its way to a node. Only pods of a lower
// priority that terminate there show a preemption: from 1.35 the scheduler also
// nominates a node while it binds.
func explainNomination(facts *podFacts, rep *report, fixes *fixList) bool {
	name := facts.pod.Status.NominatedNodeName
	if name == "" || record.IsNudged(facts.pod) {
		return false
	}
	answer, exists := facts.result.Node(name)
	victims := slices.DeleteFunc(facts.view.cluster.PodsOn(name), func(o fit.Occupant) bool {
		return !o.Terminating || o.Priority >= corev1helper.PodPriority(facts.pod)
	})
	switch {
	case !exists && facts.view.knows(fit.Nodes):
		rep.note("nominated for the node " + name + ", which no longer exists")
		return false
	case exists && len(victims) > 0:
		t := vacate(facts, facts.newTrial().on(facts.view.byName[name]), Wait, victims...)
		text := fmt.Sprintf("nominated for the node %s, where it is preempting %s", name, units.Count(len(victims), "pod"))
		fixes.add(t.proposal(t.runFilters().State))
		if stuck := facts.view.overdue(victims); len(stuck) > 0 {
			rep.found(Nomination, name, fmt.Sprintf("%s; %s should have ended at %s, and until then it preempts no other", text, facts.namesOf(stuck), units.ClockTime(stuck[0].Deadline())))
			offerNewNode(facts, rep, fixes, facts.newTrial())
			return true
		}
		rep.found(Nomination, name, text)
	case answer.State == fit.Blocked && facts.view.knows(fit.Pods):
		rep.note("nominated for the node " + name + ", which still refuses it, though no pod of a lower priority is terminating there")
		return false
	case facts.view.knows(fit.Pods):
		rep.found(Nomination, name, "nominated for the node "+name+", where nothing that was checked is in its way")
		fixes.advise(Wait, costWait, "wait for the scheduler to bind it, and if this lasts, read the scheduler's log")
	default:
		rep.found(Nomination, name, "nominated for the node "+name+", where it may be preempting other pods, or being bound")
		fixes.advise(Wait, costWait, "wait, and if this lasts, look for pods that are terminating on "+name)
	}
	rep.newNode.ruleOut()
	return true
}

// explainSilence is for a pod that has no verdict, and nothing else to wait for.
func explainSilence(facts *podFacts, rep *report, fixes *fixList) {
	scheduler, t := needs.Scheduler(facts.pod), facts.newTrial()
	c, _ := conditions.Get(facts.pod, v1.PodScheduled)
	_, isTypo := intendedScheduler(facts)
	switch {
	case explainFailedProvisioning(facts, rep, fixes):
	case facts.group.State == conditions.SchedulerError:
		rep.newNode.ruleOut()
		rep.addCause(RootCause{Code: SchedulerError, Text: "the scheduler met an error: " + units.Quote(c.Message)})
		offerAsItIs(facts, rep, fixes, t.with(FixScheduler, costUnblock, fmt.Sprintf("read the log of %q if this lasts; it retries by itself", scheduler)))
	case facts.group.State != conditions.Unjudged:
		rep.found(Other, c.Reason, fmt.Sprintf("PodScheduled is %s with reason %q: %s", c.Status, c.Reason, units.Quote(c.Message)))
		offerAsItIs(facts, rep, fixes, t.with(OtherAction, costUnblock, fmt.Sprintf("look up that reason in the documentation of %q", scheduler)))
	case scheduler == v1.DefaultSchedulerName && slices.Contains(facts.result.Unchecked(), needs.RestOfGang):
		rep.found(Gang, "", "it has no verdict, and is one of a gang, which the scheduler holds until the group and enough of its pods exist")
		offerAsItIs(facts, rep, fixes, t.with(OtherAction, costUnblock, "see that its pod group exists, and that all of its pods have been created"))
	case !isTypo && !facts.view.clock.hasPassed(needs.AnswerTime, facts.group.Since):
		rep.found(SchedulerSilent, scheduler, fmt.Sprintf("the scheduler %q has not answered, but the pod is only seconds old", scheduler))
		offerAsItIs(facts, rep, fixes, t.with(Wait, costWait, fmt.Sprintf("wait, and if this lasts, check that a scheduler named %q is running", scheduler)))
	default:
		explainSilentScheduler(facts, rep, fixes, scheduler)
	}
}

// intendedScheduler returns the scheduler whose name the pod's nearly is, if there is one.
func intendedScheduler(facts *podFacts) (string, bool) {
	if name := needs.Scheduler(facts.pod); name != "default" && name != "kube-scheduler" {
		return nearmiss.Of(name, slices.Values(facts.view.schedulers()))
	}
	return v1.DefaultSchedulerName, true
}

// schedulersOf returns the well-known schedulers, and those that have given one of pods a verdict.
func schedulersOf(pods []*v1.Pod) []string {
	known := []string{v1.DefaultSchedulerName, "volcano", "yunikorn", "kai-scheduler", "fargate-scheduler", "scheduler-plugins-scheduler"}
	for _, pod := range pods {
		if name := needs.Scheduler(pod); conditions.StateOf(pod).IsDemand() && !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	return known
}

func explainSilentScheduler(facts *podFacts, rep *report, fixes *fixList, scheduler string) {
	fact, t := fmt.Sprintf("the scheduler %q has not answered", scheduler), facts.newTrial()
	intended, isTypo := intendedScheduler(facts)
	if isTypo {
		fact += didYouMean(intended)
	} else {
		intended = v1.DefaultSchedulerName
	}
	rep.found(SchedulerSilent, scheduler, fact)
	offerAsItIs(facts, rep, fixes, t.with(FixScheduler, costUnblock, fmt.Sprintf("check that a scheduler named %q is running", scheduler)))
	if scheduler == intended {
		return
	}
	renamed := t.editing(func(spec *v1.PodSpec) { spec.SchedulerName = intended })
	c := costElsewhere
	if isTypo {
		c = costTypo
	}
	fixes.add(renamed.with(FixScheduler, c, "set schedulerName: "+intended).proposal(renamed.check().State()))
}
