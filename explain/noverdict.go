package explain

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// answerTime is how long a working scheduler may take to get to a pod.
const answerTime = 10 * time.Second

func (d *diagnosis) explainGates() {
	d.ruleOutNewNode()
	var gates []string
	for _, gate := range d.pod.Spec.SchedulingGates {
		gates = append(gates, gate.Name)
		d.found(SchedulingGate, gate.Name, "held by the scheduling gate "+gate.Name)
	}
	if len(gates) == 0 {
		d.found(SchedulingGate, "", "its scheduling gates have been lifted, and the scheduler has not answered since")
		d.advise(Wait, costWait, "wait for the scheduler, and if this lasts, check that it is running")
		return
	}
	lifted := d.newTrial().editing(func(spec *v1.PodSpec) { spec.SchedulingGates = nil })
	d.offerAsItIs(lifted.with(LiftGate, costUnblock, "get its controller to lift the gate "+listOf(gates)))
}

// offerAsItIs offers t, whose steps do not change where the pod fits. If that is nowhere, it says so.
func (d *diagnosis) offerAsItIs(t trial) {
	c := newCandidate(t.steps...)
	c.Change, c.Verified = t.change, d.result.State() == fit.Fits && t.change.Pod != nil
	d.candidates = append(d.candidates, c)
	if closest := d.result.Closest(1); d.result.State() == fit.Blocked && len(closest) > 0 {
		d.note(fmt.Sprintf("after that it would fit no node; on the closest, %s: %s", closest[0].Name, closest[0].Blockers[0]))
	}
}

// explainNomination is for a pod that is on its way to a node. Only pods of a lower
// priority that terminate there show a preemption: from 1.35 the scheduler also
// nominates a node while it binds.
func (d *diagnosis) explainNomination() bool {
	name := d.pod.Status.NominatedNodeName
	if name == "" || record.IsNudged(d.pod) {
		return false
	}
	answer, exists := d.result.Node(name)
	victims := slices.DeleteFunc(d.cluster.PodsOn(name), func(o fit.Occupant) bool {
		return !o.Terminating || o.Priority >= corev1helper.PodPriority(d.pod)
	})
	switch {
	case !exists && d.knows(fit.Nodes):
		d.note("nominated for the node " + name + ", which no longer exists")
		return false
	case exists && len(victims) > 0:
		t := d.vacate(d.newTrial().on(d.byName[name]), Wait, victims...)
		d.found(Nomination, name, fmt.Sprintf("nominated for the node %s, where it is preempting %s", name, units.Count(len(victims), "pod")))
		d.candidates = append(d.candidates, t.candidate(t.judge().State))
	case answer.State == fit.Blocked && d.knows(fit.Pods):
		d.note("nominated for the node " + name + ", which still refuses it, though no pod of a lower priority is terminating there")
		return false
	case d.knows(fit.Pods):
		d.found(Nomination, name, "nominated for the node "+name+", where nothing that was checked is in its way")
		d.advise(Wait, costWait, "wait for the scheduler to bind it, and if this lasts, read the scheduler's log")
	default:
		d.found(Nomination, name, "nominated for the node "+name+", where it may be preempting other pods, or being bound")
		d.advise(Wait, costWait, "wait, and if this lasts, look for pods that are terminating on "+name)
	}
	d.ruleOutNewNode()
	return true
}

// explainSilence is for a pod that has no verdict, and nothing else to wait for.
func (d *diagnosis) explainSilence() {
	scheduler, t := needs.Scheduler(d.pod), d.newTrial()
	c, _ := conditions.Get(d.pod, v1.PodScheduled)
	_, isSlip := d.schedulerMeant()
	switch {
	case d.explainFailedProvisioning():
	case d.group.State == conditions.SchedulerError:
		d.ruleOutNewNode()
		d.addCause(RootCause{Code: SchedulerError, Text: "the scheduler met an error: " + quoted(c.Message)})
		d.offerAsItIs(t.with(FixScheduler, costUnblock, fmt.Sprintf("read the log of %q if this lasts; it retries by itself", scheduler)))
	case d.group.State != conditions.Unjudged:
		d.found(Other, c.Reason, fmt.Sprintf("PodScheduled is %s with reason %q: %s", c.Status, c.Reason, quoted(c.Message)))
		d.offerAsItIs(t.with(OtherAction, costUnblock, fmt.Sprintf("look up that reason in the documentation of %q", scheduler)))
	case scheduler == v1.DefaultSchedulerName && slices.Contains(d.result.Unchecked(), needs.RestOfGang):
		d.found(Gang, "", "it has no verdict, and is one of a gang, which the scheduler holds until the group and enough of its pods exist")
		d.offerAsItIs(t.with(OtherAction, costUnblock, "see that its pod group exists, and that all of its pods have been created"))
	case !isSlip && !d.hasPassed(answerTime, d.group.Since):
		d.found(SchedulerSilent, scheduler, fmt.Sprintf("the scheduler %q has not answered, but the pod is only seconds old", scheduler))
		d.offerAsItIs(t.with(Wait, costWait, fmt.Sprintf("wait, and if this lasts, check that a scheduler named %q is running", scheduler)))
	default:
		d.explainSilentScheduler(scheduler)
	}
}

// schedulerMeant returns the scheduler whose name the pod's nearly is, if there is one.
func (d *diagnosis) schedulerMeant() (string, bool) {
	if name := needs.Scheduler(d.pod); name != "default" && name != "kube-scheduler" {
		return nearmiss.Of(name, slices.Values(d.schedulers()))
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

func (d *diagnosis) explainSilentScheduler(scheduler string) {
	fact, t := fmt.Sprintf("the scheduler %q has not answered", scheduler), d.newTrial()
	meant, isSlip := d.schedulerMeant()
	if isSlip {
		fact += didYouMean(meant)
	} else {
		meant = v1.DefaultSchedulerName
	}
	d.found(SchedulerSilent, scheduler, fact)
	d.offerAsItIs(t.with(FixScheduler, costUnblock, fmt.Sprintf("check that a scheduler named %q is running", scheduler)))
	if scheduler == meant {
		return
	}
	renamed := t.editing(func(spec *v1.PodSpec) { spec.SchedulerName = meant })
	c := newCandidate(step{FixScheduler, costElsewhere, "set schedulerName: " + meant})
	if isSlip {
		c.cost = costSlip
	}
	c.Change, c.Verified = renamed.change, renamed.check().State() == fit.Fits
	d.candidates = append(d.candidates, c)
}
