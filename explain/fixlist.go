package explain

import (
	"cmp"
	"slices"
	"sort"
)

// maxFixes bounds the fixes of one group.
const maxFixes = 3

// fixList gathers what might place a pod, in the order in which it was found.
type fixList struct {
	proposals []proposal
	// forbidsNodes is set if no fix may add a node, as when one is on its way.
	forbidsNodes bool
}

func (l *fixList) add(p proposal) { l.proposals = append(l.proposals, p) }

// advise adds a fix that was not tried in the model.
func (l *fixList) advise(action Action, c cost, text string) {
	l.add(newProposal(newStep(action, c, text)))
}

func (l *fixList) drop(isUnwanted func(proposal) bool) {
	l.proposals = slices.DeleteFunc(l.proposals, isUnwanted)
}

func (l *fixList) forbidNodes() {
	l.drop(proposal.addsNode)
	l.forbidsNodes = true
}

// markUntried is for a pod that has a cause which the model cannot check.
func (l *fixList) markUntried() {
	for i := range l.proposals {
		l.proposals[i].isTried = false
	}
}

// cheapest returns false if the list is empty.
func (l *fixList) cheapest() (proposal, bool) {
	if len(l.proposals) == 0 {
		return proposal{}, false
	}
	return slices.MinFunc(l.proposals, func(a, b proposal) int { return cmp.Compare(a.cost(), b.cost()) }), true
}

// candidate is a proposal in the queue for ranking. It has its result once it has been completed.
type candidate struct {
	proposal
	rank   cost
	result *result
}

// best completes the proposals, cheapest first, until the best few are known. Completing one can only make it
// dearer. It leaves out each that does harm, or that only adds to a better one.
func (l *fixList) best(c *completer) (best []result) {
	var queue []candidate
	enqueue := func(next candidate) {
		at := sort.Search(len(queue), func(i int) bool {
			return queue[i].rank > next.rank || (next.result != nil && queue[i].rank == next.rank)
		})
		queue = slices.Insert(queue, at, next)
	}
	for _, p := range l.proposals {
		enqueue(candidate{proposal: p, rank: p.cost()})
	}
	for len(queue) > 0 {
		next := queue[0]
		queue = queue[1:]
		mayBeVerified := next.isTried && (next.result == nil || next.result.Verified)
		addsTo := func(better result) bool {
			return (better.Verified || !mayBeVerified) && !slices.ContainsFunc(better.Actions, func(a Action) bool { return !next.has(a) })
		}
		namesKind := next.onlyAddsNode() && next.like != "" // The kind of node that helps is named, however it ranks.
		switch {
		case (len(best) == maxFixes && !namesKind) || slices.ContainsFunc(best, addsTo):
		case next.result != nil:
			best = append(best[:min(len(best), maxFixes-1)], *next.result)
		default:
			if completed, isSound := c.complete(next.proposal, !l.forbidsNodes); isSound {
				enqueue(candidate{completed.proposal, completed.rank(), &completed})
			}
		}
	}
	return best
}
