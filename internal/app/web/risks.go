package web

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/scenario"
)

// maxPlacesInRow bounds the nodes or zones that a row names.
const maxPlacesInRow = 3

func (p *page) hasCheck() bool { return !errors.Is(p.unchecked, answers.ErrNoCheck) }

// countAtRisk counts workloads. It does not give 0 where that only means that something could not be checked.
func (p *page) countAtRisk() string {
	if p.risks == nil {
		return "?"
	}
	workloads := sets.New[workload.Key]()
	for _, item := range p.risks.Items {
		workloads.Insert(keyOf(item.Namespace, item.Workload))
	}
	return atLeast(len(workloads), !p.risks.IsComplete())
}

func (p *page) riskList() *html.Node {
	namespaces, checks := sets.New[string](), sets.New[string]()
	for _, check := range scenario.Checks() {
		checks.Insert(string(check))
	}
	var items []report.Risk
	if p.risks != nil {
		for _, item := range p.risks.Items {
			namespaces.Insert(item.Namespace)
		}
		items = slices.DeleteFunc(slices.Clone(p.risks.Items), func(item report.Risk) bool { return !p.address.keeps(item) })
	}
	list := element("section", "id", "workloads", "aria-label", "Workloads at risk")(
		element("h2", "id", "verdict")(text(p.riskHeadline())),
		p.form("Name, node, cause or fix", choice("namespace", namespaces, p.address.namespace), choice("check", checks, p.address.check)),
		element("p", "id", "summary", "class", "soft")(text(p.summarizeRisks(len(items)))),
	)
	if p.risks == nil {
		return list
	}
	add(list, p.pagedTable("groups", len(items), func(i int) *html.Node { return p.riskRow(items[i]) }, "Workload", "Check", "What would happen, why, and what to do")...)
	notes := slices.Clone(p.risks.Assumed)
	for _, skipped := range p.risks.Skipped {
		notes = append(notes, fmt.Sprintf("%s was left out: %s.", skipped.Check, skipped.Reason))
	}
	return add(list, caveats(p.risks.Unknown, notes))
}

func (p *page) riskHeadline() string {
	if p.risks == nil {
		return unknownBecause(p.unchecked)
	}
	return p.risks.Summary
}

func (p *page) summarizeRisks(shown int) string {
	switch {
	case !p.hasCheck():
		return `To see what would not survive a restart, a rollout, a scale-up, a drain or a lost zone, add that flag, or run "unschedwatch check -A".`
	case p.risks == nil:
		return ""
	case shown > 0:
		return units.Count(shown, "failed check") + ", the worst first. " + p.checkFreshness()
	case p.address.isFiltered():
		return p.whyNoMatch() + " " + p.checkFreshness()
	default:
		return p.checkFreshness()
	}
}

func (p *page) checkFreshness() string {
	switch asOf := p.asOf(p.risks.At); {
	case p.isOutdated():
		return asOf
	case p.risks.Next.Before(p.Now):
		return asOf + " The next check is under way."
	default:
		return asOf + " The next check starts at " + units.ClockTime(p.risks.Next) + "."
	}
}

// keeps reports whether a risk passes the filter. A word may match any of its nodes or zones, which its row then names first.
func (a address) keeps(item report.Risk) bool {
	if (a.namespace != "" && a.namespace != item.Namespace) || (a.check != "" && !strings.EqualFold(a.check, string(item.Check))) {
		return false
	}
	shown := append(namesOf(keyOf(item.Namespace, item.Workload)), string(item.Check), consequenceOf(item), string(item.Code), item.Reason, item.Fixes[0].Text)
	return len(a.search().missingFrom(append(shown, item.Where...)...)) == 0
}

func riskID(item report.Risk) string {
	return idOf(pathOf(keyOf(item.Namespace, item.Workload)), string(item.Check))
}

func causeOfRisk(item report.Risk) explain.RootCause {
	return explain.RootCause{Code: item.Code, Text: item.Reason}
}

func (p *page) riskRow(item report.Risk) *html.Node {
	why := element("td", "class", "why")(
		element("p")(text(consequenceOf(item)), p.places(item, maxPlacesInRow)),
		element("p", "class", "brief")(describeCause(causeOfRisk(item))...),
		describeFix("Fix: ", item.Fixes[0], maxCommandsInRow),
	)
	if item.Autoscaler != nil {
		add(why, element("p")(describeAutoscaler(item.Autoscaler)))
	}
	sameCheck := address{view: risksView, namespace: p.address.namespace, check: string(item.Check), text: p.address.text}
	return element("tr", "id", riskID(item))(
		p.nameCell(keyOf(item.Namespace, item.Workload)), element("td", "class", "check", "data-label", "Check")(link(sameCheck, string(item.Check))), why,
	)
}

// consequenceOf says in a sentence what would happen to a workload.
func consequenceOf(item report.Risk) string {
	event := map[scenario.Check]string{
		scenario.Restart: "If one of its pods died", scenario.Rollout: "In a rollout", scenario.Autoscale: "At its HorizontalPodAutoscaler's maximum",
		scenario.Drain: "In a drain", scenario.ZoneLoss: "If a zone were lost",
	}[item.Check]
	verb := report.WouldOrMay(item.AtRisk || item.Code == scenario.NotChecked)
	if item.Count == 0 {
		return "It " + verb + " block a drain."
	}
	if len(item.Where) > 1 {
		verb += " at worst"
	}
	return fmt.Sprintf("%s, it %s be %s short, with %d running.", event, verb, units.Count(item.Count, "pod"), item.Running)
}

// places names the zones for which a check fails, or links to the nodes. Those that the search has a word of come first.
func (p *page) places(item report.Risk, most int) *html.Node {
	if len(item.Where) == 0 {
		return nil
	}
	words, places := p.address.search(), slices.Clone(item.Where)
	slices.SortStableFunc(places, func(a, b string) int { return len(words.missingFrom(a)) - len(words.missingFrom(b)) })
	list := element("span", "class", "where")(text(" Where: "))
	for i, place := range places[:min(len(places), most)] {
		if i > 0 {
			add(list, text(", "))
		}
		if item.Check == scenario.ZoneLoss {
			add(list, text(place))
		} else {
			add(list, link(p.address.ofNode(place), place))
		}
	}
	if more := len(places) - most; more > 0 {
		add(list, text(fmt.Sprintf(" and %d more", more)))
	}
	return list
}

// risksOf is the part of a workload's page that looks ahead. For a stuck workload it leaves out the fixes
// of the risks, since they could undo the fix that gets it running.
func (p *page) risksOf(key workload.Key, isStuck bool) *html.Node {
	if !p.hasCheck() {
		return nil
	}
	s := section("risks", "What is at risk")
	if p.risks == nil {
		return add(s, soft(text(unknownBecause(p.unchecked))))
	}
	items := slices.DeleteFunc(slices.Clone(p.risks.Items), func(item report.Risk) bool {
		return item.Namespace != key.Namespace || p.topOf(keyOf(item.Namespace, item.Workload)) != key
	})
	for _, item := range items[:min(len(items), maxShownGroups)] {
		list := newFacts()
		list.add("Result", text(consequenceOf(item)), p.places(item, maxListedPods))
		if isStuck {
			item.Fixes = nil
		}
		list.addAdvice(causeOfRisk(item), item.Fixes, item.Autoscaler)
		add(s, element("div", "id", riskID(item))(element("h3")(text(string(item.Check)+": "+item.Workload.String())), list.Node))
	}
	switch {
	case len(items) == 0:
		add(s, element("p")(text("The last check found nothing for it. Only workloads that had a running pod then were checked.")))
	case isStuck:
		add(s, element("p")(text("The fixes for these risks are shown here once no pod of it is stuck.")))
	}
	for _, room := range p.risks.Room {
		if keyOf(room.Namespace, room.Workload) == key {
			add(s, element("p", "id", "room")(text("Room for replicas: "+room.Describe()+".")))
		}
	}
	return add(s, caveats(p.risks.Unknown, nil), soft(text(p.checkFreshness())))
}

// caveats lists what a simulation could not know, and what it took for granted.
func caveats(unknown, assumed []string) *html.Node {
	list := element("ul", "id", "caveats", "class", "plain")()
	addBounded(list, unknown, func(what string) *html.Node { return element("li", "class", "bad")(text("Unknown: " + what + ".")) })
	addBounded(list, assumed, func(what string) *html.Node { return element("li")(text(what)) })
	return list
}
