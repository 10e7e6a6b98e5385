package monitor

import (
	_ "embed" // For the style sheet.
	"fmt"
	"time"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/report"
	"github.com/unschedwatch/unschedwatch/internal/units"
)

//go:embed page.css
var styleSheet string

func (p *page) document() *html.Node {
	title := "unschedwatch"
	if p.Synced {
		title = fmt.Sprintf("%d stuck · %s", p.Stuck, title)
	}
	head := element("head")(
		element("meta", "charset", "utf-8")(),
		element("meta", "name", "viewport", "content", "width=device-width, initial-scale=1")(),
		element("meta", "http-equiv", "refresh", "content", "15")(),
		element("link", "rel", "icon", "href", "data:,")(),
		element("title")(text(title)),
		element("style")(&html.Node{Type: html.TextNode, Data: styleSheet}),
	)
	header := element("header")(
		element("h1")(text("unschedwatch")),
		element("span", "class", "soft")(
			text(fmt.Sprintf("%s · %s UTC · %s · ", p.Mode, p.Now.UTC().Format(time.DateTime), p.Version)),
			element("a", "href", "api/v1/pods")(text("JSON")),
		),
	)
	document := &html.Node{Type: html.DocumentNode}
	document.AppendChild(&html.Node{Type: html.DoctypeNode, Data: "html"})
	document.AppendChild(element("html", "lang", "en")(head, element("body")(header, element("main")(p.content()...))))
	return document
}

func (p *page) content() (parts []*html.Node) {
	if p.Outage != "" {
		parts = append(parts, element("p", "class", "outage", "role", "alert")(element("b")(text("This page is not current.")), text(" "+p.Outage)))
	}
	if !p.Synced {
		return parts
	}
	parts = append(parts, p.tiles())
	if p.Stuck > 0 {
		parts = append(parts, element("div", "class", "row", "style", "--least: 320px")(
			section("Stuck for how long", barChart(p.Ages)),
			section("By main cause", barChart(p.Causes)),
		))
	}
	return append(parts, section("By workload", p.workloads()...), section("Recent resets", p.recentResets()))
}

func section(title string, content ...*html.Node) *html.Node {
	return element("section")(append([]*html.Node{element("h2")(text(title))}, content...)...)
}

func (p *page) tiles() *html.Node {
	tile, figure := element("div", "class", "tile"), element("b")
	mood, longest := "good", "–"
	if p.Stuck > 0 {
		mood, longest = "bad", report.Age(p.Oldest, p.Now)
	}
	return element("div", "class", "row")(
		tile(element("b", "id", "stuck", "class", mood)(number(p.Stuck)), text("stuck pods")),
		tile(figure(text(longest)), text("longest wait")),
		tile(figure(number(p.Stale)), text("stale verdicts")),
		tile(figure(number(p.Reset)), text("reset, awaiting an answer")),
		tile(figure(number(p.Others)), text("waiting in other states")),
	)
}

func barChart(bars []bar) *html.Node {
	table := element("table", "class", "bars")()
	for _, b := range bars {
		table.AppendChild(element("tr")(
			element("th", "scope", "row")(text(b.Label)),
			element("td", "class", "track")(element("div", "style", fmt.Sprintf("width: %d%%", b.Percent))()),
			element("td", "class", "number")(number(b.Count)),
		))
	}
	return table
}

func (p *page) workloads() []*html.Node {
	note := element("p", "class", "soft")
	if len(p.Groups) == 0 {
		return []*html.Node{note(text("No pod waits for a node."))}
	}
	heading, numberHeading := element("th"), element("th", "class", "number")
	table := element("table", "class", "list")(element("tr")(
		heading(text("Workload")), numberHeading(text("Pods")), numberHeading(text("Age")),
		heading(text("Why")), heading(text("Requests")), heading(text("New node helps")),
	))
	for _, g := range p.Groups {
		table.AppendChild(p.workload(g))
	}
	if p.MoreGroups == 0 {
		return []*html.Node{table}
	}
	return []*html.Node{table, note(
		text("And "+units.Count(p.MoreGroups, "more group")+", none larger. Run "),
		element("code")(text("unschedwatch explain -A")),
		text(" for all."),
	)}
}

func (p *page) workload(g explain.Group) *html.Node {
	cause := string(g.State)
	if g.State == conditions.Unschedulable {
		cause = report.MainCause(g.Causes)
	}
	cell, numberCell := element("td"), element("td", "class", "number")
	return element("tr")(
		cell(text(g.Workload.Name), element("div", "class", "soft")(text(g.Workload.Kind+" in "+g.Namespace))),
		numberCell(number(len(g.Pods))),
		numberCell(text(report.Age(g.Since, p.Now))),
		element("td", "class", "why")(element("b")(text(cause)), text(" "+g.NextStep), element("samp")(text(g.Message))),
		cell(text(report.Resources(g.Requests))),
		cell(text(string(g.NewNodeHelps))),
	)
}

func (p *page) recentResets() *html.Node {
	if len(p.Recent) == 0 {
		return element("p", "class", "soft")(text("None by this process."))
	}
	heading, cell := element("th"), element("td")
	table := element("table", "class", "list")(element("tr")(
		heading(text("When")), heading(text("Pod")), heading(text("Outcome")), heading(text("Detail")),
	))
	for _, r := range p.Recent {
		table.AppendChild(element("tr")(
			cell(text(report.Age(r.At, p.Now)+" ago")), cell(text(r.Pod)), cell(text(string(r.Outcome))), cell(text(r.Detail)),
		))
	}
	return table
}
