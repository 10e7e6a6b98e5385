package fit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// capacity is a CSIStorageCapacity, with the nodes that it is for.
type capacity struct {
	*storagev1.CSIStorageCapacity
	nodes labels.Selector
}

// largestVolume is nil if the driver has stated neither figure, in which case no volume fits.
func (c capacity) largestVolume() *resource.Quantity { return cmp.Or(c.MaximumVolumeSize, c.Capacity) }

func (c capacity) isLargerThan(other capacity) bool {
	switch {
	case other.CSIStorageCapacity == nil:
		return true
	case c.largestVolume() == nil || other.largestVolume() == nil:
		return c.largestVolume() != nil
	default:
		return cmp.Or(c.largestVolume().Cmp(*other.largestVolume()), cmp.Compare(other.Name, c.Name)) > 0
	}
}

// capacityIndex files the capacities by a label that a node must have, since a local driver has one for each node.
type capacityIndex struct {
	capacities cow.Table[shelf, []capacity]
	// capacityKeys has, by class, the keys of the shelves that it has had.
	capacityKeys cow.Table[string, []string]
}

// shelfOf prefers a label that speaks of nodes, as the one that the fewest share.
func shelfOf(c *storagev1.CSIStorageCapacity) shelf {
	at := shelf{class: c.StorageClassName}
	for _, key := range slices.Sorted(maps.Keys(cmp.Or(c.NodeTopology, &metav1.LabelSelector{}).MatchLabels)) {
		if at.key == "" || strings.Contains(key, "node") || strings.Contains(key, "host") {
			at.key, at.value = key, c.NodeTopology.MatchLabels[key]
		}
	}
	return at
}

// selectorOfTopology matches no node for nil. It lets labels have any value, since the name of a new node may be no valid one.
func selectorOfTopology(topology *metav1.LabelSelector) (labels.Selector, error) {
	if topology != nil && len(topology.MatchExpressions) == 0 {
		return labels.SelectorFromValidatedSet(topology.MatchLabels), nil
	}
	return metav1.LabelSelectorAsSelector(topology)
}

func (m *model) indexCapacity(c *storagev1.CSIStorageCapacity) {
	nodes, err := selectorOfTopology(c.NodeTopology)
	if err != nil {
		return
	}
	at := shelfOf(c)
	others, _ := m.capacities.Get(at)
	m.capacities.Set(m.now, at, append(slices.Clip(others), capacity{c, nodes}))
	if keys, _ := m.capacityKeys.Get(at.class); !slices.Contains(keys, at.key) {
		m.capacityKeys.Set(m.now, at.class, append(slices.Clip(keys), at.key))
	}
}

func (m *model) unindexCapacity(c *storagev1.CSIStorageCapacity) {
	cow.EditList(m.now, &m.capacities, shelfOf(c), func(all []capacity) []capacity {
		return slices.DeleteFunc(slices.Clone(all), func(other capacity) bool { return other.CSIStorageCapacity == c })
	})
}

// capacityOn returns the one that can make the largest volume of a class for a node. It is zero if none is for that node.
func (m *model) capacityOn(node *v1.Node, class string) (largest capacity) {
	keys, _ := m.capacityKeys.Get(class)
	for _, key := range keys {
		shelved, _ := m.capacities.Get(shelf{class, key, node.Labels[key]})
		for _, c := range shelved {
			if c.nodes.Matches(labels.Set(node.Labels)) && c.isLargerThan(largest) {
				largest = c
			}
		}
	}
	return largest
}

// capacityFor returns the filter for the nodes on which a claim's volume would be provisioned, or nil if its driver reports no capacity.
//
// The scheduler judges each claim by itself. Where only that lets the pod pass, it picks the node and one of
// the volumes cannot be made, so the answer is unknown. together is what all of the pod's claims ask of the class.
func (q *query) capacityFor(u podclaims.Use, together int64) filter {
	size, hasSize := u.Claim.Spec.Resources.Requests[v1.ResourceStorage]
	d, known := q.driver(u.Class.Provisioner)
	switch {
	case hasSize && !known && !q.isComplete(CSIDrivers):
		return func(_ *host, f *findings) { f.skip(notRead(CSIDrivers)) }
	case !hasSize || !d.reportsCapacity:
		return nil
	}
	knowsAll, doubt := q.isComplete(CSIStorageCapacities), "the storage capacity of "+u.Class.Provisioner+": "+notRead(CSIStorageCapacities)
	// A spare volume that was not read might serve in its place.
	knowsVolumes := q.isComplete(PersistentVolumes)
	return func(h *host, f *findings) {
		switch c := q.capacityOn(h.node, u.Class.Name); {
		case c.CSIStorageCapacity != nil && c.largestVolume() != nil && c.largestVolume().Value() >= size.Value():
			if together > size.Value() && c.Capacity != nil && c.Capacity.Value() < together {
				f.skip("whether the class " + u.Class.Name + " can make all of its volumes on one node, which has room for each but not for their sum")
			}
		case !knowsAll:
			f.skip(doubt)
		case !knowsVolumes:
			f.skip(notRead(PersistentVolumes))
		case c.CSIStorageCapacity == nil:
			f.block(lacking, func() Blocker { return q.noCapacityBlocker(u) })
		default:
			free := cmp.Or(c.largestVolume(), &resource.Quantity{})
			missing := distance(float64(taken) * (1 - free.AsApproximateFloat64()/max(1, size.AsApproximateFloat64())))
			f.block(tooSmall+missing, func() Blocker { return smallCapacityBlocker(u, c, size, *free) })
		}
	}
}

func capacitySubject(u podclaims.Use, fault Fault) Subject {
	return Subject{Claim: u.Name, Class: u.Class.Name, Driver: u.Class.Provisioner, Fault: fault}
}

func (q *query) noCapacityBlocker(u podclaims.Use) Blocker {
	b := q.claimBlocker(u, fmt.Sprintf("the driver %s has published no CSIStorageCapacity of the class %s for the node", u.Class.Provisioner, u.Class.Name))
	b.Code, b.Subject = VolumeCapacity, capacitySubject(u, NotPublished)
	return b
}

func smallCapacityBlocker(u podclaims.Use, c capacity, size, free resource.Quantity) Blocker {
	return Blocker{
		Code:    VolumeCapacity,
		Detail:  fmt.Sprintf("the claim %s asks for %s, and the class %s can make a volume of at most %s for the node", u.Name, &size, u.Class.Name, units.Down(v1.ResourceStorage, free)),
		Object:  "CSIStorageCapacity/" + c.Namespace + "/" + c.Name,
		Needs:   &size,
		Free:    &free,
		Subject: capacitySubject(u, TooLarge),
	}
}

// changedBy returns a copy with more bytes free, or fewer. A largest volume that took all of the room goes on doing so.
func (c capacity) changedBy(bytes int64) *storagev1.CSIStorageCapacity {
	changed := new(*c.CSIStorageCapacity)
	if c.Capacity == nil {
		return changed
	}
	changed.Capacity = resource.NewQuantity(max(0, c.Capacity.Value()+bytes), resource.BinarySI)
	if largest := c.MaximumVolumeSize; largest != nil && (largest.Equal(*c.Capacity) || (bytes < 0 && largest.Cmp(*changed.Capacity) > 0)) {
		changed.MaximumVolumeSize = changed.Capacity
	}
	return changed
}

// consume takes a claim's volume out of the capacity that it comes from on a node, as the driver will once it has made that.
func (m *model) consume(u podclaims.Use, node *v1.Node) {
	if c := m.capacityOn(node, u.Class.Name); c.CSIStorageCapacity != nil {
		m.set(c.changedBy(-u.Claim.Spec.Resources.Requests.Storage().Value()))
	}
}

// localCapacities returns those that are for just one node, as they would be if it had no volumes.
func (m *model) localCapacities(node *v1.Node, identifiers nodeset.Identifiers) (local []*storagev1.CSIStorageCapacity) {
	for class := range m.capacityKeys.All() {
		c := m.capacityOn(node, class)
		if c.CSIStorageCapacity == nil || !identifiers.Identifies(node, shelfOf(c.CSIStorageCapacity).key) {
			continue
		}
		used := int64(0)
		for pv := range store.All[*v1.PersistentVolume](&m.objects) {
			if volume.GetPersistentVolumeClass(pv) == class && slices.Contains(shelvesOf(pv), shelfOf(c.CSIStorageCapacity)) {
				used += pv.Spec.Capacity.Storage().Value()
			}
		}
		local = append(local, c.changedBy(used))
	}
	return local
}

// capacityLike returns a local capacity as its driver would publish it for a new node.
func capacityLike(c *storagev1.CSIStorageCapacity, node string) *storagev1.CSIStorageCapacity {
	copied := new(*c)
	copied.Name += "-on-" + node
	copied.NodeTopology = &metav1.LabelSelector{MatchLabels: map[string]string{shelfOf(c).key: node}}
	return copied
}
