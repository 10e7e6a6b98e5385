package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// maxCutChoices bounds the amounts that are considered for a deeper cut.
const maxCutChoices = 256

// cut is a request that is lowered.
type cut struct {
	requester
	resource v1.ResourceName
	to       resource.Quantity
	// floor is the least that the request may be.
	floor resource.Quantity
}

// lowerRequest cuts the request of the largest requester until the pod's is within room. It fails if
// that one cut is not enough, or leaves less than a share of the request or than a LimitRange wants.
func lowerRequest(facts *podFacts, t trial, name v1.ResourceName, room resource.Quantity, leastShare float64) (trial, bool) {
	c := cut{requester: facts.target.largestRequester(&t.pod.Spec, name), resource: name}
	from := c.requests[name]
	excess := units.Minus(needs.Requests(t.pod)[name], room)
	if from.IsZero() || excess.Sign() <= 0 {
		return t, false
	}
	c.floor = facts.target.leastRequest(c.requester, name)
	if least := units.Round(name, leastShare*from.AsApproximateFloat64()); least.Cmp(c.floor) > 0 {
		c.floor = least
	}
	// An init container among them adds nothing to the others, so the first guess may be too high.
	for count := len(c.containers); count >= min(1, len(c.containers)); count-- {
		exact := from.AsApproximateFloat64() - excess.AsApproximateFloat64()/float64(max(1, count))
		if c.to = units.Round(name, exact); c.to.Cmp(c.floor) < 0 && exact >= c.floor.AsApproximateFloat64() {
			c.to = c.floor
		}
		if c.to.Sign() <= 0 || c.to.Cmp(c.floor) < 0 {
			break
		}
		lowered := t.editing(func(spec *v1.PodSpec) { c.setIn(spec, name, c.to) })
		if total := needs.Requests(lowered.pod)[name]; total.Cmp(room) <= 0 && coversContainers(&lowered.pod.Spec, name) {
			return lowered.taking(c.step()), true
		}
	}
	return t, false
}

// leastRequest returns the least that the namespace's LimitRanges let a requester ask for.
func (t *target) leastRequest(a requester, name v1.ResourceName) (least resource.Quantity) {
	for _, item := range t.view.world.Server().LimitsIn(t.key.Namespace, v1.LimitTypeContainer) {
		for _, c := range a.containers {
			stated := cmp.Or(workload.Container(cmp.Or(t.template(), &v1.PodSpec{}), c.Name), c).Resources.Limits
			limit, isStated := stated[name]
			if !isStated {
				limit = item.Default[name]
			}
			if bound := item.LeastRequest(name, limit); bound.Cmp(least) > 0 {
				least = units.RoundUp(name, bound)
			}
		}
	}
	return least
}

func (c cut) step() step {
	from := c.requests[c.resource]
	share := c.to.AsApproximateFloat64() / from.AsApproximateFloat64()
	return step{
		action: ChangeRequest,
		cost:   costShrink + cost(float64(costHalving)*-math.Log2(share)),
		text:   fmt.Sprintf("lower %s from %s to %s", c.describe(c.resource), units.Up(c.resource, from), &c.to),
		means:  inPod,
		cut:    &c,
	}
}

// deeperShares returns the amounts that the cut could go on to, as shares of where it is, the largest first.
func (c cut) deeperShares() (shares []float64) {
	start, floor := c.to.AsApproximateFloat64(), c.floor.AsApproximateFloat64()
	for amount := start; amount > floor && len(shares) < maxCutChoices; {
		const justBelow = 0.9999
		amount = max(floor, new(units.Round(c.resource, amount*justBelow)).AsApproximateFloat64())
		if amount > 0 {
			shares = append(shares, amount/start)
		}
	}
	return shares
}

// cutTo returns the proposal with each request that it lowers cut further, to a share of what it is.
func (p proposal) cutTo(share float64) proposal {
	p.steps, p.podEdits = slices.Clone(p.steps), slices.Clone(p.podEdits)
	for i, s := range p.steps {
		if s.cut == nil {
			continue
		}
		deeper := *s.cut
		if deeper.to = units.Round(deeper.resource, share*s.cut.to.AsApproximateFloat64()); deeper.to.Cmp(deeper.floor) < 0 {
			deeper.to = deeper.floor
		}
		if deeper.to.IsZero() {
			continue
		}
		p.steps[i] = deeper.step()
		p.steps[i].cost = s.cost + costCompletion
		for j, change := range p.podEdits {
			if differ(needs.Requests(change.before)[deeper.resource], needs.Requests(change.after)[deeper.resource]) {
				p.podEdits[j].after = change.after.DeepCopy()
				deeper.setIn(&p.podEdits[j].after.Spec, deeper.resource, deeper.to)
			}
		}
		if p.change.Pod != nil {
			p.change.Pod = p.podEdits[0].after
		}
	}
	return p
}

// coversContainers reports whether a request of the whole pod, if there is one, is no less
// than those of its containers. The API server refuses a pod otherwise.
func coversContainers(spec *v1.PodSpec, name v1.ResourceName) bool {
	if spec.Resources == nil {
		return true
	}
	whole, ok := spec.Resources.Requests[name]
	parts := needs.Requests(&v1.Pod{Spec: v1.PodSpec{Containers: spec.Containers, InitContainers: spec.InitContainers}})
	return !ok || whole.Cmp(parts[name]) >= 0
}

// findingsOnCuts tells of each limit that a proposal leaves above a request which it was equal to. A lower limit could get the pod killed.
func (t *target) findingsOnCuts(p proposal) (findings []string) {
	for _, s := range p.steps {
		if s.cut == nil || t.template() == nil || len(s.cut.containers) == 0 || isDevice(s.cut.resource) {
			continue
		}
		stated, name := workload.Container(t.template(), s.cut.containers[0].Name), s.cut.resource
		if stated != nil && stated.Resources.Limits[name].Equal(s.cut.requests[name]) {
			findings = append(findings, fmt.Sprintf("the %s limit of %s stays at %s; lower it too if the pods must be of the QoS class Guaranteed", name, s.cut.name, new(stated.Resources.Limits[name])))
		}
	}
	return findings
}
