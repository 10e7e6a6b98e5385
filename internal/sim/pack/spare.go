package pack

import (
	"cmp"
	"math"
	"slices"
)

const (
	// mostNodes bounds the nodes of a pool, spare ones included, as a multiple of
	// those that its pods would fill if they could be cut up.
	mostNodes = 1.15
	// strandedShare is the share of a pool's pods that may be left over in a rehearsal.
	strandedShare = 0.01
	// rehearsedNodes bounds the work. Of a larger pool, an even sample is rehearsed.
	rehearsedNodes = 100
)

// SpareNodes returns how many more nodes of each of [Request.Kinds] the scheduler needs than the packing does.
// It sends each pod to the emptiest node, so small pods take the room that large ones need.
// atRisk is how many pods it may strand even so.
func (packing *Packing) SpareNodes() (spare map[int]int, atRisk int) {
	p := packing.packer
	if p.growth == nil {
		return nil, 0
	}
	podsOn := map[*bin][]*member{}
	for _, placed := range p.placed {
		if placed.bin.offer != nil {
			podsOn[placed.bin] = append(podsOn[placed.bin], placed.member)
		}
	}
	spare = map[int]int{}
	for _, bins := range p.pools(podsOn) {
		stride := (len(bins) + rehearsedNodes - 1) / rehearsedNodes
		var nodes []*offer
		var queue []*member
		for i := 0; i < len(bins); i += stride {
			nodes, queue = append(nodes, bins[i].offer), append(queue, podsOn[bins[i]]...)
		}
		slices.SortFunc(queue, func(a, b *member) int { return cmp.Or(a.class.level.compare(b.class.level), a.turn-b.turn) })
		allowed := int(mostNodes*p.leastNodes(bins)) - len(bins)
		added, stranded := p.growth.rehearse(nodes, queue, allowed/stride)
		for _, o := range added {
			if p.growth.allowsMore(o, stride) {
				spare[o.position] += stride
				p.growth.counts[o.position] += stride
			} else { // Each would have saved at least one pod.
				stranded++
			}
		}
		atRisk += stranded * stride
	}
	return spare, atRisk
}

// pools divides the new nodes so that no pod on one part could use a node of another.
func (p *packer) pools(podsOn map[*bin][]*member) [][]*bin {
	offers := p.growth.offers
	poolOf := map[*offer]int{}
	for i, o := range offers {
		poolOf[o] = i
	}
	for _, b := range p.bins[p.existing:] {
		for _, m := range podsOn[b] {
			for _, o := range p.growth.suitable[m.class] {
				if from, to := poolOf[o], poolOf[b.offer]; from != to {
					for _, other := range offers {
						if poolOf[other] == from {
							poolOf[other] = to
						}
					}
				}
			}
		}
	}
	pools := make([][]*bin, len(offers))
	for _, b := range p.bins[p.existing:] {
		pools[poolOf[b.offer]] = append(pools[poolOf[b.offer]], b)
	}
	return slices.DeleteFunc(pools, func(bins []*bin) bool { return len(bins) == 0 })
}

// leastNodes returns how many of the bins their pods would fill, in the resource that is scarcest.
func (p *packer) leastNodes(bins []*bin) float64 {
	filled := p.scale.zero()
	for _, b := range bins {
		for i, capacity := range b.capacity {
			if capacity > 0 {
				filled[i] += 1 - b.free[i]/capacity
			}
		}
	}
	const roundingError = 1e-6
	return math.Ceil(slices.Max(filled) - roundingError)
}

// rehearsal holds the pods that find no room on some new nodes, in each of two orders of trying them.
// Retries change the scheduler's order, so the worst one, smallest first, is allowed for too.
type rehearsal struct {
	asQueued, smallestFirst []*member
}

func (r rehearsal) meanStranded() float64 {
	return float64(len(r.asQueued)+len(r.smallestFirst)) / 2
}

func (r rehearsal) mostStranded() int {
	return max(len(r.asQueued), len(r.smallestFirst))
}

// firstStranded may be called only if a pod is stranded.
func (r rehearsal) firstStranded() *member {
	if len(r.asQueued) > 0 {
		return r.asQueued[0]
	}
	return r.smallestFirst[0]
}

// rehearse returns up to allowed spare nodes that, beside nodes, leave few of the queue's
// pods stranded. atRisk is how many may be stranded even so.
func (g *growth) rehearse(nodes []*offer, queue []*member, allowed int) (added []*offer, atRisk int) {
	smallestFirst := slices.SortedStableFunc(slices.Values(queue), func(a, b *member) int {
		return cmp.Or(a.class.level.compare(b.class.level), cmp.Compare(a.class.weight, b.class.weight))
	})
	try := func() rehearsal {
		all := slices.Concat(nodes, added)
		return rehearsal{asQueued: g.strandedOn(all, queue), smallestFirst: g.strandedOn(all, smallestFirst)}
	}
	latest := try()
	best, useful := latest, 0
	for len(added) < allowed && latest.meanStranded() > strandedShare*float64(len(queue)) {
		suitable := g.suitable[latest.firstStranded().class]
		i := slices.IndexFunc(nodes, func(o *offer) bool { return slices.Contains(suitable, o) })
		if i < 0 {
			break
		}
		added = append(added, nodes[i])
		latest = try()
		if latest.meanStranded() < best.meanStranded() {
			best, useful = latest, len(added)
		}
	}
	return added[:useful], best.mostStranded()
}

// strandedOn sends each pod to the node that would have the most cpu and memory left. It
// returns those that find no room. Only sizes, selectors and taints count here.
func (g *growth) strandedOn(nodes []*offer, queue []*member) (stranded []*member) {
	free := make([]size, len(nodes))
	for i, o := range nodes {
		free[i] = slices.Clone(o.capacity)
	}
	for _, m := range queue {
		c, best, mostLeft := m.class, -1, -1.0
		for i, o := range nodes {
			left := shareLeft(free[i], o.capacity, c.size)
			if left > mostLeft && free[i].holds(c.size) && c.reach.has(o.node) {
				best, mostLeft = i, left
			}
		}
		if best < 0 {
			stranded = append(stranded, m)
		} else {
			free[best].add(c.size, -1)
		}
	}
	return stranded
}
