package fit

import (
	"errors"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// ErrNoSuchNode is wrapped by [Cluster.Place] for a node that the model lacks.
var ErrNoSuchNode = errors.New("no such node")

// Options configure a [Cluster]. The zero value is valid.
type Options struct {
	// Rules are applied after the built-in ones. The package recent has those of
	// kube-scheduler's that need newer API types than this package may use, and dra
	// has the one for devices.
	Rules []Rule
	// KeepSpecs has the model keep what it takes to make each running pod again, for [Occupant.Pod].
	// The package scenario needs that. The pods of a workload share the memory.
	KeepSpecs bool
}

// Cluster is a model of what the scheduler knows. It is safe for concurrent use.
// A nil Cluster knows nothing, and stays so. A nil object or rule is ignored.
type Cluster struct {
	mu    sync.Mutex
	model model
}

// New returns a model that knows nothing: see [Cluster.MarkComplete].
func New(options Options) *Cluster {
	return &Cluster{model: newModel(options)}
}

// Set adds an object, or replaces its namesake. It takes the [Kinds], and for [Objects]
// the other kinds that docs/dumps.md lists. It ignores the rest. Of a pod it keeps only what
// the rules need, and only while the pod takes up room: while it is bound or nominated,
// and has not finished.
//
// The model shares memory with the object, which must not be modified afterwards.
func (c *Cluster) Set(object runtime.Object) {
	if entry, _ := catalog.Of(object); entry == nil {
		return
	}
	c = c.locked()
	defer c.mu.Unlock()
	c.model.set(object)
}

// Delete removes the object that has the same kind, namespace and name, if any.
func (c *Cluster) Delete(object runtime.Object) {
	if entry, _ := catalog.Of(object); entry == nil {
		return
	}
	c = c.locked()
	defer c.mu.Unlock()
	c.model.remove(object)
}

// Evict is like [Cluster.Delete] for a pod, but also frees the devices that only it used, as the controllers
// then would. It is for trying something out: informers report those changes by themselves.
func (c *Cluster) Evict(pod types.NamespacedName) {
	c = c.locked()
	defer c.mu.Unlock()
	c.model.removePod(pod)
	for _, claim := range c.model.inventory.Released(pod) {
		c.model.set(claim)
	}
}

// Terminate makes a pod one that has been deleted and never ends, as on a node that has failed. It keeps all
// that it holds, but no longer counts in a spread. Like [Cluster.Evict], it is for trying something out.
func (c *Cluster) Terminate(pod types.NamespacedName) {
	c = c.locked()
	defer c.mu.Unlock()
	if r, takesRoom := c.model.pods.Get(pod); takesRoom {
		ending, node := *r, c.model.hosts[r.slot].name
		ending.terminating = true
		c.model.removePod(pod)
		c.model.addResident(&ending, node)
	}
}

// MarkComplete says that the model has been given every object of these kinds,
// from all namespaces. Until then it does not take an absent object to be missing,
// and an answer that depends on the kind is [Unknown].
func (c *Cluster) MarkComplete(kinds ...Kind) { c.MarkCompleteIn(metav1.NamespaceAll, kinds...) }

// MarkCompleteIn is like [Cluster.MarkComplete] for the objects of one namespace. That
// can show a pod to be [Blocked]. To say that one [Fits] takes the pods of all namespaces.
func (c *Cluster) MarkCompleteIn(namespace string, kinds ...Kind) {
	c = c.locked()
	defer c.mu.Unlock()
	for _, kind := range kinds {
		c.model.objects.MarkWhole(catalog.Kind(kind), namespace)
	}
}

// IsComplete reports whether a kind has been marked as complete.
func (c *Cluster) IsComplete(kind Kind) bool {
	c = c.locked()
	defer c.mu.Unlock()
	return c.model.isComplete(kind)
}

// Clone returns a model that changes independently of c. It takes constant time:
// the two share all that neither has changed since.
func (c *Cluster) Clone() *Cluster { return &Cluster{model: *c.snapshot()} }

// Nodes returns the nodes by name. They must not be modified.
func (c *Cluster) Nodes() []*v1.Node {
	m := c.snapshot()
	var nodes []*v1.Node
	for _, slot := range m.index.ByName() {
		nodes = append(nodes, m.hosts[slot].node)
	}
	return nodes
}

// Check judges pod against every node. The pod should be as the API server stores
// it, with defaults and admission applied. If the model has the pod already, the
// room that it takes is counted as free.
func (c *Cluster) Check(pod *v1.Pod) *Result {
	if pod != nil {
		return newResult(newQuery(c.snapshot(), pod, false))
	}
	q := newQuery(c.snapshot(), &v1.Pod{}, false)
	q.filters = nil
	q.everywhere.skip("everything, as no pod was given")
	return newResult(q)
}

// FirstFit returns the position of the first of nodes that pod [Fits], or -1. It is for
// placing many pods in turn: unlike [Cluster.Check], it does not make the next change
// copy anything. It holds the model's lock, so a [Rule] must not call the Cluster.
func (c *Cluster) FirstFit(pod *v1.Pod, nodes []string) int {
	if pod == nil {
		return -1
	}
	c = c.locked()
	defer c.mu.Unlock()
	m := &c.model
	m.buildIndex()
	if _, takesRoom := m.pods.Get(nameOf(pod)); takesRoom { // The query removes it.
		m = m.fork()
	}
	return newQuery(m, pod, true).firstFit(nodes)
}

// Place puts pod on a node as the scheduler would, whether or not it fits, and takes it to start. Its
// claims that bind late take the volumes that they would get there, and keep them
// if the pod is deleted. Its ResourceClaims are allocated if they can be, until [Cluster.Evict].
//
// Pods are told apart by name, so each needs one of its own, and a later
// [Cluster.Set] of the pod replaces the placement. So make placements on a
// [Cluster.Clone] of a model that informers keep current.
func (c *Cluster) Place(pod *v1.Pod, node string) error {
	if pod == nil || pod.Name == "" {
		return fmt.Errorf("place a pod on %q: it has no name", node)
	}
	c = c.locked()
	defer c.mu.Unlock()
	h := c.model.hostNamed(node)
	if h == nil || h.node == nil {
		return fmt.Errorf("place %s/%s on %q: %w", pod.Namespace, pod.Name, node, ErrNoSuchNode)
	}
	bound := *pod
	bound.Spec.NodeName = node
	if bound.Status.Phase == v1.PodPending {
		bound.Status.Phase = v1.PodRunning
	}
	c.model.bindLate(pod, h.node)
	c.model.allocate(pod, h.node)
	c.model.set(&bound)
	return nil
}

// PlaceLike is like [Cluster.Place] for one more pod that differs only in its name from one which the model has, at a
// fraction of the cost. It binds no claim and allocates no device. It returns false if the model lacks that pod or the node.
func (c *Cluster) PlaceLike(sibling types.NamespacedName, name, node string) bool {
	c = c.locked()
	defer c.mu.Unlock()
	r, takesRoom := c.model.pods.Get(sibling)
	if h := c.model.hostNamed(node); !takesRoom || h == nil || h.node == nil {
		return false
	}
	copied := *r
	copied.name.Name, copied.nominated, copied.terminating = name, false, false
	c.model.removePod(copied.name)
	c.model.addResident(&copied, node)
	return true
}

// locked returns c with its lock held. For nil it returns a model that knows nothing, and that nobody else has.
func (c *Cluster) locked() *Cluster {
	if c == nil {
		c = New(Options{})
	}
	c.mu.Lock()
	return c
}

// snapshot returns a model that is the caller's own, to read or to change.
func (c *Cluster) snapshot() *model {
	c = c.locked()
	defer c.mu.Unlock()
	return c.model.fork()
}
