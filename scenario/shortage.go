package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// The codes of a [Shortage], besides those of the package explain. Later releases may add some.
const (
	// NoController is a pod that nothing would make again. It also keeps kubectl from draining its node.
	NoController explain.Code = "NoController"
	// NotReplaced is a pod that its controller would not make again by itself, as when it is left on a lost node.
	NotReplaced explain.Code = "NotReplaced"
	// NotChecked is a pod that may have a place, for all that is known.
	NotChecked explain.Code = "Unknown"
)

// maxExplained bounds the pods of a workload that are handed to the search for fixes, which makes the others from the template.
const maxExplained = 10

// explainingWork bounds the runs that are made again to explain one scenario, in pods placed.
const explainingWork = 10_000

// Shortage is a workload that would lack pods.
type Shortage struct {
	Workload
	// Count is how many it would lack at worst, and Running how many would then be left. A rollout lacks those that it does not get to.
	Count, Running int
	// AtRisk is set if it lacks none in some of the ways that were tried.
	AtRisk bool
	// Nodes names those whose turn costs it pods, if nodes go one at a time. Lasting is how many it lacks once all are back.
	Nodes   []string
	Lasting int
	// DespiteNewNodes is how many of Count it would lack even with those of [Outcome.Add].
	DespiteNewNodes int

	RootCause    explain.RootCause
	NewNodeHelps explain.Answer
	// Autoscaler says whether one would add the nodes that its pods lack. It is nil if none is known, or if no fixes were searched for.
	Autoscaler *explain.Autoscaler
	// Fixes has at least one, the best first. All can be made beforehand. One that is
	// verified gets the whole workload running in the cluster as the scenario leaves it.
	Fixes    []explain.Fix
	Findings []string
}

// worstFirst puts what is sure before what is at risk or not checked, and then the workloads that lose the greater share.
func worstFirst(a, b Shortage) int {
	doubt := func(s Shortage) int {
		switch {
		case s.RootCause.Code == NotChecked:
			return 2
		case s.AtRisk:
			return 1
		default:
			return 0
		}
	}
	share := func(s Shortage) float64 { return float64(s.Count) / float64(max(1, s.Count+s.Running)) }
	return cmp.Or(doubt(a)-doubt(b), cmp.Compare(share(b), share(a)), b.Count-a.Count)
}

// shortages describes some of the workloads that lack pods in a rehearsal, in the order given.
func (a *adviser) shortages(r *rehearsal, keys []workload.Key) []Shortage {
	groups := a.explain(r, keys)
	all := make([]Shortage, len(keys))
	for i, key := range keys {
		s := r.short[key]
		all[i] = Shortage{Workload: workloadAt(key), Count: s.Count, Running: s.Running, AtRisk: s.seen < r.runs, Lasting: s.lasting, DespiteNewNodes: s.Count}
		if r.scenario.OneAtATime {
			all[i].Nodes = s.Nodes
		}
		a.describe(&all[i], r, s, groups[key])
	}
	return all
}

// describe takes the explanation of the workload's pods that would have no place, or nil.
func (a *adviser) describe(shortage *Shortage, r *rehearsal, s *shortfall, group *explain.Group) {
	say := func(code explain.Code, text string, fix explain.Fix) {
		shortage.RootCause, shortage.Fixes, shortage.NewNodeHelps = explain.RootCause{Code: code, Text: text}, []explain.Fix{fix}, explain.No
	}
	switch key := shortage.key(); {
	case s.doubt != "":
		say(NotChecked, s.doubt, byHand(explain.OtherAction, "see for yourself whether its pods would be placed"))
		shortage.NewNodeHelps = explain.Unknown
		return
	case s.Cause == sim.NoPlace:
		first := r.diagnoses[key]
		say(first.cause.Code, first.cause.Text, first.fix)
		shortage.NewNodeHelps = explain.Unknown
	case s.Cause == sim.Refused:
		a.describeRefusal(shortage, r, s.Refusal)
	case s.Cause == sim.NoController:
		say(NoController, "the pod has no controller that would make it again", byHand(explain.OtherAction, "run it from a Deployment or a Job, or accept that it is lost"))
	case s.Cause == sim.JobFails:
		say(NotReplaced, "the Job counts an evicted pod as a failure, and would fail for good",
			byHand(explain.OtherAction, "let the Job finish first, or create it with a podFailurePolicy that ignores the condition DisruptionTarget"))
	case s.Cause == sim.NeverEvicted:
		say(NotReplaced, "its pods tolerate an unreachable node for ever, so they would stay on "+s.Gone.Node,
			byHand(explain.OtherAction, "give it a toleration of "+v1.TaintNodeUnreachable+" that has tolerationSeconds, ahead of any that has none"))
	case s.Cause == sim.NeverEnds:
		say(NotReplaced, fmt.Sprintf("%s would stay Terminating on %s, and a StatefulSet does not replace it until it is gone", s.Gone.Name, s.Gone.Node),
			byHand(explain.FixNode, "have a node that is known to be off deleted, or tainted "+v1.TaintNodeOutOfService+":NoExecute"))
	default:
		say(NotReplaced, fmt.Sprintf("it makes its pods in order, and would not replace %s while %s is not ready", s.Gone.Name, s.Awaited),
			byHand(explain.OtherAction, "get "+s.Awaited+" running and ready first"))
	}
	if group == nil {
		return
	}
	if s.Cause != sim.NoPlace { // The pod would have no place either.
		group.RootCause.Also = append(slices.Clip(group.RootCause.Also), shortage.RootCause)
		for i := range group.Fixes {
			group.Fixes[i].Manual = append(group.Fixes[i].Manual, shortage.Fixes[0].Manual...)
		}
	}
	shortage.RootCause, shortage.Fixes, shortage.NewNodeHelps, shortage.Findings = group.RootCause, group.Fixes, group.NewNodeHelps, group.Findings
	if s.Cause == sim.NoPlace {
		shortage.Autoscaler = group.Autoscaler
	}
}

func (a *adviser) describeRefusal(shortage *Shortage, r *rehearsal, refusal error) {
	shortage.NewNodeHelps = explain.No
	shortage.RootCause = explain.RootCause{Code: explain.Admission, Text: "the API server would refuse its new pods: " + refusal.Error()}
	shortage.Fixes = []explain.Fix{byHand(explain.OtherAction, "change its pod template so that it is admitted, or restore what that relies on")}
	full, isQuota := errors.AsType[*admission.QuotaError](refusal)
	if !isQuota {
		return
	}
	shortage.RootCause.Code, shortage.RootCause.Detail = explain.Quota, full.Quota
	if len(r.scenario.Lost) > 0 {
		shortage.RootCause.Text += "; pods on a lost node count until the quota is next recounted, by default every 5 minutes"
	}
	if len(full.Unstated) > 0 {
		return
	}
	scenario := r.scenario
	scenario.RaisesQuotas = true
	prepared, err := r.world.Prepare(scenario)
	if err != nil {
		return
	}
	var orders []string
	var edits []edit
	for _, raise := range prepared.Run(sim.RunOptions{IsForced: true}).Raises() {
		if raise.Quota.Namespace == shortage.Namespace {
			raised := raise.Quota.DeepCopy()
			maps.Copy(raised.Spec.Hard, raise.Hard)
			orders, edits = append(orders, raise.Order()), append(edits, edit{raise.Quota, raised})
		}
	}
	if len(edits) > 0 {
		shortage.Fixes[0] = a.byPatches(r, shortage.key(), explain.RaiseQuota, strings.Join(orders, "; and "), edits...)
	}
}

// moment is a point in one run.
type moment struct {
	seed uint64
	node string
}

// explain has the package explain look at the workloads' pods, each in the cluster as it is at their worst moment.
func (a *adviser) explain(r *rehearsal, keys []workload.Key) map[workload.Key]*explain.Group {
	var moments []moment
	keysAt := map[moment][]workload.Key{}
	for _, key := range keys {
		s := r.short[key]
		if s.doubt != "" || (s.Cause != sim.NoPlace && s.Cause != sim.NeverEnds) {
			continue
		}
		at := moment{s.seed, s.turn}
		if keysAt[at] == nil {
			moments = append(moments, at)
		}
		keysAt[at] = append(keysAt[at], key)
	}
	if a.searches == 0 || len(moments) == 0 {
		return nil
	}
	groups := map[workload.Key]*explain.Group{}
	slices.SortStableFunc(moments, func(a, b moment) int { return len(keysAt[b]) - len(keysAt[a]) })
	for _, at := range moments[:min(len(moments), max(1, explainingWork/r.prepare().Size()))] {
		if a.searches == 0 || a.ctx.Err() != nil {
			break
		}
		a.searches--
		for _, g := range a.explainAt(r, at, keysAt[at]) {
			if key := workload.Of(g.Pods[0]); groups[key] == nil && g.Fit.State == fit.Blocked {
				groups[key] = &g
			}
		}
	}
	return groups
}

func (a *adviser) explainAt(r *rehearsal, at moment, keys []workload.Key) []explain.Group {
	result := r.prepare().Run(sim.RunOptions{Seed: at.seed, Until: at.node, EndsForced: true})
	wanted := map[workload.Key]int{}
	for _, key := range keys {
		wanted[key] = sim.MaxPods
		if key.Kind == workload.Deployment && r.world.Stored(key) != nil && !a.fleet().HasAutoscaler() {
			wanted[key] = maxExplained
		}
	}
	pods := result.Waiting(func(pod *v1.Pod, counts bool) bool {
		if key := workload.Of(pod); counts && wanted[key] > 0 {
			wanted[key]--
			return true
		}
		return false
	})
	related := result.Objects()
	if a.fleet().HasAutoscaler() { // All pods that lack a node compete for what it can add.
		related = related.Draft()
		for _, pod := range result.Waiting(func(pod *v1.Pod, _ bool) bool { return !slices.Contains(keys, workload.Of(pod)) }) {
			related.Set(pod)
		}
	}
	groups := explain.GroupsIn(result.Cluster(), pods, explain.Options{
		Related: (*explain.Related)(related), AsIfRefused: true, Preventive: true, Withdrawn: new(r.withdrawn(at.node)),
		Now: a.options.Now, Kubeconfig: a.options.Kubeconfig, Context: a.options.Context,
	})
	groups = slices.DeleteFunc(groups, func(g explain.Group) bool { return len(g.Pods) == 0 })
	for _, g := range groups {
		for i := 0; i < len(g.Fixes) && a.lacksPods; i++ {
			g.Fixes[i].Verified, g.Fixes[i].Places, g.Fixes[i].Of = false, 0, 0
		}
	}
	return groups
}
