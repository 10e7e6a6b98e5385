package fit

import (
	"cmp"
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
)

// Occupant is what a model keeps of a pod that is bound to a node or nominated for one.
type Occupant struct {
	types.NamespacedName
	Node string
	// OwnerKind and OwnerName are those of the pod's controller, if it has one.
	OwnerKind, OwnerName string
	// Labels must not be modified.
	Labels                 map[string]string
	Priority               int32
	Nominated, Terminating bool
	// Pending is set while that is its phase, and Unready until its condition Ready is true.
	Pending, Unready bool

	spec          trim.Spec
	requests      *amounts
	deadline, uid uint32
}

// Deadline returns the deletionTimestamp of a pod that is terminating, by which it should be gone. For any other it is zero.
func (o Occupant) Deadline() time.Time {
	if !o.Terminating {
		return time.Time{}
	}
	return time.Unix(int64(o.deadline), 0)
}

// HasUID compares a checksum, which is all that a model keeps of a UID. So it is for telling apart a few pods, such as those of a node.
func (o Occupant) HasUID(uid types.UID) bool { return uid != "" && o.uid == checksumOf(uid) }

// Requests returns the room that the pod takes, including 1 of the resource "pods".
func (o Occupant) Requests() v1.ResourceList { return cmp.Or(o.requests, &amounts{}).asList() }

// Pod returns the pod with its name, its labels, its controller, and as much of its spec as bears on admission and scheduling,
// but with no node. The caller may change all but the labels. It is nil unless the model has [Options.KeepSpecs].
func (o Occupant) Pod() *v1.Pod {
	pod := o.spec.Pod()
	if pod == nil {
		return nil
	}
	pod.Namespace, pod.Name, pod.Labels = o.Namespace, o.Name, o.Labels
	if o.OwnerKind != "" {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: o.OwnerKind, Name: o.OwnerName, Controller: new(true)}}
	}
	return pod
}

// IsPerNode reports whether the pod belongs to its node, as a DaemonSet's pod or a static one does.
func (o Occupant) IsPerNode() bool {
	return o.OwnerKind == daemonPodOwner || o.OwnerKind == staticPodOwner
}

func (m *model) occupant(r *resident) Occupant {
	owner := r.owner.Value()
	return Occupant{
		NamespacedName: r.name, Node: m.hosts[r.slot].name, OwnerKind: owner.kind, OwnerName: owner.name, Labels: r.labels.value,
		Priority: r.priority, Nominated: r.nominated, Terminating: r.terminating, Pending: r.pending, Unready: r.unready,
		spec: r.spec, requests: r.requests, deadline: r.deadline, uid: r.uid,
	}
}

// Pod returns the occupant with a name, or false if no such pod takes up room.
func (c *Cluster) Pod(name types.NamespacedName) (Occupant, bool) {
	c = c.locked()
	defer c.mu.Unlock()
	r, ok := c.model.pods.Get(name)
	if !ok {
		return Occupant{}, false
	}
	return c.model.occupant(r), true
}

// PodsOn returns a node's occupants, by namespace and name.
func (c *Cluster) PodsOn(node string) []Occupant {
	c = c.locked()
	defer c.mu.Unlock()
	var occupants []Occupant
	if h := c.model.hostNamed(node); h != nil {
		occupants = slices.Grow(occupants, len(h.bound)+len(h.nominated))
		for _, r := range slices.Concat(h.bound, h.nominated) {
			occupants = append(occupants, c.model.occupant(r))
		}
	}
	slices.SortFunc(occupants, func(a, b Occupant) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return occupants
}

// PodsIn yields the occupants of a namespace, or of all for "", in no fixed order.
func (c *Cluster) PodsIn(namespace string) iter.Seq[Occupant] {
	m := c.snapshot()
	return func(yield func(Occupant) bool) {
		for name, neighbours := range m.byLabels.All() {
			if namespace != "" && name != namespace {
				continue
			}
			for _, g := range neighbours.All() {
				for _, r := range g.members {
					if !yield(m.occupant(r)) {
						return
					}
				}
			}
		}
	}
}

// Free returns what the bound pods leave of a node's allocatable resources. No
// amount is negative. It is nil if the model lacks the node.
func (c *Cluster) Free(node string) v1.ResourceList {
	c = c.locked()
	defer c.mu.Unlock()
	h := c.model.hostNamed(node)
	if h == nil || h.node == nil {
		return nil
	}
	free := v1.ResourceList{}
	for name := range h.node.Status.Allocatable {
		index := indexOf(name)
		free[name] = *asQuantity(name, max(0, h.allocatable.of(name, index)-h.used.of(name, index)))
	}
	return free
}
