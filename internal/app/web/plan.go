package web

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// maxNamedWorkloads bounds those that are named for one kind of new node.
const maxNamedWorkloads = 3

// nodesNeededInAll does not give 0 where that only means that the pods could not be judged.
func (p *page) nodesNeededInAll() string {
	if p.answers == nil || p.answers.Plan == nil {
		return "?"
	}
	total := 0
	for _, nodes := range p.answers.Plan.Add {
		total += nodes.Count
	}
	return atLeast(total, slices.ContainsFunc(p.answers.Plan.Unplaced, func(u report.Unplaced) bool { return u.Code == demand.Unknown }))
}

// nodesNeeded has all that the command plan prints, for all that is watched, whatever the filter.
func (p *page) nodesNeeded() *html.Node {
	s, plan := section("plan", "Nodes needed"), p.answers.Plan
	switch {
	case plan == nil:
		return add(s, soft(text("Unknown without a model of the cluster.")))
	case plan.FitNow+len(plan.Coming)+len(plan.Add)+len(plan.Unplaced) == 0:
		return add(s, soft(text("None for pods that exist.")))
	}
	if p.address.isFiltered() {
		add(s, soft(text("For all waiting pods, whatever the filter.")))
	}
	add(s, p.newNodes(plan.Add))
	if warnings := strings.TrimSpace(plan.Warning() + " " + plan.Doubt()); warnings != "" {
		add(s, element("p", "class", "bad")(text(warnings)))
	}
	unplaced := element("ul", "class", "plain spaced")()
	addBounded(unplaced, plan.Unplaced, func(u report.Unplaced) *html.Node {
		return element("li")(p.workloadLink(u.WorkloadPods), text(fmt.Sprintf(", %s: %s", units.Count(u.Count, "pod"), u.Reason)))
	})
	add(s, soft(text(plan.Summary())))
	return add(s, slices.Concat(titled("On the way", p.newNodes(plan.Coming)), titled("Not placed", unplaced), titled("Preempted", p.preempted(plan.Preempted)))...)
}

func (p *page) newNodes(all []report.NewNodes) *html.Node {
	list := element("ul", "class", "plain spaced")()
	addBounded(list, all, func(nodes report.NewNodes) *html.Node {
		what := fmt.Sprintf("%d like %s", nodes.Count, nodes.Like)
		if nodes.Like == "" {
			what = fmt.Sprintf("%d of %s", nodes.Count, nodes.Supplier)
		}
		item := element("li")(element("b")(text(what)), text(describeKind(nodes)+", for "+units.Count(nodes.Pods, "pod")))
		for i, w := range nodes.Workloads[:min(len(nodes.Workloads), maxNamedWorkloads)] {
			add(item, text([]string{" of ", ", "}[min(i, 1)]), p.workloadLink(w))
		}
		if more := len(nodes.Workloads) - maxNamedWorkloads; more > 0 {
			add(item, text(" and "+units.Count(more, "more workload")))
		}
		return item
	})
	return list
}

func (p *page) preempted(all []report.Preempted) *html.Node {
	list := element("ul", "class", "plain")()
	addBounded(list, all, func(victims report.Preempted) *html.Node {
		return element("li")(p.workloadLink(victims.WorkloadPods), text(", by "+victims.By+": "+victims.Fate()))
	})
	return list
}

func (p *page) workloadLink(w report.WorkloadPods) *html.Node {
	key := keyOf(w.Namespace, w.Workload)
	return link(p.address.ofWorkload(key), titleOf(key))
}

func traitsOf(pool, zone string) (traits []string) {
	if pool != "" {
		traits = append(traits, "pool "+pool)
	}
	if zone != "" {
		traits = append(traits, "zone "+zone)
	}
	return traits
}

func describeKind(nodes report.NewNodes) string {
	traits := traitsOf(nodes.Pool, nodes.Zone)
	if nodes.Spare > 0 {
		traits = append(traits, fmt.Sprintf("%d spare", nodes.Spare))
	}
	if len(traits) == 0 {
		return ""
	}
	return " (" + strings.Join(traits, ", ") + ")"
}
