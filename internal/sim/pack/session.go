package pack

import (
	"iter"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/fit"
)

// Observer hears of the changes that a packer makes to the pods of its model.
type Observer interface {
	Came(fit.Occupant)
	Went(fit.Occupant)
}

// Session is a packing under way. Its caller stands in for the controllers: it removes
// pods and adds their replacements, and then lets the scheduler act with [Session.Settle].
type Session struct {
	packer   *packer
	request  Request
	rollouts []*rollout
	twins    map[*v1.Pod]*twins
}

// Begin takes in a request, on a clone of its model. It places only the pods for which the scheduler is making room.
func (r *Room) Begin(request Request) *Session {
	s := &Session{packer: newPacker(r, request), request: request, twins: map[*v1.Pod]*twins{}}
	s.packer.load(request.Cluster, request.Pods)
	for _, from := range request.Rollouts {
		s.rollouts = append(s.rollouts, s.packer.newRollout(from))
	}
	return s
}

// Cluster returns the session's own model. The caller may change its objects, but neither its pods nor its nodes.
func (s *Session) Cluster() *fit.Cluster { return s.packer.cluster }

// Settle places what it can on the nodes that there are, and takes the rollouts as far as they go.
func (s *Session) Settle() {
	s.packer.fillRoom()
	s.packer.roll(s.rollouts)
}

// Grow adds nodes of [Request.Kinds] for the pods that are left, and returns them. They then count as nodes that exist.
func (s *Session) Grow() []NewNode {
	p := s.packer
	s.grow()
	added := p.added()
	p.growth, p.existing, p.replace = nil, len(p.bins), s.request.Replace
	return added
}

func (s *Session) grow() {
	p := s.packer
	p.replace = nil // Whoever could preempt has done so before any node comes.
	if len(s.request.Kinds) > 0 && p.isShort(s.rollouts) {
		p.growth = newGrowth(p.scale, s.request.Kinds, s.request.Limits, p.helpedByNodes(s.request.GrowsFor))
		p.roll(s.rollouts)
		p.addNodes()
	}
}

// Close is like [Request.Closed].
func (s *Session) Close(node *v1.Node) { s.packer.setNode(node, true) }

// Open replaces a node that was closed, which then takes pods again.
func (s *Session) Open(node *v1.Node) { s.packer.setNode(node, false) }

// Add has a pod wait for a node.
func (s *Session) Add(pod *v1.Pod) {
	m := s.packer.join(pod)
	m.class.waiting = append(m.class.waiting, m)
}

// AddLike is like [Session.Add] for one of many pods that are like a prototype, and that have no claims of their own.
// No pod of the model may have the prototype's name.
func (s *Session) AddLike(prototype *v1.Pod) {
	p := s.packer
	m := &member{pod: prototype, name: nameOf(prototype), turn: p.joined, twins: s.twins[prototype]}
	p.joined++
	m.name.Name += "-" + strconv.Itoa(m.turn)
	if m.twins == nil {
		m.twins = &twins{class: p.classOf(m)}
		s.twins[prototype] = m.twins
	}
	m.class, p.members[m.name] = m.twins.class, m
	m.class.waiting = append(m.class.waiting, m)
}

// Evict takes a pod off its node. A new pod may then have its name.
func (s *Session) Evict(name types.NamespacedName) {
	s.packer.evict(name)
	s.forget(name)
}

// Terminate is like [Session.Evict] for a pod that never ends: see [fit.Cluster.Terminate].
func (s *Session) Terminate(o fit.Occupant) {
	s.packer.cluster.Terminate(o.NamespacedName)
	s.packer.searching.noteChanged()
	if observer := s.packer.observer; observer != nil {
		observer.Went(o)
	}
	s.forget(o.NamespacedName)
}

// forget keeps the rest of the session from waiting for a pod that has gone.
func (s *Session) forget(name types.NamespacedName) {
	delete(s.packer.members, name)
	for _, r := range s.rollouts {
		if i := slices.Index(r.old, name); i >= 0 {
			r.old = slices.Delete(r.old, i, i+1)
			r.surplus--
		}
	}
}

// Waiting yields the pods that have no place, each with the victim of preemption that it replaces, or nil.
// Of a rollout it yields all that are still to come.
func (s *Session) Waiting() iter.Seq2[*v1.Pod, *Victim] {
	return func(yield func(*v1.Pod, *Victim) bool) {
		var waiting []*member
		for _, c := range s.packer.classes {
			waiting = append(waiting, c.waiting...)
		}
		for _, r := range s.rollouts {
			waiting = append(waiting, r.waiting...)
		}
		for _, m := range waiting {
			if !yield(m.pod, m.replaces) {
				return
			}
		}
	}
}

// OnArrivals yields the pods that have been placed on the nodes of [Request.Arrivals], each with its node's position there.
func (s *Session) OnArrivals() iter.Seq2[*v1.Pod, int] {
	return func(yield func(*v1.Pod, int) bool) {
		for _, placed := range s.packer.placed {
			if arrival := s.packer.arrivalOf(placed.bin); arrival >= 0 && !yield(placed.pod, arrival) {
				return
			}
		}
	}
}

// Victims returns the pods that have been preempted so far.
func (s *Session) Victims() []*Victim { return s.packer.victims }
