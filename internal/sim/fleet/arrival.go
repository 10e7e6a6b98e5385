package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

const (
	// AnswerTime is how long a working autoscaler may take to act on a pod.
	AnswerTime = time.Minute
	// registrationTime is how long a NodeClaim is given to join the cluster. At 15 minutes Karpenter replaces it, so that would be too late.
	registrationTime = 10 * time.Minute
)

// Arrival is a node that has been asked for, and is not in use yet.
type Arrival struct {
	// Name is that of its NodeClaim, or else of its node. It is "" if there is neither.
	Name string
	// Kind has no nodes if it is not known what the node will be like. Arrivals that are alike share one.
	Kind fit.NodeKind
	// Node is nil until it has joined the cluster.
	Node *v1.Node
	// Supplier is like "the NodePool default", or "" if that is not known.
	Supplier string

	from supplier
	// trouble is set if it is not expected to come into use.
	trouble *Obstacle
	// isSized is set if Kind has the size of a real machine, and not just the least that the node must have.
	isSized bool
}

// Coming returns the nodes that are on their way.
func (f *Fleet) Coming() []Arrival {
	return slices.DeleteFunc(slices.Clone(f.allArrivals()), func(a Arrival) bool { return a.trouble != nil })
}

// Batch is some arrivals of one kind, from one supplier.
type Batch struct {
	Kind     fit.NodeKind
	Supplier string
	Count    int
}

// IsIn reports whether an arrival belongs in a batch.
func (a Arrival) IsIn(b Batch) bool {
	return a.Supplier == b.Supplier && slices.Equal(a.Kind.Nodes, b.Kind.Nodes)
}

// Batches counts arrivals.
func Batches(arrivals []Arrival) (batches []Batch) {
	for _, a := range arrivals {
		if i := slices.IndexFunc(batches, a.IsIn); i >= 0 {
			batches[i].Count++
		} else {
			batches = append(batches, Batch{a.Kind, a.Supplier, 1})
		}
	}
	return batches
}

func (f *Fleet) allArrivals() []Arrival {
	if f.arrivals != nil {
		return f.arrivals
	}
	nodes := f.world.Cluster().Nodes()
	f.arrivals = append([]Arrival{}, f.claimed(nodes)...)
	f.arrivals = append(f.arrivals, f.booting(nodes)...)
	f.arrivals = append(f.arrivals, f.unregistered()...)
	for i, a := range f.arrivals {
		if a.from != nil {
			f.arrivals[i].Supplier = a.from.String()
		}
	}
	return f.arrivals
}

// claimed returns the nodes of the NodeClaims that are not initialized. nodes is by name.
func (f *Fleet) claimed(nodes []*v1.Node) (arrivals []Arrival) {
	kinds := map[string]fit.NodeKind{}
	for _, p := range f.pools {
		for _, claim := range p.claims {
			if claim.Status.Conditions.Get(custom.Initialized).IsTrue() {
				continue
			}
			a := Arrival{Name: claim.Name, from: p, trouble: p.troubleOf(claim), isSized: len(claim.Status.Allocatable) > 0}
			if i, exists := slices.BinarySearchFunc(nodes, claim.Status.NodeName, func(node *v1.Node, name string) int { return cmp.Compare(node.Name, name) }); exists {
				a.Node = nodes[i]
			}
			// Karpenter counts on all of a node that is not initialized. But once pods run there, only the model knows its room.
			if a.trouble == nil && f.isInUse(claim.Status.NodeName) {
				continue
			}
			template := nodeOf(claim)
			key := fmt.Sprint(template.Labels, template.Spec.String(), template.Status.String())
			if _, isKnown := kinds[key]; !isKnown {
				kinds[key] = f.world.Cluster().KindLike(template).WithDaemons(f.world.DaemonPods()...)
			}
			a.Kind = kinds[key]
			arrivals = append(arrivals, a)
		}
	}
	return arrivals
}

// isInUse is [sim.IsInUse]. A NodeClaim whose node has not registered names none.
func (f *Fleet) isInUse(node string) bool {
	return node != "" && sim.IsInUse(f.world.Cluster(), node)
}

// wouldTake reports whether an arrival that is in trouble is one that Karpenter counts on for a pod.
func (a Arrival) wouldTake(pod *needs.Pod) bool {
	return a.trouble != nil && pod.Fits(a.Kind.NewNode("new node")) && (a.Node == nil || !pod.Fits(a.Node))
}

// nodeOf returns a claim's node as it will be once it is in use. Until it is launched, that is the least that it must be.
func nodeOf(claim *custom.NodeClaim) *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(claim.Status.NodeName, claim.Name), Labels: sureLabels(claim.Spec.Requirements)}}
	maps.Copy(node.Labels, claim.Labels)
	delete(node.Labels, v1.LabelHostname)
	node.Spec.Taints = claim.Spec.Taints
	node.Status.Allocatable = claim.Status.Allocatable
	if len(node.Status.Allocatable) == 0 {
		node.Status.Allocatable = claim.Spec.Resources.Requests
	}
	return node
}

// troubleOf judges a NodeClaim by its own conditions and its own clock. It returns nil for one that is in use, or on its way.
func (p *Pool) troubleOf(claim *custom.NodeClaim) *Obstacle {
	conditions, hasPassed := claim.Status.Conditions, p.fleet.hasPassed
	launched, registered, initialized := conditions.Get(custom.Launched), conditions.Get(custom.Registered), conditions.Get(custom.Initialized)
	name := fmt.Sprintf("the NodeClaim %s of %s", claim.Name, p)
	switch {
	case initialized.IsTrue():
		return nil
	case launchHasFailed(claim):
		return &Obstacle{Trouble: Broken, Text: name + " cannot be launched: " + wordsOf(launched), Remedy: "put right what keeps " + name + " from being launched"}
	case !launched.IsTrue() && hasPassed(AnswerTime, claim.CreationTimestamp.Time):
		return &Obstacle{Trouble: Broken, Text: name + " has not been launched, and Karpenter has not said why", Remedy: "check that Karpenter is running, and read its log"}
	case !registered.IsTrue() && (registered.IsFalse() || hasPassed(registrationTime, claim.CreationTimestamp.Time)):
		return &Obstacle{
			Trouble: Broken, Text: fmt.Sprintf("%s was launched at %s, and its node has not registered: %s", name, units.ClockTime(claim.CreationTimestamp.Time), wordsOf(registered)),
			Remedy: p.RegistrationRemedy(),
		}
	case !registered.IsTrue():
		return p.failureToRegister()
	case hasPassed(nodeset.AgentTime, registered.LastTransitionTime.Time):
		o := &Obstacle{
			Trouble: Stalled, Text: fmt.Sprintf("%s registered at %s, and is not initialized: %s", name, units.ClockTime(registered.LastTransitionTime.Time), wordsOf(initialized)),
			Remedy: "repair the agent that should prepare " + claim.Status.NodeName,
		}
		if initialized.Reason == custom.ResourceNotRegistered {
			o.Trouble, o.Remedy = LacksDevice, "install or repair the device plugin on "+claim.Status.NodeName+", and see that it tolerates that node's taints"
		}
		return o
	default:
		return nil
	}
}

func launchHasFailed(claim *custom.NodeClaim) bool {
	launched := claim.Status.Conditions.Get(custom.Launched)
	return !launched.IsTrue() && launched.Reason != "" && launched.Reason != custom.AwaitingReconciliation
}

// halt returns nil unless some NodeClaim cannot be launched. Karpenter then asks for no other, of any pool.
func (f *Fleet) halt() *Obstacle {
	for _, p := range f.pools {
		if i := slices.IndexFunc(p.claims, launchHasFailed); i >= 0 {
			if o := p.troubleOf(p.claims[i]); o != nil {
				o.Text += ", and until it is, Karpenter launches no other"
				return o
			}
		}
	}
	return nil
}

// booting returns the nodes that have only just joined, and that no NodeClaim speaks for.
func (f *Fleet) booting(nodes []*v1.Node) (arrivals []Arrival) {
	claimed := sets.New[*v1.Node]()
	for _, a := range f.arrivals {
		claimed.Insert(a.Node)
	}
	for _, node := range nodes {
		if claimed.Has(node) || !nodeset.MayBeBooting(node, f.hasPassed) || f.isInUse(node.Name) {
			continue
		}
		a := Arrival{Name: node.Name, Node: node, from: f.supplierFor(node), isSized: true}
		g, _ := a.from.(*group)
		isAwaited := g != nil && g.ScaleUp.Status == autoscaler.InProgress
		if hasFailed := g != nil && g.ScaleUp.Status == autoscaler.Backoff; hasFailed || (!isAwaited && !nodeset.JoinedLater(node, nodes)) {
			continue
		}
		kinds := f.world.NodeKinds()
		a.Kind = kinds[slices.IndexFunc(kinds, func(kind fit.NodeKind) bool { return slices.Contains(kind.Nodes, node) })]
		arrivals = append(arrivals, a)
	}
	return arrivals
}

// unregistered returns the nodes that Cluster Autoscaler waits for, beyond those that are booting.
func (f *Fleet) unregistered() (arrivals []Arrival) {
	if f.hasStopped() {
		return nil
	}
	booting := map[supplier]int{}
	for _, a := range f.arrivals {
		booting[a.from]++
	}
	for _, g := range f.groups {
		count := g.Coming() - booting[g]
		if count <= 0 {
			continue
		}
		a := Arrival{from: g, isSized: true}
		kinds := f.world.NodeKinds()
		if i := slices.IndexFunc(kinds, func(kind fit.NodeKind) bool { return f.supplierFor(kind.Nodes[0]) == g }); i >= 0 {
			a.Kind = kinds[i]
		} else { // Its nodes may be among those whose names tell nothing.
			seen := min(count, booting[nil])
			count, booting[nil] = count-seen, booting[nil]-seen
		}
		arrivals = append(arrivals, slices.Repeat([]Arrival{a}, count)...)
	}
	return arrivals
}
