package devices

import (
	"errors"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// These bound the allocator's work, in its own steps, so that an answer does not depend on the machine. A step takes a few microseconds.
const (
	stepsPerNode = 20_000
	stepsPerPod  = 400_000
)

// Check judges the claims of one pod that have yet to be allocated. It is safe for concurrent
// use, and gives the same answer for a node each time. The inventory and the objects must not change meanwhile.
type Check struct {
	allocator Allocator
	inventory *Inventory
	objects   *store.Store
	claims    []Claim
	rules     []TaintRule
	shared    []sharedSlice
	reading   reading
	// stepsPerDevice is for evaluating all selectors on one device.
	stepsPerDevice int

	mu sync.Mutex
	// answers is by the signature of a node. buffer is memory for that.
	answers    map[string]*Answer
	buffer     []byte
	steps      int
	selections map[selection]bool
}

// Answer is that for one node. The zero value means that all claims can be allocated.
type Answer struct {
	// Shortage has no fault unless they cannot.
	Shortage
	// IsTooCostly is set if that is not known.
	IsTooCostly bool
}

// NewCheck takes claims that exist, and whose classes do. One for an extended resource counts only on the nodes that list none of that.
func NewCheck(allocator Allocator, inventory *Inventory, objects *store.Store, claims []Claim) *Check {
	c := &Check{allocator: allocator, inventory: inventory, objects: objects, rules: allocator.TaintRules(objects), steps: stepsPerPod}
	c.answers, c.selections = map[string]*Answer{}, map[selection]bool{}
	for _, claim := range claims {
		claim.ResourceClaim = new(*claim.ResourceClaim)
		claim.Spec = WithDefaults(claim.Spec)
		c.claims = append(c.claims, claim)
		c.reading.addConstraints(claim.Spec.Devices.Constraints)
		for _, r := range slices.Concat(claim.Requests()...) {
			c.reading.addCapacities(r.Capacity)
			for _, expression := range slices.Concat(c.classSelectors(r), Expressions(r.Selectors)) {
				c.reading.addSelector(expression)
				c.stepsPerDevice += allocator.Steps(expression)
			}
		}
	}
	for _, slice := range inventory.SlicesOn("") {
		c.shared = append(c.shared, sharedSlice{slice, nodeaffinity.NewLazyErrorNodeSelector(ptr.To(ptr.Deref(slice.Spec.NodeSelector, v1.NodeSelector{})))})
	}
	return c
}

func (c *Check) classSelectors(r Request) []string {
	class, exists := store.Get[*resourcev1.DeviceClass](c.objects, "", r.DeviceClassName)
	if !exists {
		return nil
	}
	return Expressions(class.Spec.Selectors)
}

// Expressions returns the CEL of some selectors.
func Expressions(selectors []resourcev1.DeviceSelector) (expressions []string) {
	for _, selector := range selectors {
		if selector.CEL != nil {
			expressions = append(expressions, selector.CEL.Expression)
		}
	}
	return expressions
}

// sharedSlice is one that names no single node.
type sharedSlice struct {
	*resourcev1.ResourceSlice
	selector *nodeaffinity.LazyErrorNodeSelector
}

func (s sharedSlice) mayReach(node *v1.Node) bool {
	if s.Spec.NodeSelector == nil {
		return true
	}
	matches, _ := s.selector.Match(node) // An invalid selector matches none.
	return matches
}

// site is what the pod asks of one node, and the slices that reach it.
type site struct {
	node   *v1.Node
	claims []Claim
	slices []*resourcev1.ResourceSlice
}

func (c *Check) siteOf(node *v1.Node) site {
	s := site{node, c.claims, slices.Clip(c.inventory.SlicesOn(node.Name))}
	isListed := func(claim Claim) bool {
		return claim.Resource != "" && !node.Status.Allocatable.Name(claim.Resource, "").IsZero()
	}
	if slices.ContainsFunc(s.claims, isListed) {
		s.claims = slices.DeleteFunc(slices.Clone(s.claims), isListed)
	}
	for _, shared := range c.shared {
		if shared.mayReach(node) {
			s.slices = append(s.slices, shared.ResourceSlice)
		}
	}
	if len(c.rules) > 0 {
		s.slices = slices.Clone(s.slices)
		for i, slice := range s.slices {
			s.slices[i] = withTaints(slice, c.rules)
		}
	}
	return s
}

// On returns the answer for a node. It must not be modified.
func (c *Check) On(node *v1.Node) *Answer {
	s := c.siteOf(node)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buffer = c.appendSignature(c.buffer[:0], s)
	answer, isKnown := c.answers[string(c.buffer)]
	if !isKnown {
		answer = c.judge(s)
		c.answers[string(c.buffer)] = answer
	}
	return answer
}

func (c *Check) judge(s site) *Answer {
	if len(s.claims) == 0 {
		return &Answer{}
	}
	steps := min(stepsPerNode, c.steps)
	defer func(granted int) { c.steps -= granted - steps }(steps)
	evaluation := 0
	for _, slice := range s.slices {
		evaluation += len(slice.Spec.Devices) * c.stepsPerDevice
	}
	if evaluation >= steps {
		return &Answer{IsTooCostly: true}
	}
	steps -= evaluation

	job := c.jobFor(s, &steps)
	allocations, err := c.allocator.Allocate(job)
	switch {
	case allocations != nil:
		return &Answer{}
	case err != nil && !errors.Is(err, ErrTooCostly):
		return &Answer{Shortage: c.failure(s)}
	}
	if shortage := c.count(s); shortage.Fault != "" { // That is certain, even where the allocator has given up.
		return &Answer{Shortage: shortage}
	}
	if err != nil {
		return &Answer{IsTooCostly: true}
	}
	job.Held = nil
	whenIdle, _ := c.allocator.Allocate(job)
	return &Answer{Shortage: c.combination(s, whenIdle != nil)}
}

func (c *Check) jobFor(s site, steps *int) Job {
	job := Job{Node: s.node, Objects: c.objects, Steps: steps}
	for _, claim := range s.claims {
		job.Claims = append(job.Claims, claim.ResourceClaim)
	}
	var pools []poolID
	for _, reaching := range s.slices {
		if slices.Contains(pools, poolOf(reaching)) {
			continue
		}
		pools = append(pools, poolOf(reaching))
		p := c.inventory.pool(poolOf(reaching))
		for _, slice := range p.slices {
			job.Slices = append(job.Slices, withTaints(slice, c.rules))
		}
		for _, h := range p.held {
			job.Held = append(job.Held, h.DeviceRequestAllocationResult)
		}
	}
	return job
}

// Allocate returns copies of the claims with the devices that they would get on a node, or nil if they would get none.
func (c *Check) Allocate(node *v1.Node) (allocated []*resourcev1.ResourceClaim) {
	job := c.jobFor(c.siteOf(node), new(stepsPerNode))
	if len(job.Claims) == 0 || c.stepsPerDevice >= stepsPerNode {
		return nil
	}
	allocations, _ := c.allocator.Allocate(job)
	for i := range allocations {
		claim := new(*job.Claims[i])
		claim.Status.Allocation = &allocations[i]
		allocated = append(allocated, claim)
	}
	return allocated
}
