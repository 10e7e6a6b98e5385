package explain

import (
	"slices"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// These bound the work for one group, whatever the size of the cluster.
const (
	// maxExamined is how many of the closest nodes have their blockers read.
	maxExamined = 24
	// maxCandidates is for each sort of candidate node: nodes as they are, repaired ones, and new ones.
	maxCandidates = 3
	// maxTrials is for each candidate node, and maxCorrections for the pod.
	maxTrials      = 40
	maxCorrections = 8
)

// search finds the causes and the fixes for a pod that the model refuses on every node.
type search struct {
	facts  *podFacts
	report *report
	fixes  *fixList
}

func (s *search) run() {
	base, result := s.correctTypos()
	if result != s.facts.result {
		s.facts.setEligible(result)
		offerNewNode(s.facts, s.report, s.fixes, s.facts.newTrial()) // The pod as it stands may still suit a kind whose nodes are full.
	}
	if s.report.hasTypo {
		s.report.newNode.ruleOutSameKind()
	}
	if result.State() != fit.Blocked {
		closest := result.Closest(1)[0]
		s.fixes.add(base.on(s.facts.view.byName[closest.Name]).proposal(closest.State))
		return
	}

	examined := examine(s.facts, result)
	if len(examined) == 0 {
		s.explainConfinement(base, result)
		return
	}
	offerRollout(s.facts, s.report, s.fixes, base)
	for _, candidate := range s.candidates(base, examined) {
		s.explore(candidate, new(maxTrials))
	}
	// Once a requirement has been dropped, the nodes are not those that the author had in mind.
	if !slices.ContainsFunc(base.steps, func(taken step) bool { return taken.cost >= costElsewhere }) {
		s.describeBlockers(base, examined)
		noteSupplyBehindTaints(s.facts, s.report, base)
		notePartners(s.facts, s.report, base.pod)
	}
	if s.report.newNode.hidesCause {
		s.fixes.forbidNodes()
	}
}

// correctTypos puts right what is wrong with the pod wherever it goes.
func (s *search) correctTypos() (trial, *fit.Result) {
	t, result := s.facts.newTrial(), s.facts.result
	for range maxCorrections {
		corrected, ok := s.correctOneTypo(t, result.Closest(1)[0])
		if !ok {
			break
		}
		t, result = corrected, corrected.check()
	}
	return t, result
}

func (s *search) correctOneTypo(t trial, closest fit.NodeResult) (trial, bool) {
	if closest.State != fit.Blocked {
		return t, false
	}
	t = t.on(s.facts.view.byName[closest.Name])
	for _, b := range closest.Blockers {
		if correct := ruleFor(s.facts.view, t, b).correct; correct != nil {
			if corrected, ok := correct(s.facts, s.report, s.fixes, t, b); ok {
				return corrected, true
			}
		}
	}
	return correctToleration(s.facts.view, s.report, t)
}

// candidates returns base on each node that is worth trying.
func (s *search) candidates(base trial, examined []fit.NodeResult) []trial {
	var asTheyAre, repaired []trial
	var tried []fit.NodeResult
	for _, r := range examined {
		if slices.ContainsFunc(tried, func(closer fit.NodeResult) bool { return isNoBetter(r, closer) }) {
			continue
		}
		tried = append(tried, r)
		if candidate, ok := onRepairedNode(s.facts, s.report.newNode, base, r); ok {
			repaired = append(repaired, candidate)
		} else {
			asTheyAre = append(asTheyAre, base.on(s.facts.view.byName[r.Name]))
		}
	}
	candidates := slices.Concat(asTheyAre[:min(len(asTheyAre), maxCandidates)], repaired[:min(len(repaired), maxCandidates)])
	if !offerNewNode(s.facts, s.report, s.fixes, base) {
		candidates = append(candidates, newNodeCandidates(s.facts, base, examined[0])...)
	}
	return slices.Concat(candidates, candidatesElsewhere(s.facts.view, base, examined[0]), spotCandidates(s.facts, base))
}

// explore tries each remedy for the first blocker on the trial's node, and so on for the rest.
// Each trial takes one from budget.
func (s *search) explore(t trial, budget *int) {
	if *budget == 0 {
		return
	}
	*budget--
	answer := t.runFilters()
	if len(answer.Blockers) == 0 {
		s.fixes.add(t.proposal(answer.State))
		return
	}
	b := answer.Blockers[0]
	rule := ruleFor(s.facts.view, t, b)
	if rule.advise != nil {
		if advice, ok := rule.advise(s.facts, t, b); ok {
			s.fixes.add(advice)
		}
	}
	if rule.remedies == nil {
		return
	}
	for _, next := range rule.remedies(s.facts, t, b) {
		s.explore(next, budget)
	}
}

// describeBlockers records the causes: first those on the node that the best fix is
// about, and then those that stand in the way of other nodes for another reason.
func (s *search) describeBlockers(base trial, examined []fit.NodeResult) {
	if best, ok := s.fixes.cheapest(); ok {
		isAbout := func(r fit.NodeResult) bool {
			return (best.origin != nil && r.Name == best.origin.Name) || (best.like != "" && s.facts.view.newNodeModels().isSameKind(r.Name, best.like))
		}
		if i := slices.IndexFunc(examined, isAbout); i > 0 && !isNoBetter(examined[i], examined[0]) {
			examined = slices.Concat(examined[i:i+1], examined)
		}
	}
	var told []fit.NodeResult
	var sorts []fit.Blocker
	for _, r := range examined {
		if slices.ContainsFunc(told, func(closer fit.NodeResult) bool { return isNoBetter(r, closer) }) {
			continue
		}
		told = append(told, r)
		earlier := sorts
		if i := slices.IndexFunc(r.Blockers, func(b fit.Blocker) bool { return meaningOf(b) == taints.Fargate }); i >= 0 {
			r.Blockers = r.Blockers[i : i+1] // Such a node is always full.
		}
		for _, b := range r.Blockers {
			if !slices.ContainsFunc(earlier, func(other fit.Blocker) bool { return isSameSort(b, other) }) {
				s.describeBlocker(base.on(s.facts.view.byName[r.Name]), b)
				sorts = append(sorts, b)
			}
		}
	}
}

// describeBlocker records one cause, and tries the other node that it points to, if it does.
func (s *search) describeBlocker(t trial, b fit.Blocker) {
	rule := ruleFor(s.facts.view, t, b)
	rule.describe(s.facts, s.report, t, b)
	if rule.elsewhere == nil {
		return
	}
	if moved, ok := rule.elsewhere(s.facts, t, b); ok {
		s.explore(moved, new(maxTrials))
	}
}
