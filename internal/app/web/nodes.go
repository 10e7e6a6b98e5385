package web

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// whyNoNodes is for a page that has no model.
func (p *page) whyNoNodes() string {
	if !p.HasFit {
		return "Unknown: this monitor reads no nodes. Start it with --fit, or with --check to see what a drain would do too."
	}
	return "Unknown: the monitor has no current picture of the nodes."
}

func (p *page) nodeList() *html.Node {
	words := p.address.search()
	nodes := slices.DeleteFunc(p.cluster.Nodes(), func(node *v1.Node) bool {
		return len(words) > 0 && len(words.missingFrom(node.Name, describePlace(node), describeState(node))) > 0
	})
	summary := units.Count(len(nodes), "node") + ". Open one to see what a drain of it would do."
	switch {
	case p.cluster == nil:
		summary = p.whyNoNodes()
	case p.risks != nil:
		summary += " The last column is from the latest check. " + p.checkFreshness()
	}
	failures := p.drainFailures()
	row := func(i int) *html.Node {
		node, mood, known := nodes[i], "soft", "open the node to find out"
		if count := failures[node.Name]; count > 0 {
			mood, known = "bad", "failed for "+units.Count(count, "workload")
		}
		return element("tr", "id", idOf(node.Name))(
			p.nodeCell(node),
			element("td")(text(describeState(node))),
			element("td", "data-label", "Free")(text(p.describeFree(node))),
			element("td", "class", mood, "data-label", "Drain")(text(known)),
		)
	}
	list := element("section", "id", "workloads", "aria-label", "Nodes")(p.form("Name, pool, zone or state"), element("p", "id", "summary", "class", "soft")(text(summary)))
	return add(list, p.pagedTable("nodes", len(nodes), row, "Node", "State", "Free", "Drain")...)
}

// drainFailures counts, by node, the workloads that the last check found to fail its drain. A node that has none may still not be safe.
func (p *page) drainFailures() map[string]int {
	counts := map[string]int{}
	if p.risks == nil {
		return counts
	}
	for _, item := range p.risks.Items {
		for _, node := range item.Where {
			if item.Check == scenario.Drain {
				counts[node]++
			}
		}
	}
	return counts
}

func (p *page) nodeCell(node *v1.Node) *html.Node {
	return element("th", "scope", "row")(link(p.address.ofNode(node.Name), node.Name), element("div", "class", "soft")(text(describePlace(node))))
}

func describePlace(node *v1.Node) string {
	return strings.Join(traitsOf(nodeset.Pool(node), nodeset.Zone(node)), ", ")
}

// describeState uses the words of kubectl get nodes.
func describeState(node *v1.Node) string {
	state := "NotReady"
	if slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && nodeset.IsHealthy(c) }) {
		state = "Ready"
	}
	if node.Spec.Unschedulable {
		state += ", SchedulingDisabled"
	}
	return state
}

func (p *page) describeFree(node *v1.Node) string {
	if !p.cluster.IsComplete(fit.Pods) {
		return "unknown"
	}
	var parts []string
	free := p.cluster.Free(node.Name)
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory} {
		parts = append(parts, fmt.Sprintf("%s of %s %s", units.Down(name, free[name]), units.Down(name, node.Status.Allocatable[name]), name))
	}
	return strings.Join(parts, ", ")
}
