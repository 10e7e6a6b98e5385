package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/planner"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// planView shows a plan.
type planView struct{ *planner.Answer }

// output also returns the number of pods that are short.
func (v planView) output() (_ output, short int) {
	r := report.NewPlan(v.Plan, v.Groups)
	r.Unplaced = v.withRefused(r.Unplaced)
	var names []string
	for _, pod := range v.ShortPods() {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	for _, victim := range v.ShortVictims() {
		names = append(names, victim.String())
	}
	r.Short = len(names) + v.refusedCount()
	r.Explained = report.NewGroups(v.Explained)
	return output{
		data: whole(r), names: names, hasUnnamed: v.HasManifests || r.FitNow+len(r.Unplaced) > 0,
		text: func(w io.Writer, wide bool) { v.write(w, r, wide) },
	}, r.Short
}

func (v planView) refusedCount() (count int) {
	for _, r := range v.Refused {
		count += r.Count
	}
	return count
}

// withRefused adds the pods that would never be created.
func (v planView) withRefused(items []report.Unplaced) []report.Unplaced {
	for _, r := range v.Refused {
		item := report.Unplaced{Code: demand.Unknown, Reason: r.Err.Error()}
		item.WorkloadPods = report.WorkloadPods{Namespace: r.Namespace, Workload: explain.Workload{Kind: r.Kind, Name: r.Name}, Count: r.Count}
		if !errors.Is(r.Err, admission.ErrUnknown) {
			item.Code, item.Reason = report.RefusedByAdmission, "the API server would refuse it: "+item.Reason
		}
		items = append(items, item)
	}
	slices.SortStableFunc(items, func(a, b report.Unplaced) int { return b.Count - a.Count })
	return items
}

func (v planView) write(w io.Writer, r report.Plan, wide bool) {
	line := func(text string) { writeLine(w, text) }
	line(r.Summary())
	if total := v.Added.Len() + v.refusedCount(); v.HasManifests {
		line(fmt.Sprintf("Of the %s that the manifests add, %d found a place on the nodes that exist.", units.Count(total, "pod"), total-len(v.ShortPods())-v.refusedCount()))
	}
	if doubt := r.Doubt(); doubt != "" {
		line(doubt)
	}
	writeNewNodes(w, "COMING", r.Coming, wide)
	writeNewNodes(w, "ADD", r.Add, wide)
	if warning := r.Warning(); warning != "" {
		line(warning)
	}
	if len(r.Unplaced) > 0 {
		line("")
		t := newTable(w, true, wide, 0)
		t.row("NAMESPACE", "UNPLACED", "PODS", "CODE", "REASON")
		for _, u := range r.Unplaced {
			t.row(u.Namespace, u.Workload.String(), strconv.Itoa(u.Count), string(u.Code), u.Reason)
		}
		t.flush()
	}
	writePreempted(w, r.Preempted, wide)
	for _, g := range r.Explained {
		line("")
		line(fmt.Sprintf("%s in %s: %s without a place", g.Workload, g.Namespace, units.Count(g.Count, "pod")))
		describeGroup(w, g, wide)
	}
}

func writeNewNodes(w io.Writer, heading string, all []report.NewNodes, wide bool) {
	if len(all) == 0 {
		return
	}
	writeLine(w, "")
	t := newTable(w, true, wide, 1)
	t.row(heading, "LIKE", "POOL", "ZONE", "PODS", "FOR", "LABELS")
	for _, nodes := range all {
		if nodes.Like == "" {
			nodes.Like = "unknown, of " + nodes.Supplier
		}
		t.row(describeCount(nodes), nodes.Like, nodes.Pool, nodes.Zone, strconv.Itoa(nodes.Pods), describeWorkloads(nodes), labels.Set(nodes.Labels).String())
	}
	t.flush()
}

func writePreempted(w io.Writer, all []report.Preempted, wide bool) {
	if len(all) == 0 {
		return
	}
	writeLine(w, "")
	t := newTable(w, true, wide, 0)
	t.row("NAMESPACE", "PREEMPTED", "PODS", "BY", "THEN")
	for _, p := range all {
		t.row(p.Namespace, p.Workload.String(), strconv.Itoa(p.Count), p.By, p.Fate())
	}
	t.flush()
}

func describeCount(n report.NewNodes) string {
	if n.Spare > 0 {
		return fmt.Sprintf("%d (%d spare)", n.Count, n.Spare)
	}
	return strconv.Itoa(n.Count)
}

func describeWorkloads(n report.NewNodes) string {
	const maxNamed = 2
	var names []string
	for _, w := range n.Workloads[:min(len(n.Workloads), maxNamed)] {
		names = append(names, w.Workload.String())
	}
	if more := len(n.Workloads) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
