package fit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// sizeTolerance is the share by which nodes of one kind may differ in a resource.
// Machines of one type report slightly different amounts of memory.
const sizeTolerance = 0.03

// NodeKind is the nodes that agree in allocatable resources, within 3%, in their
// lasting taints, in their DRA devices, and in the labels that do not identify one node. So a pool in three
// zones is three kinds.
type NodeKind struct {
	// Nodes is never empty, and must not be modified. The first is the one that a new
	// node is modelled on: a healthy one if there is any, and of those the smallest.
	Nodes []*v1.Node

	// daemons has one pod of each DaemonSet that is on any of the nodes, and the first node's static pods.
	daemons     []*resident
	csiNode     *storagev1.CSINode
	identifiers nodeset.Identifiers
	// slices and capacities are those that are for the first node alone.
	slices     []*resourcev1.ResourceSlice
	capacities []*storagev1.CSIStorageCapacity
}

// HasDevices reports whether a new node would have ResourceSlices.
func (k NodeKind) HasDevices() bool { return len(k.slices) > 0 }

// Overhead returns what a new node's DaemonSet pods and static pods take of it.
func (k NodeKind) Overhead() v1.ResourceList {
	var total amounts
	for _, r := range k.daemons {
		total.add(r.requests, 1)
	}
	return total.asList()
}

// WithDaemons returns the kind as it would be with some DaemonSets, each given as a pod
// that it owns and that is tied to no node. A new node then has the pod if the pod selects
// and tolerates the node, and in any case not the one that its siblings have from that DaemonSet.
func (k NodeKind) WithDaemons(pods ...*v1.Pod) NodeKind {
	if len(k.Nodes) == 0 {
		return k
	}
	node := k.NewNode("new node")
	k.daemons = slices.Clone(k.daemons)
	for _, pod := range podset.WithoutNil(pods) {
		r := newResident(pod, countResizedPods())
		k.daemons = slices.DeleteFunc(k.daemons, r.isSiblingOf)
		if needs.Of(pod).MayUse(node) {
			k.daemons = append(k.daemons, r)
		}
	}
	return k
}

// KindLike returns a kind whose nodes are like template, which need not be in the model.
// If the cluster has such nodes, a new one has their DaemonSet pods, CSI drivers and devices. If
// not, it has no limit on volumes, and a pod of each DaemonSet that is on every kind of node.
func (c *Cluster) KindLike(template *v1.Node) NodeKind {
	if template == nil {
		return NodeKind{}
	}
	template = nodeset.WithPodLimit(template.DeepCopy())
	metav1.SetMetaDataLabel(&template.ObjectMeta, v1.LabelHostname, template.Name) // Every kubelet sets it.
	like := NodeKind{Nodes: []*v1.Node{template}, identifiers: c.snapshot().index.Identifiers()}
	signature, size := kindSignature(template, like.identifiers), amountsOf(template.Status.Allocatable)
	kinds := slices.DeleteFunc(c.NodeKinds(), func(k NodeKind) bool { return len(k.daemons) == 0 && !nodeset.IsWorthCopying(k.Nodes[0]) })
	for i, kind := range kinds {
		if first := kind.Nodes[0]; kindSignature(first, like.identifiers) == signature && areOneSize(amountsOf(first.Status.Allocatable), size) {
			like.daemons, like.csiNode, like.slices, like.capacities = kind.daemons, kind.csiNode, kind.slices, kind.capacities
			return like
		}
		if i == 0 {
			like.daemons = slices.Clone(kind.daemons)
		}
		like.daemons = slices.DeleteFunc(like.daemons, func(r *resident) bool {
			return r.owner.Value().kind != daemonPodOwner || !slices.ContainsFunc(kind.daemons, r.isSiblingOf)
		})
	}
	return like
}

// NodeKinds divides the nodes into kinds, the most numerous first.
func (c *Cluster) NodeKinds() []NodeKind {
	m := c.snapshot()
	var members [][]*host
	bySignature := map[string][]int{}
	for _, slot := range m.index.ByName() {
		h := m.hosts[slot]
		signature := kindSignature(h.node, m.index.Identifiers()) + devices.Summary(m.inventory.SlicesOn(h.name))
		alike := bySignature[signature]
		if i := slices.IndexFunc(alike, func(kind int) bool { return areOneSize(members[kind][0].allocatable, h.allocatable) }); i >= 0 {
			members[alike[i]] = append(members[alike[i]], h)
			continue
		}
		bySignature[signature] = append(alike, len(members))
		members = append(members, []*host{h})
	}
	kinds := make([]NodeKind, len(members))
	for i, hosts := range members {
		kinds[i] = m.newNodeKind(hosts)
	}
	slices.SortStableFunc(kinds, func(a, b NodeKind) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
	return kinds
}

func kindSignature(node *v1.Node, identifiers nodeset.Identifiers) string {
	var parts []string
	for key, value := range node.Labels {
		if !identifiers.Identifies(node, key) {
			parts = append(parts, key+"\x00"+value)
		}
	}
	for _, taint := range lastingTaints(node) {
		parts = append(parts, "\x00"+taint.ToString())
	}
	slices.Sort(parts)
	return strings.Join(parts, "\n")
}

func lastingTaints(node *v1.Node) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return !taints.IsLasting(t) })
}

func areOneSize(a, b amounts) bool {
	isClose := func(x, y int64) bool { return math.Abs(float64(x-y)) <= sizeTolerance*float64(max(x, y)) }
	return slices.EqualFunc(a.common[:], b.common[:], isClose) && maps.EqualFunc(a.rare, b.rare, isClose)
}

func (m *model) newNodeKind(hosts []*host) NodeKind {
	troubles := func(h *host) int {
		count := devices.CountTaints(m.inventory.SlicesOn(h.name))
		for _, taint := range h.node.Spec.Taints {
			if taints.IsPassing(taint) {
				count += int(taints.MeaningOf(taint))
			}
		}
		return count
	}
	slices.SortStableFunc(hosts, func(a, b *host) int {
		return cmp.Or(cmp.Compare(troubles(a), troubles(b)), slices.Compare(a.allocatable.common[:], b.allocatable.common[:]))
	})
	type daemon struct{ namespace, name string }
	kind := NodeKind{csiNode: hosts[0].csiNode, identifiers: m.index.Identifiers()}
	kind.slices, kind.capacities = m.inventory.SlicesOn(hosts[0].name), m.localCapacities(hosts[0].node, kind.identifiers)
	seen := map[daemon]bool{}
	for i, h := range hosts {
		kind.Nodes = append(kind.Nodes, h.node)
		for _, r := range h.bound {
			owner := r.owner.Value()
			switch key := (daemon{r.name.Namespace, owner.name}); {
			case owner.kind == daemonPodOwner && !seen[key] && !r.terminating:
				seen[key] = true
				kind.daemons = append(kind.daemons, r)
			case owner.kind == staticPodOwner && i == 0:
				kind.daemons = append(kind.daemons, r)
			}
		}
	}
	return kind
}

// AddNode adds a healthy node of a kind, with the DaemonSet pods that its siblings
// have, and their CSI drivers, local storage and devices. It fails if the name is in use.
func (c *Cluster) AddNode(kind NodeKind, name string) error {
	c = c.locked()
	defer c.mu.Unlock()
	m := &c.model
	if len(kind.Nodes) == 0 || name == "" || m.hostNamed(name) != nil {
		return fmt.Errorf("add the node %q: it needs a kind, and a name that is not in use", name)
	}
	m.add(kind.NewNode(name))
	if kind.csiNode != nil {
		csiNode := *kind.csiNode
		csiNode.Name = name
		m.add(&csiNode)
	}
	for _, daemon := range kind.daemons {
		copied := *daemon
		copied.name.Name = daemon.name.Name + "-on-" + name
		m.addResident(&copied, name)
	}
	for _, object := range kind.published(name) {
		m.set(object)
	}
	return nil
}

// RemoveNode takes back a node that [Cluster.AddNode] has added, with the pods that are on it.
func (c *Cluster) RemoveNode(kind NodeKind, name string) {
	for _, o := range c.PodsOn(name) {
		c.Evict(o.NamespacedName)
	}
	meta := metav1.ObjectMeta{Name: name}
	for _, object := range append(kind.published(name), &storagev1.CSINode{ObjectMeta: meta}, &v1.Node{ObjectMeta: meta}) {
		c.Delete(object)
	}
}

// published returns what the drivers of a new node say of its devices and its storage.
func (k NodeKind) published(node string) (objects []runtime.Object) {
	for _, slice := range k.slices {
		objects = append(objects, devices.CopyFor(node, slice))
	}
	for _, c := range k.capacities {
		objects = append(objects, capacityLike(c, node))
	}
	return objects
}

// NewNode returns the node that [Cluster.AddNode] would add: a healthy one, with no passing
// taints. It shares memory with the kind's first node, and must not be modified. It is nil for the zero kind.
func (k NodeKind) NewNode(name string) *v1.Node {
	if len(k.Nodes) == 0 {
		return nil
	}
	like := k.Nodes[0]
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(like.Labels)},
		Spec:       v1.NodeSpec{Taints: lastingTaints(like)},
		Status:     like.Status,
	}
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
	for key := range like.Labels {
		if k.identifiers.Identifies(like, key) {
			node.Labels[key] = name
		}
	}
	return node
}
