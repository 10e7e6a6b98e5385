package explain

import (
	"cmp"
	"slices"
)

// maxFixes bounds the fixes of one group.
const maxFixes = 3

// fixList gathers what might place a pod, in the order in which it was found.
type fixList struct{ proposals []proposal }

func (l *fixList) add(p proposal) { l.proposals = append(l.proposals, p) }

// advise adds a fix that was not tried in the model.
func (l *fixList) advise(action Action, c cost, text string) {
	l.add(newProposal(step{action, c, text}))
}

func (l *fixList) drop(isUnwanted func(proposal) bool) {
	l.proposals = slices.DeleteFunc(l.proposals, isUnwanted)
}

// markUnverified is for a pod that has a cause which the model cannot check.
func (l *fixList) markUnverified() {
	for i := range l.proposals {
		l.proposals[i].Verified = false
	}
}

// cheapest returns false if the list is empty.
func (l *fixList) cheapest() (proposal, bool) {
	if len(l.proposals) == 0 {
		return proposal{}, false
	}
	return slices.MinFunc(l.proposals, byCost), true
}

func byCost(a, b proposal) int { return cmp.Compare(a.cost, b.cost) }

// best returns the best few, and leaves out each that only adds to a better one.
func (l *fixList) best() []Fix {
	var best []Fix
	for _, p := range slices.SortedStableFunc(slices.Values(l.proposals), byCost) {
		addsTo := func(better Fix) bool {
			return (better.Verified || !p.Verified) && !slices.ContainsFunc(better.Actions, func(a Action) bool { return !slices.Contains(p.Actions, a) })
		}
		// The kind of node that helps is named, however it ranks.
		namesKind := p.onlyAddsNode() && p.Like != ""
		if (len(best) < maxFixes || namesKind) && !slices.ContainsFunc(best, addsTo) {
			best = append(best[:min(len(best), maxFixes-1)], p.Fix)
		}
	}
	return best
}
