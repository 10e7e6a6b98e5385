package pack

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The scheduler compares all nodes of a cluster that has up to allCompared, and beyond that a sample. Here one of sampleSize will do.
const allCompared, sampleSize = 100, 2 * recentBins

// maxShuffled bounds the parts of a queue that are shuffled. In a longer one some pods of a class stay together, which costs the model less.
const maxShuffled = 2000

// scatter places the pods that wait as the scheduler might: by priority, otherwise in any
// order, and each on one of the emptiest nodes that take it.
func (p *packer) scatter() {
	for range maxRounds {
		var queue []*class
		for _, c := range p.classes {
			queue = append(queue, slices.Repeat([]*class{c}, len(c.waiting))...)
		}
		if !p.oneByOne && p.random.IntN(2) == 0 { // Otherwise one workload goes after another.
			parts := slices.Collect(slices.Chunk(queue, 1+len(queue)/maxShuffled))
			p.random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
			queue = slices.Concat(parts...)
		}
		slices.SortStableFunc(queue, func(a, b *class) int { return a.level.compare(b.level) })

		before, refused := p.searching.changes, sets.New[*class]()
		for _, c := range queue {
			if refused.Has(c) {
				continue
			}
			if b := p.findOrFreeBin(c.waiting[0]); b != nil {
				p.placeNext(c, b)
			} else {
				refused.Insert(c)
			}
		}
		if p.searching.changes == before {
			return
		}
	}
}

// byScore yields the bins that have room for a pod of c, about as the scheduler would rank them.
// Like the scheduler, it compares only a sample of a large cluster's nodes at a time.
func (p *packer) byScore(c *class) iter.Seq[*bin] {
	return func(yield func(*bin) bool) {
		start, most := 0, len(p.bins)
		if len(p.bins) > allCompared && !p.oneByOne {
			start, most = p.random.IntN(len(p.bins)), sampleSize
		}
		var memory [allCompared]scored
		for i := 0; i < len(p.bins); {
			sample := memory[:0]
			for ; i < len(p.bins) && len(sample) < most; i++ {
				if b := p.bins[(start+i)%len(p.bins)]; b.free.holds(c.size) {
					sample = append(sample, scored{bin: b})
				}
			}
			p.score(sample, c)
			slices.SortFunc(sample, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
			for _, next := range sample {
				if !yield(next.bin) {
					return
				}
			}
		}
	}
}

// crowdedFirst orders a rollout's old pods as a ReplicaSet removes those that are ready:
// from the nodes that have most of the workload's pods, and otherwise as it happens.
func (p *packer) crowdedFirst(r *rollout) {
	nodeOf, count := map[types.NamespacedName]string{}, maps.Clone(r.placedOn)
	for _, name := range r.old {
		old, _ := p.cluster.Pod(name)
		nodeOf[name] = old.Node
		count[old.Node]++
	}
	p.random.Shuffle(len(r.old), func(i, j int) { r.old[i], r.old[j] = r.old[j], r.old[i] })
	slices.SortStableFunc(r.old, func(a, b types.NamespacedName) int { return count[nodeOf[b]] - count[nodeOf[a]] })
}
