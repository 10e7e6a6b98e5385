package web

import (
	_ "embed" // For the style sheet and the script.
	"fmt"
	"strings"
	"time"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
)

var (
	//go:embed page.css
	styleSheet string
	//go:embed refresh.js
	script string
)

// page is all that one page is built from.
type page struct {
	Overview
	address address
	outage  error
	// answers is nil if unanswered is set.
	answers    *answers.Answers
	unanswered error
	// cluster is the model as it is now, or nil.
	cluster *fit.Cluster
}

func (p *page) document() *html.Node {
	title := "unschedwatch"
	switch {
	case p.address.workload != "":
		title = p.address.workload + " · " + title
	case p.Synced:
		title = fmt.Sprintf("%d stuck · %s", p.Stuck, title)
	}
	head := element("head")(
		element("meta", "charset", "utf-8")(),
		element("meta", "name", "viewport", "content", "width=device-width, initial-scale=1")(),
		element("noscript")(element("meta", "http-equiv", "refresh", "content", "30")()),
		element("link", "rel", "icon", "href", "data:,")(),
		element("title")(text(title)),
		element("style")(source(styleSheet)),
	)
	body := element("body")(
		p.header(),
		element("p", "id", "offline", "class", "notice alarm", "role", "alert", "hidden", "")(
			element("b")(text("The monitor does not answer.")), text(" This is the last page that it sent."),
		),
		element("main", "id", "main")(p.content()...),
		element("script")(source(script)),
	)
	return add(&html.Node{Type: html.DocumentNode}, &html.Node{Type: html.DoctypeNode, Data: "html"}, element("html", "lang", "en")(head, body))
}

func (p *page) header() *html.Node {
	link := func(route string) *html.Node { return element("a", "href", "api/v1/"+route)(text(route)) }
	routes := element("nav", "aria-label", "JSON")(text("JSON:"), link("pods"), link("explain"))
	if p.answers != nil && p.answers.Model.Phase != "" {
		add(routes, link("plan"))
	}
	return element("header")(
		element("a", "class", "skip", "href", "#workloads")(text("Skip to the workloads")),
		element("h1")(element("a", "href", "?")(text("unschedwatch"))),
		element("span", "id", "clock", "class", "soft")(text(fmt.Sprintf("%s · %s UTC · %s", p.Mode, p.Now.UTC().Format(time.DateTime), p.Version))),
		routes,
		element("label", "id", "pause", "hidden", "")(element("input", "type", "checkbox")(), text(" Pause refreshing")),
	)
}

func (p *page) content() []*html.Node {
	parts := []*html.Node{p.outageNotice()}
	switch {
	case !p.Synced:
		return parts
	case p.answers == nil:
		return append(parts, p.tiles(), notice("unanswered", "alarm", "There are no answers.", p.unanswered.Error()), p.recentResets())
	case p.address.workload != "":
		return append(append(parts, p.modelNotice()), p.detail()...)
	default:
		charts := element("div", "id", "charts", "class", "charts")(p.trend(), p.causes(), p.nodesNeeded())
		return append(parts, p.modelNotice(), p.tiles(), charts, p.workloads(), p.recentResets())
	}
}

func notice(id, class, headline, rest string) *html.Node {
	return element("p", "id", id, "class", "notice "+class, "role", "status")(element("b")(text(headline)), text(" "+rest))
}

func (p *page) outageNotice() *html.Node {
	if p.outage == nil {
		return nil
	}
	return notice("outage", "alarm", "This page is not current.", p.outage.Error())
}

// modelNotice says what the answers lack, if anything.
func (p *page) modelNotice() *html.Node {
	const messagesOnly = "These answers rest on the scheduler's messages alone."
	model := p.answers.Model
	unread := fmt.Sprintf("The monitor cannot list and watch %s: %v", strings.Join(model.Unread, ", "), model.Err)
	switch model.Phase {
	case mirror.Current:
		return nil
	case mirror.Loading:
		return notice("model", "", messagesOnly, "The cluster is still being read.")
	case mirror.Partial:
		return notice("model", "alarm", "Some answers are unknown.", unread)
	case mirror.Unusable:
		return notice("model", "alarm", messagesOnly, unread)
	default:
		return notice("model", "", messagesOnly, "A message can hide the root cause, and does not show whether a new node would help. "+
			`For that, the autoscaler's doings and the nodes needed, start the monitor with --fit, or run "unschedwatch explain".`)
	}
}

// hasModel reports whether the answers rest on more than the messages.
func (p *page) hasModel() bool { return p.answers.Model.Phase.HasModel() }

func (p *page) ago(t time.Time) string { return report.Age(t, p.Now) + " ago" }

// freshness says when the answers were worked out, since old ones may well be current.
func (p *page) freshness() string {
	switch {
	case p.outage != nil:
		return p.ago(p.answers.At)
	case p.AnswersLag:
		return p.ago(p.answers.At) + "; later changes are not shown yet"
	default:
		return p.ago(p.answers.At) + "; nothing that matters has changed since"
	}
}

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

func table(class string, rows *html.Node, headings ...string) *html.Node {
	head := element("tr")()
	for _, heading := range headings {
		add(head, element("th", "scope", "col")(text(heading)))
	}
	return element("table", "class", "list "+class)(element("thead")(head), rows)
}
