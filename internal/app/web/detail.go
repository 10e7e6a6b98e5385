package web

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// These bound the page of one workload.
const (
	maxDetailedGroups = 5
	maxListedPods     = 60
)

// detail shows the groups of the workload that is open.
func (p *page) detail() []*html.Node {
	back := p.address
	back.workload = ""
	var groups []*explain.Group
	for i := range p.answers.Groups {
		if g := &p.answers.Groups[i]; strings.HasPrefix(p.address.workload, g.Namespace+"/") && keyOf(g) == p.address.workload {
			groups = append(groups, g)
		}
	}
	place := "workloads"
	if len(groups) > 0 {
		place = groupID(groups[0])
	}
	parts := []*html.Node{element("p", "id", "workloads")(element("a", "id", "back", "href", back.link()+"#"+place)(text("← All workloads")))}
	if len(groups) == 0 {
		return append(parts, section("gone", p.address.workload, soft(text("No pod of it waits for a node. Worked out "+p.freshness()+"."))))
	}
	for _, g := range groups[:min(len(groups), maxDetailedGroups)] {
		title := g.Workload.String() + " in " + g.Namespace
		if len(groups) > 1 && g.Revision != "" {
			title += ", revision " + g.Revision
		}
		parts = append(parts, add(section(groupID(g), title, p.facts(g)), slices.Concat(p.nodes(g), p.pods(g))...))
	}
	if more := len(groups) - maxDetailedGroups; more > 0 {
		parts = append(parts, soft(text("It has "+units.Count(more, "more group")+", none larger. For all, run "), code("unschedwatch explain -n "+groups[0].Namespace+" -o wide")))
	}
	return parts
}

// facts gives the answer first, and then what supports it.
func (p *page) facts(g *explain.Group) *html.Node {
	list := element("dl")()
	fact := func(label string, content ...*html.Node) {
		add(list, element("dt")(text(label)), element("dd")(content...))
	}
	fact("Pods", text(fmt.Sprintf("%s, %s for %s", describeCount(g), g.State, report.Age(g.Since, p.Now))))
	var told []string
	for i, cause := range append([]explain.RootCause{g.RootCause}, g.RootCause.Also...) {
		told, cause.Also = append(told, cause.Text), nil
		fact([]string{"Cause", "And"}[min(i, 1)], element("b", "class", "cause")(text(cause.String())), text(": "+cause.Text))
	}
	for i, fix := range g.Fixes {
		fact([]string{"Fix", "Or"}[min(i, 1)], describeFix(fix))
	}
	fact("New node helps", text(string(g.NewNodeHelps)))
	if g.Autoscaler != nil {
		fact("Autoscaler", describeAutoscaler(g.Autoscaler), text(" ("+p.ago(g.Autoscaler.Time.Time)+")"))
	}
	for _, finding := range g.Findings[:min(len(g.Findings), maxRows)] {
		if !slices.Contains(told, finding) {
			fact("Found", text(finding))
		}
	}
	if len(g.Fit.Unchecked) > 0 && len(g.Fit.Nodes) > 0 {
		fact("Unchecked", text(strings.Join(g.Fit.Unchecked, "; ")))
	}
	if len(g.Requests) > 0 {
		fact("Requests in all", text(report.Resources(g.Requests)))
	}
	if g.Message != "" {
		fact("Message", element("samp")(text(g.Message)))
	}
	fact("Worked out", text(p.freshness()))
	return list
}

func (p *page) pods(g *explain.Group) []*html.Node {
	if len(g.Pods) == 0 {
		return nil
	}
	list := element("ul", "class", "plain pods")()
	for _, pod := range g.Pods[:min(len(g.Pods), maxListedPods)] {
		add(list, element("li", "id", idOf("pod", pod.Name))(code(pod.Name), element("span", "class", "soft")(text(" "+report.Age(conditions.Since(pod), p.Now)))))
	}
	if more := len(g.Pods) - maxListedPods; more > 0 {
		add(list, element("li", "class", "soft")(text(fmt.Sprintf("and %d more", more))))
	}
	return []*html.Node{element("h3")(text("Pods")), list}
}

// checkedPod returns the pod that a group's answers are about, or nil if it has none.
func checkedPod(g *explain.Group) *v1.Pod {
	if i := slices.IndexFunc(g.Pods, func(pod *v1.Pod) bool { return pod.Name == g.Fit.Pod }); i >= 0 {
		return g.Pods[i]
	}
	return nil
}
