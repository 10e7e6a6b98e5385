package explain

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

func selectorOf(term v1.PodAffinityTerm) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// termCovers takes a namespace selector to match every namespace. It only guides the
// search, whose results the model checks.
func termCovers(term v1.PodAffinityTerm, own, namespace string) bool {
	return term.NamespaceSelector != nil || slices.Contains(term.Namespaces, namespace) || (len(term.Namespaces) == 0 && namespace == own)
}

func termSelects(term v1.PodAffinityTerm, own, namespace string, set labels.Set) bool {
	return termCovers(term, own, namespace) && selectorOf(term).Matches(set)
}

// partners is what the running pods have to offer a term of pod affinity.
type partners struct {
	// covered and uncovered are the first pod by name that has the labels, within the
	// term's namespaces and outside them. Each has no name if there is none.
	covered, uncovered fit.Occupant
	// values has the labels of the pods within the term's namespaces, if none matches.
	values map[string]sets.Set[string]
}

// partnersFor remembers its answers, as each takes a pass over all running pods.
func (f *podFacts) partnersFor(term v1.PodAffinityTerm) partners {
	key := term.String()
	if _, ok := f.partners[key]; !ok {
		put(&f.partners, key, f.findPartners(term))
	}
	return f.partners[key]
}

func (f *podFacts) findPartners(term v1.PodAffinityTerm) partners {
	p, selector := partners{values: map[string]sets.Set[string]{}}, selectorOf(term)
	keepFirst := func(first *fit.Occupant, o fit.Occupant) {
		if first.Name == "" || o.String() < first.String() {
			*first = o
		}
	}
	for o := range f.view.cluster.PodsIn("") {
		switch covered, matches := termCovers(term, f.pod.Namespace, o.Namespace), selector.Matches(labels.Set(o.Labels)); {
		case o.Nominated:
		case matches && covered:
			keepFirst(&p.covered, o)
		case matches:
			keepFirst(&p.uncovered, o)
		case covered && p.covered.Name == "":
			for key, value := range o.Labels {
				if p.values[key] == nil {
					p.values[key] = sets.New[string]()
				}
				p.values[key].Insert(value)
			}
		}
	}
	return p
}

// waitingPartner returns a pod that a term selects, and that has no node itself.
func (f *podFacts) waitingPartner(term v1.PodAffinityTerm) *v1.Pod {
	selector := selectorOf(term)
	for _, pod := range f.view.waiting {
		if pod.Spec.NodeName == "" && termCovers(term, f.pod.Namespace, pod.Namespace) && selector.Matches(labels.Set(pod.Labels)) {
			return pod
		}
	}
	return nil
}

// correctPodAffinity finds a typo in a term's topology key, its labels or its namespaces.
func correctPodAffinity(facts *podFacts, rep *report, fixes *fixList, t trial, b fit.Blocker) (trial, bool) {
	if corrected, ok := correctTopologyKey(facts, rep, fixes, t, b); ok || !facts.view.knows(fit.Pods) {
		return corrected, ok
	}
	for i, term := range needs.AffinityTerms(&t.pod.Spec) {
		p := facts.partnersFor(term)
		if p.covered.Name != "" || term.LabelSelector == nil || facts.waitingPartner(term) != nil {
			continue
		}
		fact := fmt.Sprintf("no running pod matches its pod affinity, %s", selectorOf(term))
		intended := term.DeepCopy()
		var text string
		if correctLabels(intended.LabelSelector, p.values) && facts.partnersFor(*intended).covered.Name != "" {
			fact += didYouMean(selectorOf(*intended).String())
			text = fmt.Sprintf("change %s to %s in the pod affinity", selectorOf(term), selectorOf(*intended))
		} else if intended = term.DeepCopy(); p.uncovered.Name != "" {
			intended.Namespaces = []string{p.uncovered.Namespace}
			fact += fmt.Sprintf(", in the namespaces that the term covers; %s does", p.uncovered)
			text = fmt.Sprintf("set namespaces: [%s] in the pod affinity", p.uncovered.Namespace)
		} else {
			continue
		}
		rep.newNode.ruleOut()
		rep.found(PodAffinity, selectorOf(term).String(), fact)
		return t.editing(func(spec *v1.PodSpec) { needs.AffinityTerms(spec)[i] = *intended }).with(ChangePodAffinity, costTypo, text), true
	}
	return t, false
}

// correctLabels puts right the keys and values of selector that nearly match known ones.
func correctLabels(selector *metav1.LabelSelector, known map[string]sets.Set[string]) (changed bool) {
	correct := func(written string, names []string) string {
		intended, ok := nearmiss.Of(written, slices.Values(names))
		if !ok {
			return written
		}
		changed = true
		return intended
	}
	keys := slices.Collect(maps.Keys(known))
	for key, value := range maps.Clone(selector.MatchLabels) {
		delete(selector.MatchLabels, key)
		key = correct(key, keys)
		selector.MatchLabels[key] = correct(value, known[key].UnsortedList())
	}
	for i := range selector.MatchExpressions {
		if r := &selector.MatchExpressions[i]; r.Operator == metav1.LabelSelectorOpIn {
			r.Key = correct(r.Key, keys)
			for j, value := range r.Values {
				r.Values[j] = correct(value, known[r.Key].UnsortedList())
			}
		}
	}
	return changed
}

// termAtFault returns the index of the term to blame for b. One pod must match all the
// terms, so a term that no running pod matches also fails those that some pod does match.
func termAtFault(facts *podFacts, t trial, b fit.Blocker) int {
	terms := needs.AffinityTerms(&t.pod.Spec)
	own := termIndex(b)
	isLabelled := func(term v1.PodAffinityTerm) bool { return metav1.HasLabel(t.origin.ObjectMeta, term.TopologyKey) }
	isUnmatched := func(term v1.PodAffinityTerm) bool {
		return isLabelled(term) && facts.partnersFor(term).covered.Name == ""
	}
	if !isLabelled(terms[own]) || isUnmatched(terms[own]) {
		return own
	}
	if other := slices.IndexFunc(terms, isUnmatched); other >= 0 {
		return other
	}
	return own
}

// relaxAffinity returns t with one of its required terms made preferred.
func relaxAffinity(t trial, i int) editedTrial {
	return t.editing(func(spec *v1.PodSpec) {
		rules := spec.Affinity.PodAffinity
		rules.PreferredDuringSchedulingIgnoredDuringExecution = append(rules.PreferredDuringSchedulingIgnoredDuringExecution, preferred(needs.AffinityTerms(spec)[i]))
		rules.RequiredDuringSchedulingIgnoredDuringExecution = slices.Delete(needs.AffinityTerms(spec), i, i+1)
	})
}

// followsFailedTerm reports whether a term before that of b blocks the trial's node too.
func followsFailedTerm(t trial, b fit.Blocker) bool {
	earlier := needs.AffinityTerms(&t.pod.Spec)[:termIndex(b)]
	return len(earlier) > 0 && slices.ContainsFunc(t.runFilters().Blockers, func(other fit.Blocker) bool {
		return other.Code == fit.PodAffinity && isAboutOneOf(earlier, other)
	})
}

func describePodAffinity(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	term := needs.AffinityTerms(&t.pod.Spec)[termAtFault(facts, t, b)]
	if !metav1.HasLabel(t.origin.ObjectMeta, term.TopologyKey) {
		describeMissingKey(facts, rep, PodAffinity, t, term.TopologyKey)
		return
	}
	selector := selectorOf(term).String()
	if partner := facts.partnersFor(term).covered; partner.Name != "" {
		if followsFailedTerm(t, b) {
			return // The terms fail together, and this one might be met by itself.
		}
		rep.found(PodAffinity, selector, fmt.Sprintf("it must share a %s with a pod that matches %s, and none is by the nodes that it may use; %s is on %s",
			term.TopologyKey, selector, facts.nameOf(partner), partner.Node))
		return
	}
	rep.newNode.ruleOut()
	text := "no running pod matches its pod affinity, " + selector
	if pod := facts.waitingPartner(term); pod != nil {
		text += "; " + pod.Name + " does, and is waiting for a node too"
	}
	rep.found(PodAffinity, selector, text)
}

func podAffinityRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	if t.isOnNewNode() {
		return nil
	}
	i := termAtFault(facts, t, b)
	term := needs.AffinityTerms(&t.pod.Spec)[i]
	relaxed := relaxAffinity(t, i)
	trials := []trial{relaxed.with(ChangePodAffinity, costRelax, fmt.Sprintf("make its pod affinity for %s preferred and not required", selectorOf(term)))}
	switch {
	case !metav1.HasLabel(t.origin.ObjectMeta, term.TopologyKey):
		return append(trials, labelNodes(t, b, term.TopologyKey))
	case facts.partnersFor(term).covered.Name != "":
		return trials
	case facts.waitingPartner(term) != nil:
		return append(trials, t.waiving(b).with(OtherAction, costUnblock, "get the pod "+facts.waitingPartner(term).Name+" placed first"))
	default:
		return append(trials, t.waiving(b).with(ChangePodAffinity, costNewKind, fmt.Sprintf("start a pod that matches %s, or correct that selector", selectorOf(term))))
	}
}

// notePartners says why few nodes count for a pod whose affinity is not itself at fault.
func notePartners(facts *podFacts, rep *report, pod *v1.Pod) {
	if rep.hasCause(PodAffinity) {
		return
	}
	for _, term := range needs.AffinityTerms(&pod.Spec) {
		rep.note(fmt.Sprintf("it must share a %s with a pod that matches %s", term.TopologyKey, selectorOf(term)))
		if term.TopologyKey == v1.LabelHostname && facts.view.knows(fit.Pods) && facts.partnersFor(term).covered.Name != "" {
			rep.newNode.ruleOutSameKind()
		}
	}
}
