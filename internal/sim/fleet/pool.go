package fleet

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/kubectl"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

// nodeCount is the resource by which a pool's limits count its nodes.
const nodeCount v1.ResourceName = "nodes"

// Pool is one of Karpenter's NodePools.
type Pool struct {
	*custom.NodePool
	fleet  *Fleet
	claims []*custom.NodeClaim
	// capacities has what each of its nodes counts for in the limits, by name.
	capacities map[string]v1.ResourceList
	// fault is what keeps it from adding any node, or nil.
	fault func() *Obstacle
	// used is what counts towards its limits.
	used func() v1.ResourceList
}

func (f *Fleet) readPools(pools []*custom.NodePool, claims []*custom.NodeClaim) {
	slices.SortStableFunc(pools, func(a, b *custom.NodePool) int { return cmp.Compare(b.Spec.Weight, a.Spec.Weight) })
	for _, object := range pools {
		p := &Pool{NodePool: object, fleet: f, capacities: map[string]v1.ResourceList{}}
		p.fault = sync.OnceValue(p.findFault)
		p.used = sync.OnceValue(p.countUsed)
		f.pools = append(f.pools, p)
	}
	for _, claim := range claims {
		if p := f.PoolOf(claim); p != nil && claim.DeletionTimestamp == nil {
			p.claims = append(p.claims, claim)
			p.capacities[cmp.Or(claim.Status.NodeName, claim.Name)] = claim.Status.Capacity
		}
	}
}

func (p *Pool) source() string { return autoscaler.Karpenter }

func (p *Pool) String() string { return "the NodePool " + p.Name }

// IsStartupTaint reports whether the pool puts a taint on its nodes until some agent has prepared them.
func (p *Pool) IsStartupTaint(taint v1.Taint) bool {
	return p != nil && slices.ContainsFunc(p.Spec.Template.Spec.StartupTaints, func(own v1.Taint) bool { return own.MatchTaint(&taint) })
}

// LastRegistration returns when a node of the pool last joined the cluster, of those that it still has.
func (p *Pool) LastRegistration() time.Time { return p.latest(custom.Registered) }

// LastActivity returns when the pool last became ready, or got a NodeClaim.
func (p *Pool) LastActivity() time.Time {
	times := []time.Time{p.CreationTimestamp.Time, p.Status.Conditions.Get(custom.Ready).LastTransitionTime.Time}
	for _, claim := range p.claims {
		times = append(times, claim.CreationTimestamp.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// latest returns when a condition last became true of one of its NodeClaims.
func (p *Pool) latest(condition string) (at time.Time) {
	for _, claim := range p.claims {
		if c := claim.Status.Conditions.Get(condition); c.IsTrue() && c.LastTransitionTime.After(at) {
			at = c.LastTransitionTime.Time
		}
	}
	return at
}

func (p *Pool) findFault() *Obstacle {
	conditions, className := p.Status.Conditions, p.className()
	switch {
	case p.DeletionTimestamp != nil:
		return &Obstacle{Trouble: Unsuited, Text: p.String() + " is being deleted", Remedy: "create a NodePool in place of " + p.Name}
	case p.Spec.Replicas != nil:
		return &Obstacle{
			Trouble: Unsuited, Text: fmt.Sprintf("%s is static: it keeps %s, whatever pods wait", p, units.Count(int(*p.Spec.Replicas), "node")),
			Remedy: "raise the replicas of " + p.String(),
		}
	case conditions.Get(custom.NodeClassReady).IsFalse():
		return &Obstacle{
			Trouble: Broken, Text: fmt.Sprintf("%s is not Ready, because its %s is not: %s", p, className, wordsOf(conditions.Get(custom.NodeClassReady))),
			Remedy: "repair or create the " + className,
		}
	case conditions.Get(custom.ValidationSucceeded).IsFalse():
		return &Obstacle{Trouble: Broken, Text: fmt.Sprintf("%s is not valid: %s", p, wordsOf(conditions.Get(custom.ValidationSucceeded))), Remedy: "correct " + p.String()}
	case !conditions.Get(custom.Ready).IsTrue() && p.fleet.hasPassed(AnswerTime, p.CreationTimestamp.Time):
		return &Obstacle{
			Trouble: Broken, Text: p.String() + " is not Ready, and Karpenter has not said why",
			Remedy: "check that Karpenter is running, and that it is the one for the " + className,
		}
	}
	for _, claim := range p.claims { // The next node is taken to fare as the last has.
		if o := p.troubleOf(claim); o != nil && !p.fleet.isInUse(claim.Status.NodeName) && !p.latest(custom.Initialized).After(claim.CreationTimestamp.Time) {
			return o
		}
	}
	return cmp.Or(p.failureToRegister(), p.failureToLaunch(), p.fleet.halt())
}

// launchFailureLife is how long a launch that found no capacity is taken to hold. Karpenter tries again within 3 minutes.
const launchFailureLife = 5 * time.Minute

// failureToLaunch returns nil unless the pool's last launch has failed. Karpenter deletes such a NodeClaim at once, and leaves only an Event.
func (p *Pool) failureToLaunch() *Obstacle {
	var failure *v1.Event
	since := p.latest(custom.Launched)
	for _, e := range p.fleet.launchFailures() {
		if at := autoscaler.LastSeen(e); p.HasClaimNamed(e.InvolvedObject.Name) && at.After(since) {
			failure, since = e, at
		}
	}
	if failure == nil || p.fleet.hasPassed(launchFailureLife, since) {
		return nil
	}
	o := &Obstacle{Trouble: Broken, Text: fmt.Sprintf("%s could not launch its last node: %s", p, units.Quote(failure.Message))}
	if o.Remedy = fmt.Sprintf("allow %s more instance types, zones or capacity types", p); failure.Reason == autoscaler.NodeClassNotReady {
		o.Remedy = "repair the " + p.className()
	}
	return o
}

// HasClaimNamed reports whether a name is one that the pool gives its NodeClaims: its own, with a suffix.
func (p *Pool) HasClaimNamed(name string) bool {
	return name[:max(0, strings.LastIndex(name, "-"))] == p.Name
}

// failureToRegister returns nil unless Karpenter says that the pool's nodes do not join, and none has since.
func (p *Pool) failureToRegister() *Obstacle {
	health := p.Status.Conditions.Get(custom.NodeRegistrationHealthy)
	if !health.IsFalse() || p.LastRegistration().After(health.LastTransitionTime.Time) {
		return nil
	}
	return &Obstacle{Trouble: Broken, Text: fmt.Sprintf("the nodes of %s do not register: %s", p, wordsOf(health)), Remedy: p.RegistrationRemedy()}
}

func (p *Pool) className() string {
	class := p.Spec.Template.Spec.NodeClassRef
	return cmp.Or(class.Kind, "NodeClass") + " " + class.Name
}

// RegistrationRemedy is for a pool whose nodes do not join the cluster.
func (p *Pool) RegistrationRemedy() string {
	return fmt.Sprintf("see in the cloud why the machines of %s do not join, starting with the image, role and network of the %s", p, p.className())
}

func wordsOf(c custom.Condition) string { return units.Quote(cmp.Or(c.Message, c.Reason)) }

func (p *Pool) obstacle(additions []sim.Addition) *Obstacle {
	if o := p.fault(); o != nil {
		return o
	}
	for _, added := range additions {
		if node := added.Kind.Nodes[0]; !p.makes(node) {
			return &Obstacle{Trouble: Unsuited, Text: fmt.Sprintf("%s no longer makes nodes like %s", p, node.Name), Remedy: fmt.Sprintf("let %s make nodes like %s again", p, node.Name)}
		}
	}
	return p.exceededBy(p.chargeOf(additions), true)
}

// chargeOf returns what some nodes count for in the limits.
func (p *Pool) chargeOf(additions []sim.Addition) v1.ResourceList {
	charge := v1.ResourceList{}
	for _, added := range additions {
		node := added.Kind.Nodes[0]
		for name := range p.Spec.Limits {
			each := wholeCores(name, node.Status.Allocatable[name])
			if capacity := p.capacities[node.Name][name]; capacity.Cmp(each) > 0 {
				each = capacity
			}
			if name == nodeCount {
				each = *resource.NewQuantity(1, resource.DecimalSI)
			}
			charge[name] = units.Plus(charge[name], times(each, added.Count))
		}
	}
	return charge
}

// leastChargeFor returns the least that nodes for so many pods like this one can count for in the limits.
func (p *Pool) leastChargeFor(pod *v1.Pod, count int) v1.ResourceList {
	overhead := fit.NodeKind{Nodes: []*v1.Node{p.Sample()}}.WithDaemons(p.fleet.world.DaemonPods()...).Overhead()
	charge, requests := v1.ResourceList{}, needs.Requests(pod)
	for name := range p.Spec.Limits {
		charge[name] = wholeCores(name, units.Plus(times(requests[name], count), overhead[name]))
	}
	charge[nodeCount] = *resource.NewQuantity(1, resource.DecimalSI)
	return charge
}

func wholeCores(name v1.ResourceName, amount resource.Quantity) resource.Quantity {
	if name == v1.ResourceCPU {
		return *resource.NewQuantity(amount.Value(), resource.DecimalSI)
	}
	return amount
}

func times(amount resource.Quantity, count int) resource.Quantity {
	product := amount.DeepCopy()
	product.Mul(int64(count))
	return product
}

func sum(a, b v1.ResourceList) v1.ResourceList {
	total := v1.ResourceList{}
	for _, list := range []v1.ResourceList{a, b} {
		for name, amount := range list {
			total[name] = units.Plus(total[name], amount)
		}
	}
	return total
}

// countUsed returns what counts towards the limits. The pool's status is up to 5 s behind its NodeClaims.
func (p *Pool) countUsed() v1.ResourceList {
	used := v1.ResourceList{}
	for name := range p.Spec.Limits {
		for _, capacity := range p.capacities {
			used[name] = units.Plus(used[name], capacity[name])
		}
		if name == nodeCount {
			used[name] = *resource.NewQuantity(int64(len(p.claims)), resource.DecimalSI)
		}
		if stated := p.Status.Resources[name]; stated.Cmp(used[name]) >= 0 {
			used[name] = stated
		}
	}
	return used
}

// exceededBy returns nil if the limits leave room for a charge. isExact is set if that is for nodes of known sizes.
func (p *Pool) exceededBy(charge v1.ResourceList, isExact bool) *Obstacle {
	var uses, raises []string
	raised := v1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(p.Spec.Limits)) {
		limit, used := p.Spec.Limits[name], p.used()[name]
		if total := units.Plus(used, charge[name]); total.Cmp(limit) > 0 {
			raised[name] = units.RoundUp(name, total)
			use := fmt.Sprintf("%s of its limit of %s %s", units.Up(name, used), units.Up(name, limit), name)
			if isExact && used.Cmp(limit) < 0 {
				use += fmt.Sprintf(" (it would need %s more)", units.Up(name, charge[name]))
			}
			uses = append(uses, use)
			raises = append(raises, fmt.Sprintf("%s from %s to %s", name, units.Up(name, limit), new(raised[name])))
		}
	}
	if len(raised) == 0 {
		return nil
	}
	remedy := fmt.Sprintf("raise the limits of %s: %s", p, units.List(raises))
	if !isExact {
		remedy += ", or further if its instance types are larger than the pods need"
	}
	limits, _ := json.Marshal(raised) // It does not fail for this type.
	return &Obstacle{
		Trouble: Full, Text: fmt.Sprintf("%s has used %s", p, units.List(uses)), Remedy: remedy,
		Command: kubectl.Command("", "patch", "nodepool."+custom.KarpenterGroup+"/"+p.Name, "--type=merge", "--patch", `{"spec":{"limits":`+string(limits)+"}}"),
	}
}
