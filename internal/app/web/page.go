package web

import (
	_ "embed" // For the style sheet and the scripts.
	"fmt"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
)

var (
	//go:embed page.css
	styleSheet string
	//go:embed patch.js
	patchScript string
	//go:embed refresh.js
	refreshScript string
	//go:embed copy.js
	copyScript string
)

func script() string { return "'use strict';\n" + patchScript + refreshScript + copyScript }

// page is all that one page is built from.
type page struct {
	Overview
	address address
	// Each of these three is nil if the error after it is set. drain is asked for only if a node is open.
	answers    *answers.Answers
	unanswered error
	risks      *answers.Risks
	unchecked  error
	drain      *answers.Drain
	undrained  error
	// cluster is the model as it is now, or nil.
	cluster *fit.Cluster
}

func (p *page) document() *html.Node {
	// A reload with no URL would only scroll, if the present one has a fragment.
	reload := element("meta", "http-equiv", "refresh", "content", "30; url="+p.address.link())()
	head := element("head")(
		element("meta", "charset", "utf-8")(),
		element("meta", "name", "viewport", "content", "width=device-width, initial-scale=1")(),
		element("noscript")(reload),
		element("link", "rel", "icon", "href", "data:,")(),
		element("title")(text(p.title())),
		element("style")(source(styleSheet)),
	)
	body := element("body")(p.warnings(), p.header(), element("main", "id", "main")(p.content()...), element("script")(source(script())))
	return add(&html.Node{Type: html.DocumentNode}, &html.Node{Type: html.DoctypeNode, Data: "html"}, element("html", "lang", "en")(head, body))
}

func (p *page) title() string {
	var parts []string
	if p.isOutdated() {
		parts = append(parts, "Not current")
	}
	switch {
	case p.address.workload != "":
		parts = append(parts, p.address.workload)
	case p.address.node != "":
		parts = append(parts, "Node "+p.address.node)
	case p.address.view == nodesView:
		parts = append(parts, "Nodes")
	case p.address.view == risksView:
		parts = append(parts, p.countAtRisk()+" at risk")
	case !p.Synced:
	case p.Stuck == 0 && !p.answers.SeesRefusals():
		parts = append(parts, "0 unschedulable")
	default:
		parts = append(parts, fmt.Sprint(p.Stuck, " stuck"))
	}
	return strings.Join(append(parts, "unschedwatch"), " · ")
}

func (p *page) header() *html.Node {
	return element("header")(
		element("a", "class", "skip", "href", "#workloads")(text("Skip to the list")),
		element("h1")(link(address{}, "unschedwatch")),
		element("span", "id", "selection", "class", "soft")(text("Watching "+p.describeSelection())),
		element("label", "id", "pause", "class", "scripted")(element("input", "type", "checkbox", "autocomplete", "off")(), text(" Pause")),
	)
}

func (p *page) describeSelection() string {
	s, described := p.Selection, "all namespaces"
	if s.Namespace != "" {
		described = "the namespace " + s.Namespace
	}
	if selector := s.LabelSelector(); selector != "" {
		described += ", pods with " + selector
	}
	if s.SchedulerName != "" {
		described += ", the scheduler " + s.SchedulerName
	}
	return described
}

func (p *page) content() []*html.Node {
	parts := []*html.Node{p.tabs(), p.modelNotice()}
	switch {
	case p.address.workload != "":
		parts = append(parts, p.workloadPage()...)
	case p.address.node != "":
		parts = append(parts, p.nodePage()...)
	case p.address.view == risksView:
		parts = append(parts, p.riskList())
	case p.address.view == nodesView:
		parts = append(parts, p.nodeList())
	default:
		groups := p.groups()
		parts = append(parts, p.tiles(), element("div", "id", "columns")(p.workloads(groups), p.charts(groups)), p.recentResets())
	}
	return append(parts, p.footer())
}

// tabs keep the chosen namespace.
func (p *page) tabs() *html.Node {
	tab := func(v view, label string) *html.Node {
		to := address{view: v, namespace: p.address.namespace}
		if v == p.address.view {
			return element("a", "href", to.link(), "aria-current", "page")(text(label))
		}
		return link(to, label)
	}
	risks := "At risk"
	if p.risks != nil {
		risks += " (" + p.countAtRisk() + ")"
	}
	return element("nav", "id", "tabs", "aria-label", "Views")(tab(stuckView, "Stuck now"), tab(risksView, risks), tab(nodesView, "Nodes"))
}

func (p *page) footer() *html.Node {
	route := func(name string) *html.Node { return element("a", "href", "api/v1/"+name)(text(name)) }
	routes := element("nav", "aria-label", "JSON")(text("JSON:"), route("pods"), route("explain"))
	if p.HasFit {
		add(routes, route("plan"))
	}
	if p.hasCheck() {
		add(routes, route("check"))
	}
	clock := element("span", "id", "clock")(text(fmt.Sprintf("%s · %s UTC · %s", p.Mode, p.Now.UTC().Format(time.DateTime), p.Version)))
	return element("footer", "id", "footer", "class", "soft")(clock, routes)
}

// back links to the list that a workload or a node was opened from, and there to a row, unless that is "".
func (p *page) back(row string) *html.Node {
	label := map[view]string{stuckView: "← All that is stuck", risksView: "← All that is at risk", nodesView: "← All nodes"}[p.address.view]
	to := p.address.list().link()
	if row != "" {
		to += "#" + row
	}
	return element("p", "id", "workloads")(element("a", "id", "back", "href", to)(text(label)))
}

func (p *page) ago(t time.Time) string { return report.Age(t, p.Now) + " ago" }

func (p *page) recentResets() *html.Node {
	const title = "Recent resets"
	switch {
	case !p.Writes:
		return nil
	case len(p.Recent) == 0:
		return section("resets", title, soft(text("None by this process.")))
	}
	cell, rows := element("td"), element("tbody")()
	for _, r := range p.Recent {
		add(rows, element("tr", "id", idOf(r.Pod, string(r.Outcome), r.At.String()))(
			cell(text(p.ago(r.At))), cell(text(r.Pod)), cell(text(string(r.Outcome))), cell(text(r.Detail)),
		))
	}
	return section("resets", title, table("", rows, "When", "Pod", "Outcome", "Detail"))
}
