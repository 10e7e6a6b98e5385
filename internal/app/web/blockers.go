package web

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// These bound the picture of the nodes.
const (
	maxPicturedNodes     = 25
	maxPicturedResources = 3
)

// blockers pictures how a group's pod fares on each node. It checks the model as it is
// now, because to keep the model of the answers would take much memory.
func (p *page) blockers(g *explain.Group) []*html.Node {
	pod, heading := checkedPod(g), element("h3")(text("Nodes"))
	switch {
	case pod == nil:
		return nil
	case p.cluster == nil:
		return []*html.Node{heading, soft(text("Unknown without a model of the cluster."))}
	}
	results := p.cluster.Check(pod).Closest(math.MaxInt)
	if len(results) == 0 {
		return []*html.Node{heading, soft(text("The cluster has none."))}
	}
	shown := results[:min(len(results), maxPicturedNodes)]
	return []*html.Node{
		heading,
		soft(text(fmt.Sprintf("How %s fares now, on %s. A node counts under each of its blockers.", pod.Name, units.Count(len(results), "node")))),
		barChart(countBlockers(results), text),
		element("h3")(text("The closest " + units.Count(len(shown), "node"))),
		soft(text("A bar is the node's size. Its coloured part is free, and the mark is the pod's request.")),
		p.nodeTable(pod, shown),
	}
}

// countBlockers counts a node that has none under its state.
func countBlockers(results []fit.NodeResult) map[string]int {
	counts := map[string]int{}
	for _, node := range results {
		labels := sets.New[string]()
		for _, b := range node.Blockers {
			cause := explain.Cause{Code: explain.Code(b.Code)}
			if b.Code == fit.InsufficientResource || b.Code == fit.UntoleratedTaint { // The detail of any other is a phrase.
				cause.Detail = b.Detail
			}
			labels.Insert(cause.String())
		}
		if len(labels) == 0 {
			labels.Insert(string(node.State))
		}
		for label := range labels {
			counts[label]++
		}
	}
	return counts
}

func (p *page) nodeTable(pod *v1.Pod, results []fit.NodeResult) *html.Node {
	requests := needs.Requests(pod)
	resources := picturedResources(requests, results)
	headings := []string{"Node", "What blocks it"}
	for _, name := range resources {
		headings = append(headings, fmt.Sprintf("%s: needs %s", name, units.Up(name, requests[name])))
	}
	byName := map[string]*v1.Node{}
	for _, node := range p.cluster.Nodes() {
		byName[node.Name] = node
	}
	rows := element("tbody")()
	for _, result := range results {
		node := byName[result.Name]
		row := element("tr", "data-key", idOf(node.Name))(
			p.nodeCell(node),
			element("td", "class", "why")(describeBlockers(result)),
		)
		for i, name := range resources {
			room := text("unknown")
			if p.cluster.IsComplete(fit.Pods) {
				room = meter(name, requests[name], freeOf(p.cluster, result, name), node.Status.Allocatable[name])
			}
			add(row, element("td", "class", "room", "data-label", bounded(headings[2+i]))(room))
		}
		add(rows, row)
	}
	return table("stacking nodes", rows, headings...)
}

// picturedResources puts first what some node lacks, and then cpu and memory.
func picturedResources(requests v1.ResourceList, results []fit.NodeResult) []v1.ResourceName {
	var candidates, pictured []v1.ResourceName
	for _, node := range results {
		for _, b := range node.Blockers {
			if b.Code == fit.InsufficientResource {
				candidates = append(candidates, v1.ResourceName(b.Detail))
			}
		}
	}
	for _, name := range slices.Concat(candidates, []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}, slices.Sorted(maps.Keys(requests))) {
		if amount := requests[name]; len(pictured) < maxPicturedResources && !amount.IsZero() && !slices.Contains(pictured, name) {
			pictured = append(pictured, name)
		}
	}
	return pictured
}

// freeOf prefers a blocker's figure, which leaves out the room that is held for nominated pods.
func freeOf(cluster *fit.Cluster, node fit.NodeResult, name v1.ResourceName) resource.Quantity {
	for _, b := range node.Blockers {
		if b.Code == fit.InsufficientResource && b.Detail == string(name) && b.Free != nil {
			return *b.Free
		}
	}
	return cluster.Free(node.Name)[name]
}

func describeBlockers(node fit.NodeResult) *html.Node {
	switch node.State {
	case fit.Fits:
		return element("span", "class", "badge good")(text("fits"))
	case fit.Unknown:
		return element("span")(element("span", "class", "badge soft")(text("unknown")), text(" nothing that was checked"))
	}
	list := element("ul", "class", "plain")()
	addBounded(list, node.Blockers, func(b fit.Blocker) *html.Node { return element("li")(text(b.String())) })
	return list
}

// meter draws a node's size, the part of it that is free, and a mark at the request.
func meter(name v1.ResourceName, request, free, size resource.Quantity) *html.Node {
	scale := max(request.AsApproximateFloat64(), size.AsApproximateFloat64())
	part := func(class string, amount resource.Quantity) *html.Node {
		return element("i", "class", class, "style", "width:"+share(amount.AsApproximateFloat64(), scale))()
	}
	mood := "good"
	if free.Cmp(request) < 0 {
		mood = "bad"
	}
	return element("div", "class", mood)(
		element("div", "class", "meter", "aria-hidden", "true")(part("size", size), part("free", free), part("request", request)),
		text(fmt.Sprintf("%s free of %s", units.Down(name, free), units.Down(name, size))),
	)
}
