package pack

// addNodes places the pods that are left, on as few new nodes as it can.
func (p *packer) addNodes() {
	dependent, plain := splitPlain(p.classes)
	for _, c := range dependent {
		p.placeOrAdd(c)
	}

	p.growth.forgetSlack()
	for _, b := range p.bins[p.existing:] {
		p.fillNew(b, plain)
	}
	for len(plain) > 0 {
		if c := plain[0]; !c.isPlaced() {
			if b := p.addNodeFor(c.waiting[0], len(c.waiting)); b != nil {
				p.placeNext(c, b)
				p.fillNew(b, plain)
				p.growth.forgetSlack()
				continue
			}
			p.growth.giveUp(c)
		}
		plain = plain[1:]
	}
	p.retry(dependent, p.placeOrAdd)
}

func (p *packer) placeOrAdd(c *class) {
	for p.placeEach(c); !c.isPlaced(); p.placeEach(c) {
		b := p.addNodeFor(c.waiting[0], len(c.waiting))
		if b == nil {
			p.growth.giveUp(c)
			p.placeEach(c) // Some bins may have been passed over.
			return
		}
		p.placeNext(c, b)
	}
}

// fillNew does not try a class again on a kind that has refused it. The class gets nodes of its own.
func (p *packer) fillNew(b *bin, classes []*class) {
	p.fill(b, classes, func(c *class) bool { return !b.offer.refused.Has(c) }, func(c *class) { b.offer.refused.Insert(c) })
}

// addNodeFor adds a node that m fits, or returns nil if no kind would do. The node is
// sized for count pods like m, and for the other pods that wait.
func (p *packer) addNodeFor(m *member, count int) *bin {
	for _, o := range p.growth.choicesFor(m.class, count) {
		if !p.growth.allowsMore(o, 1) {
			continue
		}
		b := p.newBin(o)
		if p.fits(m, b) {
			p.addBin(b)
			p.growth.noteAdded(b)
			return b
		}
		p.cluster.RemoveNode(o.kind, b.name)
	}
	return nil
}
