package pack

import "slices"

// fill puts plain pods on b until it takes no more. classes has the hardest first.
// refused hears of each class that has room on b, and that the model does not let in.
func (p *packer) fill(b *bin, classes []*class, mayTry func(*class) bool, refused func(*class)) {
	var candidates []*class
	for _, c := range classes {
		if !c.isPlaced() && b.free.holds(c.size) && mayTry(c) && (b.isChanged || c.reach.has(b.node)) {
			candidates = append(candidates, c)
		}
	}
	for len(candidates) > 0 {
		i := bestFor(b, candidates)
		if c := candidates[i]; p.fits(c.waiting[0], b) {
			p.placeNext(c, b)
			b = p.bins[b.position]
		} else {
			refused(c)
			candidates = slices.Delete(candidates, i, i+1)
		}
		candidates = slices.DeleteFunc(candidates, func(c *class) bool { return c.isPlaced() || !b.free.holds(c.size) })
	}
}

// bestFor picks, among the classes with the least choice of nodes, the one that asks
// for the most of what b has most of. So pods that need cpu are paired with pods that
// need memory, and neither is left over.
func bestFor(b *bin, candidates []*class) (best int) {
	worth := make(size, len(b.free))
	for i, capacity := range b.capacity {
		if capacity > 0 {
			worth[i] = b.free[i] / (capacity * capacity)
		}
	}
	most := 0.0
	for i, c := range candidates {
		if c.reach.freedom > candidates[0].reach.freedom {
			break
		}
		score := 0.0
		for resource, amount := range c.size {
			score += amount * worth[resource]
		}
		if score > most {
			best, most = i, score
		}
	}
	return best
}
