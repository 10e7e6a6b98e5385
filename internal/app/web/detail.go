package web

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// These bound the page of one workload. Only its first groups get their nodes and pods.
const (
	maxDetailedGroups = 5
	maxShownGroups    = 30
	maxFindings       = 20
	maxListedPods     = 60
)

// workloadPage shows the workload that is open: its groups, and then its risks.
func (p *page) workloadPage() []*html.Node {
	message := func(title, content string) []*html.Node {
		return []*html.Node{p.back(""), section("no-group", title, element("p")(text(content)))}
	}
	groups := p.groups()
	asked, isValid := parseWorkload(p.address.workload)
	if i := slices.IndexFunc(groups, func(g group) bool { return p.address.ofWorkload(g.key()) == p.address }); i >= 0 {
		asked, isValid = groups[i].key(), true // A link of ours works even if it had to shorten the name.
	}
	switch {
	case !isValid:
		return message(p.address.workload, "It was not found. Name a workload as NAMESPACE/KIND/NAME, such as shop/deploy/web.")
	case p.answers == nil:
		return message(p.address.workload, unknownBecause(p.unanswered))
	}
	found, isFound := p.find(asked, groups)
	if !isFound {
		return message(p.address.workload, p.describeMissing(asked)+" "+p.freshness())
	}
	groups = slices.DeleteFunc(groups, func(g group) bool { return g.key() != found.Key })
	var parts []*html.Node
	if len(groups) == 0 {
		parts = message(titleOf(found.Key), p.describeNotStuck(found)+" "+p.freshness())
	} else {
		parts = append([]*html.Node{p.back(groups[0].id())}, p.groupSections(groups)...)
	}
	if !isCalled(asked, found.Kind, found.Name) {
		parts = slices.Insert(parts, 1, element("p", "id", "owner")(text(fmt.Sprintf("%s belongs to %s.", asked.Name, found.Key))))
	}
	if len(groups) > 0 || p.Selection.Has(found.sample) {
		parts = append(parts, p.risksOf(found.Key, len(groups) > 0 && answers.IsStuck(groups[0].Group)))
	}
	return parts
}

func (p *page) groupSections(groups []group) (sections []*html.Node) {
	for i, g := range groups[:min(len(groups), maxShownGroups)] {
		title := titleOf(g.key())
		if qualifier := g.qualifier(); qualifier != "" {
			title += ": " + qualifier
		}
		s := section(g.id(), title, p.factsOf(g))
		if i < maxDetailedGroups {
			add(s, slices.Concat(p.blockers(g.Group), p.pods(g.Group))...)
		}
		sections = append(sections, s)
	}
	if more := len(groups) - maxShownGroups; more > 0 {
		sections = append(sections, soft(text("It has "+units.Count(more, "more group")+". For all, run "), code("unschedwatch explain -n "+groups[0].Namespace+" -o wide")))
	}
	return sections
}

// factsOf gives the answer first, and then what supports it.
func (p *page) factsOf(g group) *html.Node {
	list := newFacts()
	list.add("Pods", text(fmt.Sprintf("%d, %s for %s", g.size(), g.State, report.Age(g.Since, p.Now))))
	list.addAdvice(g.RootCause, g.Fixes, g.Autoscaler)
	list.add("New node helps", text(string(g.NewNodeHelps)))
	list.addFindings(g.RootCause, g.Findings)
	if len(g.Fit.Unchecked) > 0 && len(g.Fit.Nodes) > 0 {
		list.add("Unchecked", text(strings.Join(g.Fit.Unchecked, "; ")))
	}
	if len(g.Requests) > 0 {
		list.add("Requests in all", text(report.Resources(g.Requests)))
	}
	if g.Message != "" {
		list.add("Message", element("samp")(text(g.Message)))
	}
	return element("div")(list.Node, soft(text(p.freshness())))
}

// addFindings leaves out those that only repeat a cause.
func (f facts) addFindings(root explain.RootCause, findings []string) {
	for _, finding := range findings[:min(len(findings), maxFindings)] {
		if !slices.ContainsFunc(causesOf(root), func(cause explain.RootCause) bool { return cause.Text == finding }) {
			f.add("Found", text(finding))
		}
	}
}

func (p *page) pods(g *explain.Group) []*html.Node {
	if len(g.Pods) == 0 {
		return nil
	}
	list := element("ul", "class", "plain pods")()
	for _, pod := range g.Pods[:min(len(g.Pods), maxListedPods)] {
		add(list, element("li", "id", idOf(workload.Pod, pod.Name))(code(pod.Name), element("span", "class", "soft")(text(" "+report.Age(conditions.Since(pod), p.Now)))))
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
