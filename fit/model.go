package fit

import (
	"unique"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// model is a cluster's state. A copy that is given a new epoch is independent.
type model struct {
	now      *epoch
	rules    []Rule
	counting resourcehelper.PodResourcesOptions
	complete sets.Set[Kind]

	hostList
	// index divides the hosts' nodes, by slot. The epoch that made it keeps it
	// current. In any other, it becomes nil once a node has changed.
	index     *nodeset.Index
	indexMade *epoch

	// pods are the bound and the nominated ones.
	pods table[types.NamespacedName, *resident]
	// byLabels is by namespace first.
	byLabels       table[string, groups[labels.Set]]
	byAntiAffinity groups[[]term]

	namespaces  table[string, labels.Set]
	claims      table[types.NamespacedName, *v1.PersistentVolumeClaim]
	volumes     table[string, *v1.PersistentVolume]
	classes     table[string, *storagev1.StorageClass]
	drivers     table[string, driver]
	attachments table[string, *storagev1.VolumeAttachment]

	// Each volume is also in one of these: by its own name, or by that of its claim.
	unclaimed table[string, *v1.PersistentVolume]
	claimed   table[types.NamespacedName, []*v1.PersistentVolume]
}

func newModel(rules []Rule) model {
	return model{now: &epoch{}, rules: rules, counting: countResizedPods()}
}

// fork ends the epoch, and returns a copy that is independent of m.
func (m *model) fork() *model {
	m.buildIndex()
	copied := *m
	m.now, copied.now = &epoch{}, &epoch{}
	return &copied
}

// add takes in an object whose namesake, if any, has been removed.
func (m *model) add(object runtime.Object) {
	switch o := object.(type) {
	case *v1.Pod:
		m.addPod(o)
	case *v1.Node:
		slot := m.editHost(m.now, o.Name, func(h *host) { h.node, h.allocatable = o, amountsOf(o.Status.Allocatable) })
		m.reindex(slot, o)
	case *v1.Namespace:
		m.namespaces.set(m.now, o.Name, o.Labels)
	case *v1.PersistentVolumeClaim:
		m.claims.set(m.now, nameOf(o), o)
	case *v1.PersistentVolume:
		m.addVolume(o)
	case *storagev1.StorageClass:
		m.classes.set(m.now, o.Name, o)
	case *storagev1.CSIDriver:
		m.drivers.set(m.now, o.Name, driverOf(o))
	case *storagev1.CSINode:
		m.editHost(m.now, o.Name, func(h *host) { h.csiNode = o })
	case *storagev1.VolumeAttachment:
		m.attachments.set(m.now, o.Name, o)
		m.editHost(m.now, o.Spec.NodeName, func(h *host) { h.attachments = append(h.attachments, o) })
	}
}

func (m *model) remove(object runtime.Object) {
	switch o := object.(type) {
	case *v1.Pod:
		m.removePod(nameOf(o))
	case *v1.Node:
		slot := m.editHost(m.now, o.Name, func(h *host) { h.node = nil })
		m.reindex(slot, nil)
	case *v1.Namespace:
		m.namespaces.delete(m.now, o.Name)
	case *v1.PersistentVolumeClaim:
		m.claims.delete(m.now, nameOf(o))
	case *v1.PersistentVolume:
		m.removeVolume(o.Name)
	case *storagev1.StorageClass:
		m.classes.delete(m.now, o.Name)
	case *storagev1.CSIDriver:
		m.drivers.delete(m.now, o.Name)
	case *storagev1.CSINode:
		m.editHost(m.now, o.Name, func(h *host) { h.csiNode = nil })
	case *storagev1.VolumeAttachment:
		if old, ok := m.attachments.get(o.Name); ok {
			m.attachments.delete(m.now, o.Name)
			m.editHost(m.now, old.Spec.NodeName, func(h *host) { h.attachments = without(h.attachments, old) })
		}
	}
}

func (m *model) addPod(pod *v1.Pod) {
	node, nominated := nodeTakenBy(pod)
	if node == "" {
		return
	}
	r := newResident(pod, m.counting)
	if nominated {
		r.nominated, r.scheduler = true, unique.Make(needs.Scheduler(pod))
	}
	m.addResident(r, node)
}

func (m *model) addResident(r *resident, node string) {
	m.pods.set(m.now, r.name, r)
	r.slot = m.editHost(m.now, node, func(h *host) { h.add(r) })
	neighbours, _ := m.byLabels.get(r.name.Namespace)
	r.labels = neighbours.join(m.now, r.labels, r)
	m.byLabels.set(m.now, r.name.Namespace, neighbours)
	if r.antiAffinity != nil {
		r.antiAffinity = m.byAntiAffinity.join(m.now, r.antiAffinity, r)
	}
}

func (m *model) removePod(name types.NamespacedName) {
	r, ok := m.pods.get(name)
	if !ok {
		return
	}
	m.pods.delete(m.now, name)
	m.editHost(m.now, m.hosts[r.slot].name, func(h *host) { h.remove(r) })
	neighbours, _ := m.byLabels.get(name.Namespace)
	neighbours.leave(m.now, r.labels, r)
	if neighbours.isEmpty() {
		m.byLabels.delete(m.now, name.Namespace)
	} else {
		m.byLabels.set(m.now, name.Namespace, neighbours)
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
	if m.index != nil && m.indexMade == m.now {
		m.index.Set(int(slot), node)
	} else {
		m.index = nil
	}
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
