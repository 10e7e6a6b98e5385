package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// tiles are for all that is watched, whatever the filter.
func (p *page) tiles() *html.Node {
	if !p.Synced {
		return nil
	}
	tile := func(id, mood, figure string, label *html.Node) *html.Node {
		return element("div", "class", "tile", "data-key", id)(element("b", "id", id, "class", mood)(text(figure)), text(" "), label)
	}
	mood, label := "", "stuck pods"
	switch {
	case p.Stuck > 0:
		mood = "bad"
	case !p.answers.SeesRefusals():
		label = "unschedulable pods"
	case p.Others+len(p.answers.Groups) == 0 && !p.isOutdated() && !p.watchesNothing():
		mood = "good"
	}
	tiles := element("div", "id", "tiles")(tile("stuck", mood, fmt.Sprint(p.Stuck), text(label)))
	if p.Refused > 0 {
		add(tiles, tile("refused", "", fmt.Sprint(p.Refused), text("of them not created")))
	}
	if p.Stuck > 0 {
		add(tiles, tile("longest", "", report.Age(p.Oldest, p.Now), text("longest wait")))
	}
	if p.Others > 0 {
		add(tiles, tile("others", "", fmt.Sprint(p.Others), text("gated, nominated or new")))
	}
	if p.HasFit {
		add(tiles, tile("needed", "", p.nodesNeededInAll(), element("a", "href", "#plan")(text("new nodes needed"))))
	}
	if p.Writes {
		add(tiles, tile("stale", "", fmt.Sprint(p.Stale), text("stale verdicts")), tile("reset", "", fmt.Sprint(p.Reset), text("unanswered resets")))
	}
	return tiles
}

// atLeast writes a count. If there may be more, it says so, and never gives 0.
func atLeast(count int, mayBeMore bool) string {
	switch {
	case !mayBeMore:
		return fmt.Sprint(count)
	case count == 0:
		return "?"
	default:
		return fmt.Sprint(count, "+")
	}
}

func (p *page) charts(groups []group) *html.Node {
	if p.answers == nil {
		return nil
	}
	return element("aside", "id", "charts")(p.causes(groups), p.nodesNeeded(), p.trend())
}

func (p *page) trend() *html.Node {
	most, known := 0, 0
	for _, count := range p.Trend {
		if count >= 0 {
			most = max(most, count)
			known++
		}
	}
	summary := "No figures yet."
	if known > 0 {
		summary = fmt.Sprintf("%d now, and at most %d in the %s on record.", p.Stuck, most, units.Count(known, "minute"))
	}
	columns := element("div", "class", "trend", "role", "img", "aria-label", summary)()
	for minute, count := range p.Trend {
		column := element("i", "class", "gap")()
		if count >= 0 {
			title := fmt.Sprintf("%dm ago: %d", len(p.Trend)-1-minute, count)
			column = element("i", "title", title, "style", "height:"+share(float64(count), float64(most)))()
		}
		add(columns, column)
	}
	axis := element("p", "class", "axis soft", "aria-hidden", "true")(element("span")(text("1h ago")), element("span")(text("now")))
	return section("trend", "Stuck pods, last hour", columns, axis, soft(text(summary)))
}

// causes counts for each cause the pods that its link leads to. So it heeds the rest of the filter.
func (p *page) causes(groups []group) *html.Node {
	title := "Pods by the scheduler's cause"
	if p.hasModel() {
		title = "Pods by root cause"
	}
	at := address{namespace: p.address.namespace, text: p.address.text}
	counts := map[string]int{}
	for _, g := range at.filter(groups) {
		for code := range g.codes() {
			counts[code] += g.size()
		}
	}
	if len(counts) == 0 {
		return nil
	}
	chart := barChart(counts, func(cause string) *html.Node {
		at.cause = cause
		return link(at, cause)
	})
	return section("causes", title, chart, soft(text("A pod counts under each of its causes.")))
}

// barChart has the largest counts first, and sums up those that it has no room for.
func barChart(counts map[string]int, label func(key string) *html.Node) *html.Node {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	rows := element("tbody")()
	for _, key := range keys[:min(len(keys), maxRows)] {
		add(rows, element("tr", "data-key", idOf(key))(
			element("th", "scope", "row")(label(key)),
			element("td", "class", "track")(element("div", "style", "width:"+share(float64(counts[key]), float64(counts[keys[0]])))()),
			element("td", "class", "number")(number(counts[key])),
		))
	}
	if len(keys) > maxRows {
		add(rows, element("tr")(element("td", "class", "soft", "colspan", "3")(text(fmt.Sprintf("and %d more, none larger", len(keys)-maxRows)))))
	}
	return element("table", "class", "bars")(rows)
}
