package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// group is an [explain.Group] among the others of its workload.
type group struct {
	*explain.Group
	// family has all of the workload's groups, this one too.
	family *[]*explain.Group
	// foundPod is the pod whose name a search has matched, if the row has no other reason to be shown.
	foundPod string
}

// groups puts those that are stuck first, and otherwise keeps the order of the answers.
func (p *page) groups() (groups []group) {
	if p.answers == nil {
		return nil
	}
	var passing []group
	families := map[workload.Key]*[]*explain.Group{}
	for i := range p.answers.Groups {
		g := group{Group: &p.answers.Groups[i]}
		if g.family = families[g.key()]; g.family == nil {
			g.family = new([]*explain.Group)
			families[g.key()] = g.family
		}
		*g.family = append(*g.family, g.Group)
		if answers.IsStuck(g.Group) {
			groups = append(groups, g)
		} else {
			passing = append(passing, g)
		}
	}
	return append(groups, passing...)
}

func (g group) key() workload.Key { return keyOf(g.Namespace, g.Workload) }

// size counts the pods, whether they wait or are not created.
func (g group) size() int { return len(g.Pods) + g.Missing }

// id stays the same while pods come and go. Groups that would share one are numbered by age.
func (g group) id() string {
	traits := func(g *explain.Group) string {
		return string(g.State) + "/" + g.Revision + "/" + report.MainCause(g.Causes)
	}
	twins := slices.DeleteFunc(slices.Clone(*g.family), func(other *explain.Group) bool { return traits(other) != traits(g.Group) })
	slices.SortStableFunc(twins, func(a, b *explain.Group) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Fit.Pod, b.Fit.Pod))
	})
	return idOf(pathOf(g.key()), traits(g.Group), strconv.Itoa(slices.Index(twins, g.Group)))
}

// qualifier tells a group from the others of its workload. It is "" if there are none.
func (g group) qualifier() string {
	pod := checkedPod(g.Group)
	switch {
	case len(*g.family) == 1:
		return ""
	case pod == nil:
		return "pods not created"
	}
	described := "pod " + pod.Name
	if len(g.Pods) > 1 {
		described += fmt.Sprintf(" and %d more", len(g.Pods)-1)
	}
	isOfOtherRevision := func(other *explain.Group) bool { return other.Revision != "" && other.Revision != g.Revision }
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case g.Workload.Kind == workload.CronJob && owner != nil:
		return "Job " + owner.Name + ", " + described
	case g.Revision != "" && slices.ContainsFunc(*g.family, isOfOtherRevision):
		return "revision " + g.Revision + ", " + described
	default:
		return described
	}
}

func (g group) codes() sets.Set[string] {
	codes := sets.New[string]()
	for _, cause := range causesOf(g.RootCause) {
		codes.Insert(string(cause.Code))
	}
	return codes
}

// shownTexts returns what [page.row] shows of a group, for a search.
func (g group) shownTexts() []string {
	texts := append(namesOf(g.key()), g.qualifier(), g.Fixes[0].Text)
	for _, cause := range causesOf(g.RootCause) {
		texts = append(texts, cause.String(), cause.Text)
	}
	if g.Autoscaler != nil {
		texts = append(texts, g.Autoscaler.Source, g.Autoscaler.Text)
	}
	return texts
}

// filter returns the groups that a asks for. A word may also be in the name of a pod, which the row then shows.
func (a address) filter(groups []group) (kept []group) {
	words := a.search()
	isChosen := func(cause explain.RootCause) bool { return strings.EqualFold(string(cause.Code), a.cause) }
	for _, g := range groups {
		if (a.namespace != "" && a.namespace != g.Namespace) || (a.cause != "" && !slices.ContainsFunc(causesOf(g.RootCause), isChosen)) {
			continue
		}
		var missing search
		if len(words) > 0 {
			missing = words.missingFrom(g.shownTexts()...)
		}
		if len(missing) > 0 {
			i := slices.IndexFunc(g.Pods, func(pod *v1.Pod) bool {
				return !slices.ContainsFunc(missing, func(word string) bool { return !strings.Contains(g.Namespace+"/"+pod.Name, word) })
			})
			if i < 0 {
				continue
			}
			g.foundPod = g.Pods[i].Name
		}
		kept = append(kept, g)
	}
	return kept
}

func (p *page) workloads(all []group) *html.Node {
	namespaces, causes := sets.New[string](), sets.New[string]()
	for _, g := range all {
		namespaces.Insert(g.Namespace)
		causes.Insert(g.codes().UnsortedList()...)
	}
	groups := p.address.filter(all)
	list := element("section", "id", "workloads", "aria-label", "Stuck workloads")(
		p.form("Name, cause or fix", choice("namespace", namespaces, p.address.namespace), choice("cause", causes, p.address.cause)),
		element("p", "id", "summary", "class", "soft")(text(p.summarize(groups))),
	)
	row := func(i int) *html.Node { return p.row(groups[i]) }
	return add(list, p.pagedTable("groups", len(groups), row, "Workload", "Pods", "Age", "Why, and what to do", "New node helps")...)
}

func (p *page) summarize(groups []group) string {
	pods := 0
	for _, g := range groups {
		pods += g.size()
	}
	switch {
	case p.answers == nil:
		return unknownBecause(p.unanswered)
	case len(groups) > 0:
		return fmt.Sprintf("%s in %s. %s", units.Count(pods, "pod"), units.Count(len(groups), "group"), p.freshness())
	case p.address.isFiltered():
		return p.whyNoMatch() + " " + p.freshness()
	case p.Stuck+p.Others > 0:
		return "Some pods have begun to wait since the last answers. " + p.freshness()
	default:
		return "No pod waits for a node. " + p.freshness()
	}
}

func (p *page) row(g group) *html.Node {
	name := p.nameCell(g.key())
	if qualifier := g.qualifier(); qualifier != "" {
		add(name, element("div", "class", "soft")(text(qualifier)))
	}
	if g.foundPod != "" {
		add(name, element("div", "class", "soft")(text("has the pod "+g.foundPod)))
	}
	why := element("td", "class", "why")()
	for _, cause := range causesOf(g.RootCause) {
		add(why, element("p", "class", "brief")(describeCause(cause)...))
	}
	add(why, describeFix("Fix: ", g.Fixes[0], maxCommandsInRow))
	if g.Autoscaler != nil {
		add(why, element("p")(describeAutoscaler(g.Autoscaler)))
	}
	return element("tr", "id", g.id())(
		name,
		element("td", "class", "number count", "data-label", "Pods")(number(g.size())),
		element("td", "class", "number", "data-label", "Age")(text(report.Age(g.Since, p.Now))),
		why,
		element("td", "class", "helps", "data-label", "New node helps")(text(string(g.NewNodeHelps))),
	)
}

func (p *page) nameCell(key workload.Key) *html.Node {
	return element("th", "scope", "row")(link(p.address.ofWorkload(key), key.Name), element("div", "class", "soft")(text(key.Kind+" in "+key.Namespace)))
}
