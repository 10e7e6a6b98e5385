package fit

import (
	"slices"
	"unique"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
)

// model is a cluster's state. A copy that is given a new epoch is independent.
type model struct {
	now   *cow.Epoch
	rules []Rule
	// allocator is the one of rules that the package dra has made, if any is.
	allocator  devices.Allocator
	counting   resourcehelper.PodResourcesOptions
	keepsSpecs bool
	// objects has all kinds but nodes and pods, and says of every kind whether it is complete.
	// The fields below hold the nodes and pods, and index some of the other objects.
	objects store.Store

	hostList
	// index divides the hosts' nodes, by slot. It is nil until it is first needed.
	// Only the epoch that made it changes it in place.
	index     *nodeset.Index
	indexMade *cow.Epoch

	// pods are the bound and the nominated ones.
	pods cow.Table[types.NamespacedName, *resident]
	// byLabels is by namespace first.
	byLabels       cow.Table[string, groups[labels.Set]]
	byAntiAffinity groups[[]term]
	// priorities has the number of pods that take up room, by their priority.
	priorities cow.Table[int32, int]

	volumeIndex
	capacityIndex
	inventory devices.Inventory
	// budgets is by namespace.
	budgets cow.Table[string, []budget]

	// tallies are those of the latest calls of FirstFit. They are kept current until the epoch ends.
	tallies []*tally
}

func newModel(options Options) model {
	rules := slices.DeleteFunc(slices.Clone(options.Rules), func(rule Rule) bool { return rule == nil })
	m := model{volumeIndex: volumeIndex{supplies: &supplyMemo{}}, now: &cow.Epoch{}, rules: rules, counting: countResizedPods(), keepsSpecs: options.KeepSpecs}
	m.allocator = devices.AllocatorAmong(rules)
	return m
}

// fork ends the epoch, and returns a copy that is independent of m.
func (m *model) fork() *model {
	m.buildIndex()
	m.tallies = nil
	copied := *m
	copied.objects = m.objects.Clone()
	m.now, copied.now = &cow.Epoch{}, &cow.Epoch{}
	return &copied
}

func (m *model) set(object runtime.Object) {
	m.remove(object)
	m.add(object)
}

// add takes in an object whose namesake, if any, has been removed. A kind needs
// a case here only if a rule looks its objects up by something else than their name.
func (m *model) add(object runtime.Object) {
	switch o := object.(type) {
	case *v1.Pod:
		m.addPod(o)
		return
	case *v1.Node:
		slot := m.editHost(m.now, o.Name, func(h *host) { h.node, h.allocatable = o, amountsOf(o.Status.Allocatable) })
		m.reindex(slot, o)
		m.tallyNode(m.hosts[slot], 1)
		return
	case *v1.Namespace: // A term may select by its labels.
		m.tallies = nil
	case *v1.PersistentVolume:
		m.indexVolume(o)
	case *storagev1.CSIStorageCapacity:
		m.indexCapacity(o)
	case *resourcev1.ResourceSlice:
		m.inventory.AddSlice(m.now, o)
	case *resourcev1.ResourceClaim:
		m.inventory.AddClaim(m.now, o)
	case *policyv1.PodDisruptionBudget:
		m.indexBudget(o)
	case *storagev1.CSINode:
		m.editHost(m.now, o.Name, func(h *host) { h.csiNode = o })
	case *storagev1.VolumeAttachment:
		m.editHost(m.now, o.Spec.NodeName, func(h *host) { h.attachments = append(h.attachments, o) })
	}
	m.objects.Set(object)
}

func (m *model) remove(object runtime.Object) {
	switch o := object.(type) {
	case *v1.Pod:
		m.removePod(nameOf(o))
		return
	case *v1.Node:
		if h := m.hostNamed(o.Name); h != nil && h.node != nil {
			m.tallyNode(h, -1)
		}
		slot := m.editHost(m.now, o.Name, func(h *host) { h.node = nil })
		m.reindex(slot, nil)
		return
	}
	switch old := m.objects.Delete(object).(type) {
	case *v1.Namespace:
		m.tallies = nil
	case *v1.PersistentVolume:
		m.unindexVolume(old)
	case *storagev1.CSIStorageCapacity:
		m.unindexCapacity(old)
	case *resourcev1.ResourceSlice:
		m.inventory.RemoveSlice(m.now, old)
	case *resourcev1.ResourceClaim:
		m.inventory.RemoveClaim(m.now, old)
	case *policyv1.PodDisruptionBudget:
		m.unindexBudget(old)
	case *storagev1.CSINode:
		m.editHost(m.now, old.Name, func(h *host) { h.csiNode = nil })
	case *storagev1.VolumeAttachment:
		m.editHost(m.now, old.Spec.NodeName, func(h *host) { h.attachments = without(h.attachments, old) })
	}
}

func (m *model) isComplete(kind Kind) bool {
	return m.objects.IsWhole(catalog.Kind(kind), metav1.NamespaceAll)
}

func (m *model) addPod(pod *v1.Pod) {
	node, nominated := nodeTakenBy(pod)
	if node == "" {
		return
	}
	r := newResident(pod, m.counting)
	if m.keepsSpecs {
		r.spec = trim.SpecOf(pod)
	}
	if nominated {
		r.nominated, r.scheduler = true, unique.Make(needs.Scheduler(pod))
	}
	neighbours, _ := m.byLabels.Get(r.name.Namespace)
	if siblings, _ := neighbours.Get(r.labels.key); len(siblings.members) > 0 && siblings.members[0].requests.equals(r.requests) {
		r.requests = siblings.members[0].requests
	}
	m.addResident(r, node)
}

func (m *model) addResident(r *resident, node string) {
	m.pods.Set(m.now, r.name, r)
	r.slot = m.editHost(m.now, node, func(h *host) { h.add(r) })
	neighbours, _ := m.byLabels.Get(r.name.Namespace)
	r.labels = neighbours.join(m.now, r.labels, r)
	m.byLabels.Set(m.now, r.name.Namespace, neighbours)
	if r.antiAffinity != nil {
		r.antiAffinity = m.byAntiAffinity.join(m.now, r.antiAffinity, r)
	}
	m.countPriority(r.priority, 1)
	m.tallyPod(r, 1)
}

func (m *model) removePod(name types.NamespacedName) {
	r, ok := m.pods.Get(name)
	if !ok {
		return
	}
	m.tallyPod(r, -1)
	m.countPriority(r.priority, -1)
	m.pods.Delete(m.now, name)
	m.editHost(m.now, m.hosts[r.slot].name, func(h *host) { h.remove(r) })
	neighbours, _ := m.byLabels.Get(name.Namespace)
	neighbours.leave(m.now, r.labels, r)
	if neighbours.IsEmpty() {
		m.byLabels.Delete(m.now, name.Namespace)
	} else {
		m.byLabels.Set(m.now, name.Namespace, neighbours)
	}
	if r.antiAffinity != nil {
		m.byAntiAffinity.leave(m.now, r.antiAffinity, r)
	}
}

// buildIndex makes the index current. Later hosts are beyond its end, but have no node.
func (m *model) buildIndex() {
	if m.index != nil {
		return
	}
	nodes := make([]*v1.Node, len(m.hosts))
	for slot, h := range m.hosts {
		nodes[slot] = h.node
	}
	m.index, m.indexMade = nodeset.NewIndex(nodes), m.now
}

func (m *model) reindex(slot int32, node *v1.Node) {
	if m.index == nil {
		return
	}
	if m.indexMade != m.now {
		m.index, m.indexMade = m.index.Clone(), m.now
	}
	m.index.Set(int(slot), node)
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
