package web

import (
	"fmt"

	"golang.org/x/net/html"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// groupsPerPage keeps the page small however many pods wait.
const groupsPerPage = 50

func (p *page) workloads() *html.Node {
	s := section("workloads", "Workloads")
	if len(p.answers.Groups) == 0 && !p.address.isFiltered() {
		return add(s, soft(text("No pod waits for a node. Worked out "+p.freshness()+".")))
	}
	groups := p.address.filter(p.answers.Groups)
	pages := (len(groups) + groupsPerPage - 1) / groupsPerPage
	at := p.address
	at.page = max(1, min(at.page, pages))
	pods := 0
	for _, g := range groups {
		pods += len(g.Pods)
	}
	summary := fmt.Sprintf("%s in %s, the largest first.", units.Count(pods, "pod"), units.Count(len(groups), "group"))
	if len(groups) == 0 {
		summary = "Nothing matches the filter."
	}
	add(s, p.form(), element("p", "id", "summary", "class", "soft")(text(summary+" Worked out "+p.freshness()+".")))
	if len(groups) == 0 {
		return s
	}
	rows := element("tbody")()
	for _, g := range groups[(at.page-1)*groupsPerPage : min(len(groups), at.page*groupsPerPage)] {
		add(rows, p.row(g, at))
	}
	return add(s, table("stacking groups", rows, "Workload", "Pods", "Age", "Why, and what to do", "New node helps"), pager(at, pages))
}

func (p *page) form() *html.Node {
	namespaces, causes := sets.New(p.address.namespace), sets.New(p.address.cause)
	for i := range p.answers.Groups {
		namespaces.Insert(p.answers.Groups[i].Namespace)
		causes.Insert(causesOf(&p.answers.Groups[i])...)
	}
	label := element("label")
	form := element("form", "id", "filter", "role", "search", "action", "#workloads")(
		label(text("Namespace"), choice("namespace", namespaces, p.address.namespace)),
		label(text("Cause"), choice("cause", causes, p.address.cause)),
		element("label", "class", "wide")(
			text("Text"), element("input", "type", "search", "name", "q", "value", bounded(p.address.text), "placeholder", "name or message")(),
		),
		element("button")(text("Filter")),
	)
	if p.address.isFiltered() {
		add(form, element("a", "href", "?#workloads")(text("Clear")))
	}
	return form
}

func choice(name string, values sets.Set[string], chosen string) *html.Node {
	list := element("select", "name", name)(element("option", "value", "")(text("All")))
	for _, value := range sets.List(values.Delete("")) {
		attributes := []string{"value", bounded(value)}
		if value == chosen {
			attributes = append(attributes, "selected", "")
		}
		add(list, element("option", attributes...)(text(value)))
	}
	return list
}

func pager(at address, pages int) *html.Node {
	if pages == 1 {
		return nil
	}
	link := func(id, label string, page int) *html.Node {
		if page < 1 || page > pages {
			return nil
		}
		to := at
		to.page = page
		return element("a", "id", id, "href", to.link()+"#workloads")(text(label))
	}
	return element("nav", "id", "pager", "aria-label", "Pages")(
		link("previous", "Previous", at.page-1), element("span")(text(fmt.Sprintf("Page %d of %d", at.page, pages))), link("next", "Next", at.page+1),
	)
}

// groupID stays the same while a group's pods come and go.
func groupID(g *explain.Group) string {
	return idOf(g.Namespace, g.Workload.String(), string(g.State), g.Revision, report.MainCause(g.Causes))
}

func (p *page) row(g *explain.Group, at address) *html.Node {
	at.workload = keyOf(g)
	why := element("td", "class", "why")(
		element("p")(element("b", "class", "cause")(text(g.RootCause.String())), text(": "), element("span", "class", "because")(text(g.RootCause.Text))),
		element("p")(element("b")(text("Fix: ")), describeFix(g.Fixes[0])),
	)
	if g.Autoscaler != nil {
		add(why, element("p")(describeAutoscaler(g.Autoscaler)))
	}
	return element("tr", "id", groupID(g))(
		element("th", "scope", "row")(
			element("a", "href", at.link())(text(g.Workload.Name)),
			element("div", "class", "soft")(text(g.Workload.Kind+" in "+g.Namespace)),
		),
		element("td", "class", "number count", "data-label", "Pods")(text(describeCount(g))),
		element("td", "class", "number", "data-label", "Age")(text(report.Age(g.Since, p.Now))),
		why,
		element("td", "class", "helps", "data-label", "New node helps")(text(string(g.NewNodeHelps))),
	)
}

// describeCount says how many pods are stuck, whether they wait or are refused.
func describeCount(g *explain.Group) string { return fmt.Sprint(len(g.Pods) + g.Missing) }

func describeFix(fix explain.Fix) *html.Node {
	described := element("span")(element("span", "class", "fix")(text(fix.Text)))
	switch achievement := report.Achievement(fix); {
	case fix.Verified:
		add(described, text(" "), element("span", "class", "badge good", "title", "In a simulation it got the whole workload running.")(text(achievement)))
	case achievement != "":
		add(described, text(" "), element("span", "class", "badge soft")(text(achievement)))
	}
	return described
}

func describeAutoscaler(a *explain.Autoscaler) *html.Node {
	mood, label := "soft", "not scaling up"
	switch a.State {
	case explain.ScalingUp:
		mood, label = "good", "scaling up"
	case explain.CanScaleUp:
		label = "can scale up"
	case explain.MayScaleUp:
		label = "may scale up"
	case explain.ScaleUpFailed:
		mood, label = "bad", "scale-up failed"
	}
	return element("span")(
		element("span", "class", "badge "+mood)(text(label)), text(" "), element("span", "class", "autoscaler")(text(a.Source+": "+a.Text)),
	)
}
