package pack

import (
	"iter"
	"slices"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// recentBins is how many of the bins that were freed or added last are tried before all others.
const recentBins = 16

// searching is what the packer remembers, so that a pod does not cost a pass over all bins.
type searching struct {
	// changes counts the pods placed or evicted and the nodes added, and evictions the second of those.
	changes, evictions int
	// freed has the positions of the last few bins that lost a pod, the latest first.
	freed []int
	// The search for a pod starts at the position where that for its sibling ended.
	sibling  workload.Key
	position int
	// preemptedAt is the position of the bin that last had a preemption.
	preemptedAt int
	// batch is memory for firstFit.
	batch []string
}

// noteChanged is for a change that may let in a class which has been refused.
func (s *searching) noteChanged() {
	s.changes++
	s.evictions++
}

func (s *searching) noteFreed(b *bin) {
	s.noteChanged()
	s.freed = slices.Insert(s.freed[:min(len(s.freed), recentBins-1)], 0, b.position)
}

// refusal is the moment at which all bins were last found to refuse a class.
type refusal struct{ bins, changes, evictions int }

// findBin returns a bin that takes m, or nil.
func (p *packer) findBin(m *member) *bin {
	c := m.class
	if pinned := p.binsNamed(c.pins); pinned != nil {
		return p.firstFit(m, slices.Values(pinned))
	}
	if p.random != nil {
		return p.firstFit(m, p.byScore(c))
	}
	from, isSure := p.firstUnrefused(c)
	b := p.firstFit(m, p.binsToTry(c, from))
	switch {
	case b != nil:
		p.searching.sibling = c.workload
		p.searching.position = b.position
	case isSure:
		c.refusal = refusal{len(p.bins), p.searching.changes, p.searching.evictions}
	}
	return b
}

// binsNamed returns nil unless there are names, and each is that of a bin.
func (p *packer) binsNamed(names []string) (bins []*bin) {
	for _, name := range names {
		b := p.binNamed(name)
		if b == nil {
			return nil
		}
		bins = append(bins, b)
	}
	return bins
}

// firstUnrefused returns the position before which bins need not be tried for c. It is not sure of
// that while a new node would do as well: thousands of bins are then tried again only after
// hundreds of changes, which costs a few nodes more, and keeps the work in step with the pods.
func (p *packer) firstUnrefused(c *class) (position int, isSure bool) {
	since := p.searching.changes - c.refusal.changes
	switch {
	case since == 0, c.dependence != onNeighbours && c.refusal.evictions == p.searching.evictions:
		return c.refusal.bins, true
	case p.growth != nil && p.growth.mayAddFor(c) && since*recentBins < c.refusal.bins-4*recentBins:
		return len(p.bins) - recentBins, false
	default:
		return 0, true
	}
}

// binsToTry yields the bins that were freed last, and then goes once round those from a position on.
func (p *packer) binsToTry(c *class, from int) iter.Seq[*bin] {
	count, start, step := len(p.bins)-from, 0, 1
	if c.wantsMostRoom() && p.growth == nil {
		start, step = count-1, count-1
	}
	if p.searching.sibling == c.workload && p.searching.position >= from {
		start = p.searching.position - from
	}
	return func(yield func(*bin) bool) {
		for _, position := range p.searching.freed {
			if !yield(p.bins[position]) {
				return
			}
		}
		isTooLarge := !p.most.holds(c.size)
		for i := range count {
			position := from + (start+i*step)%count
			if isTooLarge && p.isAsMeasured(position) {
				continue
			}
			if !yield(p.bins[position]) {
				return
			}
		}
	}
}

// firstFit returns the first of bins that takes m, or nil. It asks the model about those that
// have room, a few at first and then ever more at a time.
func (p *packer) firstFit(m *member, bins iter.Seq[*bin]) *bin {
	batch, limit := p.searching.batch[:0], 2*recentBins
	ask := func() *bin {
		p.searching.batch = batch
		if len(batch) == 0 || m.class.isInDoubt {
			return nil
		}
		if i := p.cluster.FirstFit(m.asked(), batch); i >= 0 {
			return p.binNamed(batch[i])
		}
		return nil
	}
	for b := range bins {
		if !b.free.holds(m.class.size) {
			continue
		}
		if batch = append(batch, b.name); len(batch) == limit {
			if found := ask(); found != nil {
				return found
			}
			batch, limit = batch[:0], min(4*limit, 32*recentBins)
		}
	}
	return ask()
}
