package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// maxRows bounds each of the small charts and lists.
const maxRows = 8

func (p *page) tiles() *html.Node {
	tile := func(id, mood, figure, label string) *html.Node {
		return element("div", "class", "tile")(element("b", "id", id, "class", mood)(text(figure)), text(label))
	}
	mood, longest := "good", "–"
	if p.Stuck > 0 {
		mood, longest = "bad", report.Age(p.Oldest, p.Now)
	}
	return element("div", "id", "tiles", "class", "tiles")(
		tile("stuck", mood, fmt.Sprint(p.Stuck), "stuck pods"),
		tile("longest", "", longest, "longest wait"),
		tile("others", "", fmt.Sprint(p.Others), "waiting in other states"),
		tile("needed", "", p.nodesNeededInAll(), "new nodes needed"),
		tile("stale", "", fmt.Sprint(p.Stale), "stale verdicts"),
		tile("reset", "", fmt.Sprint(p.Reset), "unanswered resets"),
	)
}

// nodesNeededInAll does not give 0 where that only means that the pods could not be judged.
func (p *page) nodesNeededInAll() string {
	if p.answers == nil || p.answers.Plan == nil {
		return "?"
	}
	total := 0
	for _, nodes := range p.answers.Plan.Add {
		total += nodes.Count
	}
	switch {
	case !slices.ContainsFunc(p.answers.Plan.Unplaced, func(u report.Unplaced) bool { return u.Code == demand.Unknown }):
		return fmt.Sprint(total)
	case total == 0:
		return "?"
	default:
		return fmt.Sprint(total, "+")
	}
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

func (p *page) causes() *html.Node {
	title := "Pods by the scheduler's cause"
	if p.hasModel() {
		title = "Pods by root cause"
	}
	counts := map[string]int{}
	for _, g := range p.answers.Groups {
		counts[string(g.RootCause.Code)] += len(g.Pods) + g.Missing
	}
	if len(counts) == 0 {
		return section("causes", title, soft(text("No pod waits for a node.")))
	}
	return section("causes", title, barChart(counts, func(cause string) *html.Node {
		return element("a", "href", address{cause: cause}.link()+"#workloads")(text(cause))
	}))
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

func (p *page) nodesNeeded() *html.Node {
	const title = "Nodes needed"
	plan := p.answers.Plan
	switch {
	case plan == nil:
		return section("plan", title, soft(text("Unknown without a model of the cluster.")))
	case plan.FitNow+len(plan.Coming)+len(plan.Add)+len(plan.Unplaced) == 0:
		return section("plan", title, soft(text("None.")))
	}
	list := element("ul", "class", "plain")()
	for _, nodes := range plan.Add[:min(len(plan.Add), maxRows)] {
		add(list, element("li")(
			element("b")(text(fmt.Sprintf("%d like %s", nodes.Count, nodes.Like))),
			text(describeKind(nodes)+", for "+units.Count(nodes.Pods, "pod")),
		))
	}
	if more := len(plan.Add) - maxRows; more > 0 {
		add(list, element("li", "class", "soft")(text("and "+units.Count(more, "more kind"))))
	}
	return section("plan", title, list, soft(text(strings.TrimSpace(plan.Summary()+" "+plan.Doubt()))))
}

func traitsOf(pool, zone string) (traits []string) {
	if pool != "" {
		traits = append(traits, "pool "+pool)
	}
	if zone != "" {
		traits = append(traits, "zone "+zone)
	}
	return traits
}

func describeKind(nodes report.NewNodes) string {
	traits := traitsOf(nodes.Pool, nodes.Zone)
	if nodes.Spare > 0 {
		traits = append(traits, fmt.Sprintf("%d spare", nodes.Spare))
	}
	if len(traits) == 0 {
		return ""
	}
	return " (" + strings.Join(traits, ", ") + ")"
}
