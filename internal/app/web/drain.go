package web

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// nodeCalled returns nil if the model, which may be nil, has no such node.
func nodeCalled(cluster *fit.Cluster, name string) *v1.Node {
	nodes := cluster.Nodes()
	if i := slices.IndexFunc(nodes, func(node *v1.Node) bool { return node.Name == name }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// nodePage shows the node that is open, and what a drain of it would do.
func (p *page) nodePage() []*html.Node {
	name := p.address.node
	s, node := section("node", "Node "+name), nodeCalled(p.cluster, name)
	switch {
	case p.cluster == nil:
		return []*html.Node{p.back(""), add(s, element("p")(text(p.whyNoNodes())))}
	case node == nil:
		return []*html.Node{p.back(""), add(s, element("p")(text("It was not found.")))}
	}
	list := newFacts()
	list.add("State", text(strings.TrimSuffix(describeState(node)+", "+describePlace(node), ", ")))
	list.add("Free", text(p.describeFree(node)))
	for _, taint := range node.Spec.Taints[:min(len(node.Spec.Taints), maxRows)] {
		list.add("Taint", text(taint.ToString()))
	}
	return []*html.Node{p.back(idOf(name)), add(s, list.Node), p.drainSection()}
}

func (p *page) drainSection() *html.Node {
	s := section("drain", "What a drain would do")
	if p.drain == nil {
		command := escape.Command([]string{"unschedwatch", "plan", "--drain=" + p.address.node})
		return add(s, element("p", "id", "verdict")(text(unknownBecause(p.undrained)+" From a terminal, run "), code(command)))
	}
	d, mood := p.drain, "bad"
	if d.Verdict == scenario.Safe {
		mood = "good"
	}
	add(s, element("p", "id", "verdict", "class", mood)(element("b")(text(d.Summary))), soft(text("Simulated, for the pods of all namespaces. "+p.asOf(d.At))))
	add(s, caveats(d.Unknown, d.Assumed))
	if d.Verdict == scenario.Safe {
		add(s, commandBox([][]string{d.Command}, maxCommands))
	}
	findings := slices.Concat(d.BlockedSections(), d.ShortageSections())
	for _, finding := range findings[:min(len(findings), maxShownGroups)] {
		g, list := finding.Group, newFacts()
		key := keyOf(g.Namespace, g.Workload)
		list.addAdvice(g.RootCause, g.Fixes, g.Autoscaler)
		list.addFindings(g.RootCause, g.Findings)
		add(s, element("div", "id", idOf(pathOf(key), string(g.RootCause.Code)))(element("h3")(link(p.address.ofWorkload(key), finding.Heading)), list.Node))
	}
	if more := len(findings) - maxShownGroups; more > 0 {
		add(s, soft(text("There are "+units.Count(more, "more finding")+". For all, run unschedwatch plan --drain with -o wide.")))
	}
	losses := element("ul", "class", "plain")()
	addBounded(losses, d.Lost, func(lost report.Lost) *html.Node {
		return element("li")(p.workloadLink(lost.WorkloadPods), text(fmt.Sprintf(", %s: %s", units.Count(lost.Count, "pod"), lost.Describe())))
	})
	return add(s, slices.Concat(
		titled("Nodes to add first", p.newNodes(d.Add)), titled("Nodes on the way", p.newNodes(d.Coming)),
		titled("Preempted", p.preempted(d.Preempted)), titled("Lost", losses),
	)...)
}
