package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// proposal is a fix that has not been ranked yet. Its methods return a new one.
type proposal struct {
	steps []step
	// podEdits are what its steps do to a pod, in order.
	podEdits []podEdit
	change   Change
	// origin is the node that it was tried on, or whose like it adds.
	origin *v1.Node
	// like is set if a step adds a node of a kind that the cluster has.
	like string
	// isTried is set if the model, with the steps taken, places a pod. Only then can it be simulated.
	isTried bool
}

// podEdit is a pod before and after some steps.
type podEdit struct{ before, after *v1.Pod }

func newProposal(steps ...step) proposal { return proposal{steps: steps} }

func (p proposal) with(steps ...step) proposal {
	p.steps = slices.Concat(p.steps, steps)
	return p
}

// without drops the steps that match.
func (p proposal) without(matches func(step) bool) proposal {
	p.steps = slices.DeleteFunc(slices.Clone(p.steps), matches)
	return p
}

// then adds a proposal for a pod that p leaves stuck.
func (p proposal) then(next proposal) proposal {
	p = p.with(next.steps...)
	p.podEdits = slices.Concat(p.podEdits, next.podEdits)
	p.change.Set = slices.Concat(p.change.Set, next.change.Set)
	p.change.Delete = slices.Concat(p.change.Delete, next.change.Delete)
	return p
}

func (p proposal) cost() (total cost) {
	for i, s := range p.steps {
		if !slices.ContainsFunc(p.steps[:i], func(earlier step) bool { return earlier.text == s.text }) {
			total += s.cost
		}
	}
	return total
}

func (p proposal) actions() (actions []Action) {
	for _, s := range p.steps {
		if !slices.Contains(actions, s.action) {
			actions = append(actions, s.action)
		}
	}
	return actions
}

func (p proposal) has(action Action) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.action == action })
}

func (p proposal) addsNode() bool { return p.has(AddNode) }

func (p proposal) onlyAddsNode() bool { return p.isOnly(AddNode) }

func (p proposal) isOnly(action Action) bool { return slices.Equal(p.actions(), []Action{action}) }

func (p proposal) cutsRequest() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.cut != nil })
}
