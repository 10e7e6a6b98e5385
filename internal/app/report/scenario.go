package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// RefusedByAdmission is the code of the pods that would never be created.
const RefusedByAdmission = demand.Reason(explain.Admission)

// Scenario is a [Plan] for a scenario. It is a released format: fields may be added, but not changed or removed.
type Scenario struct {
	Verdict scenario.Verdict `json:"verdict"`
	Summary string           `json:"summary"`
	Plan
	Explained []Shortage `json:"explained"`
	Blocked   []Blocked  `json:"blocked"`
	Lost      []Lost     `json:"lost"`
	Unknown   []string   `json:"unknown"`
	Assumed   []string   `json:"assumed"`
}

// Shortage is a [scenario.Shortage].
type Shortage struct {
	Group
	Running int      `json:"running"`
	AtRisk  bool     `json:"atRisk"`
	Where   []string `json:"where,omitempty"`
}

// Blocked is a [scenario.Blocked].
type Blocked struct {
	Node string `json:"node"`
	WorkloadPods
	Code   explain.Code  `json:"code"`
	Object string        `json:"object"`
	Reason string        `json:"reason"`
	AtRisk bool          `json:"atRisk"`
	Fixes  []explain.Fix `json:"fixes"`
}

// Lost is a [scenario.Loss].
type Lost struct {
	WorkloadPods
	// What is "Pod" or "EmptyDir".
	What    string   `json:"what"`
	Volumes []string `json:"volumes,omitempty"`
}

func podsOf(w scenario.Workload, count int) WorkloadPods {
	return WorkloadPods{Namespace: w.Namespace, Workload: explain.Workload{Kind: w.Kind, Name: w.Name}, Count: count}
}

// NewScenario describes an outcome.
func NewScenario(o *scenario.Outcome) Scenario {
	r := Scenario{
		Verdict: o.Verdict, Summary: summarize(o) + describeSupply(o.Shortages), Explained: []Shortage{}, Blocked: []Blocked{}, Lost: []Lost{},
		Unknown: append([]string{}, o.Unknown...), Assumed: append([]string{}, o.Assumed...),
		Plan: Plan{FitNow: max(0, o.Pods-o.Short-o.AtRisk), Short: o.Short, AtRisk: o.AtRisk, Unplaced: []Unplaced{}, Preempted: []Preempted{}},
	}
	for _, b := range o.Blocked {
		r.Blocked = append(r.Blocked, Blocked{b.Node, podsOf(b.Workload, b.Count), b.Code, b.Object, b.Reason, b.AtRisk, b.Fixes})
	}
	for _, s := range o.Shortages {
		r.Explained = append(r.Explained, Shortage{GroupOf(s), s.Running, s.AtRisk, s.Nodes})
		if s.DespiteNewNodes > 0 {
			r.Unplaced = append(r.Unplaced, Unplaced{podsOf(s.Workload, s.DespiteNewNodes), reasonOf(s), s.RootCause.Text})
		}
	}
	for _, loss := range o.Lost {
		lost := Lost{podsOf(loss.Workload, loss.Count), "Pod", loss.EmptyDirs}
		if len(loss.EmptyDirs) > 0 {
			lost.What = "EmptyDir"
		}
		r.Lost = append(r.Lost, lost)
	}
	for _, p := range o.Preempted {
		r.Preempted = append(r.Preempted, Preempted{WorkloadPods: podsOf(p.Workload, p.Count), Unplaced: p.Unplaced, By: p.By.String()})
	}
	r.Add, r.Coming = nodesOf(o.Add), nodesOf(o.Coming)
	return r
}

func nodesOf(additions []scenario.Addition) []NewNodes {
	all := []NewNodes{}
	for _, add := range additions {
		var workloads []WorkloadPods
		for _, w := range slices.SortedFunc(maps.Keys(add.Pods), func(a, b scenario.Workload) int {
			return cmp.Or(add.Pods[b]-add.Pods[a], strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.String(), b.String()))
		}) {
			workloads = append(workloads, podsOf(w, add.Pods[w]))
		}
		all = append(all, newNodes(add.Kind, add.Supplier, add.Count, add.Spare, workloads))
	}
	return all
}

// WouldSupply says whether an autoscaler would add the nodes that some pods lack. a may be nil.
func WouldSupply(a *explain.Autoscaler) explain.Answer {
	switch {
	case a == nil, a.State == explain.MayScaleUp:
		return explain.Unknown
	case a.State == explain.ScalingUp, a.State == explain.CanScaleUp:
		return explain.Yes
	default:
		return explain.No
	}
}

// describeSupply returns a sentence on what the autoscalers would do about some shortages, or "" if none has a say.
func describeSupply(shortages []scenario.Shortage) string {
	has := func(answer explain.Answer) bool {
		return slices.ContainsFunc(shortages, func(s scenario.Shortage) bool { return WouldSupply(s.Autoscaler) == answer })
	}
	switch {
	case !slices.ContainsFunc(shortages, func(s scenario.Shortage) bool { return s.Autoscaler != nil }):
		return ""
	case has(explain.No):
		return " The autoscaler would not add all the nodes that are lacking."
	case has(explain.Unknown):
		return " The autoscaler may not make up for all of that."
	default:
		return " The autoscaler would add the nodes that are lacking, so those pods would wait only for them to boot."
	}
}

// GroupOf describes a shortage as if its pods were stuck already. They have no names yet.
func GroupOf(s scenario.Shortage) Group {
	g := Group{
		Namespace: s.Namespace, Workload: podsOf(s.Workload, 0).Workload, State: conditions.Unschedulable, Count: s.Count,
		Pods: []string{}, Causes: []explain.Cause{}, Requests: v1.ResourceList{}, Findings: append([]string{}, s.Findings...),
		RootCause: s.RootCause, NewNodeHelps: s.NewNodeHelps, Fixes: s.Fixes, NextStep: s.Fixes[0].Text, Autoscaler: s.Autoscaler,
		Fit: &explain.Fit{State: fit.Blocked, Unchecked: []string{}, Nodes: []fit.NodeResult{}},
	}
	switch s.RootCause.Code {
	case explain.Admission, explain.Quota, scenario.NoController, scenario.NotReplaced:
		g.State, g.Fit.State = explain.NotCreated, fit.Unknown
	case scenario.NotChecked:
		g.Fit.State = fit.Unknown
	}
	return g
}

func reasonOf(s scenario.Shortage) demand.Reason {
	switch code := s.RootCause.Code; {
	case code == scenario.NotChecked:
		return demand.Unknown
	case code == explain.Admission, code == explain.Quota:
		return RefusedByAdmission
	case s.NewNodeHelps == explain.Yes && WouldSupply(s.Autoscaler) != explain.Yes && s.Autoscaler != nil:
		return demand.CannotGrow
	case s.NewNodeHelps == explain.No:
		return demand.NoNodeHelps
	default:
		return demand.NoKindFits
	}
}

// summarize says in one line that an outcome is safe, or what breaks.
func summarize(o *scenario.Outcome) string {
	switch o.Verdict {
	case scenario.Safe:
		return "Safe: " + describeSuccess(o) + "."
	case scenario.Unsafe:
		return "Not safe: " + describeFailure(o, "would") + "."
	case scenario.AtRisk:
		return "At risk: depending on the order in which pods are evicted and placed, " + describeFailure(o, "may") + "."
	default:
		return "Unknown: nothing was found to break, but " + o.Unknown[0] + "."
	}
}

func describeSuccess(o *scenario.Outcome) string {
	parts := []string{units.Count(o.Pods, "pod") + " would get a place on the nodes that exist"}
	if o.Pods == 0 {
		parts[0] = "no pod would need a place"
	}
	var preempted, emptied int
	for _, p := range o.Preempted {
		preempted += p.Count
	}
	for _, loss := range o.Lost {
		emptied += loss.Count
	}
	if preempted > 0 {
		parts = append(parts, units.Count(preempted, "other pod")+" may be preempted")
	}
	if emptied > 0 {
		parts = append(parts, "the emptyDir data of "+units.Count(emptied, "pod")+" would be lost")
	}
	return strings.Join(parts, "; ")
}

func describeFailure(o *scenario.Outcome, verb string) string {
	const maxNamed = 3
	var parts, blockers, short []string
	for _, b := range o.Blocked {
		if name := b.String(); !slices.Contains(blockers, name) && (!b.AtRisk || o.Verdict == scenario.AtRisk) {
			blockers = append(blockers, name)
		}
	}
	if len(blockers) > 0 {
		parts = append(parts, units.ListFirst(blockers, maxNamed)+" "+verb+" block the drain")
	}
	isPassing := len(o.Shortages) > 0
	for _, s := range o.Shortages {
		short = append(short, s.String())
		isPassing = isPassing && len(s.Nodes) > 0 && s.Lasting == 0
	}
	if len(short) > 0 {
		count := units.Count(o.Short+o.AtRisk, "pod")
		if o.Short > 0 && o.AtRisk > 0 {
			count = fmt.Sprint(o.Short, " to ", count)
		} else if o.AtRisk > 0 {
			count = "up to " + count
		}
		parts = append(parts, fmt.Sprintf("%s %s be missing, of %s", count, verb, units.ListFirst(short, maxNamed)))
	}
	if isPassing {
		parts[len(parts)-1] += ", until the drained node is back"
	}
	return cmp.Or(strings.Join(parts, "; "), "the drain "+verb+" block")
}
