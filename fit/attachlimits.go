package fit

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// checkAttachLimits keeps each node within the number of volumes that its CSINode
// allows a driver. With objects unread the count may be low, so an excess is still certain.
func checkAttachLimits(q *query) filter {
	var filters []filter
	drivers, byDriver := q.ownAttachables()
	for _, name := range drivers {
		filters = append(filters, q.limitOf(name, byDriver[name]))
	}
	return allOf(filters)
}

// attachmentKinds are needed to count the volumes that are on a node already.
func attachmentKinds() []Kind {
	return []Kind{PersistentVolumeClaims, PersistentVolumes, StorageClasses, VolumeAttachments}
}

func (q *query) limitOf(driver string, wanted []attachable) filter {
	var unread []string
	for _, kind := range attachmentKinds() {
		if !q.isComplete(kind) {
			unread = append(unread, notRead(kind))
		}
	}
	knowsCSINodes, noCSINodes := q.isComplete(CSINodes), notRead(CSINodes)

	return func(h *host, f *findings) {
		if h.csiNode == nil && !knowsCSINodes {
			f.skip(noCSINodes)
		}
		limit, limited := h.attachLimit(driver)
		if !limited {
			return
		}
		for _, what := range unread {
			f.skip(what)
		}
		holders := q.holdersOn(h)
		if len(wanted)+mostAttached(h, holders) <= limit { // This spares most nodes the look-ups.
			return
		}
		attached, added := q.countAttached(h, holders, driver, wanted)
		if added == 0 || attached+added <= limit { // A rival that shares a volume may never arrive.
			attached, added = q.countAttached(h, h.holders, driver, wanted)
		}
		if added > 0 && attached+added > limit {
			f.block(taken, func() Blocker {
				b := Blocker{
					Code:    VolumeLimit,
					Detail:  fmt.Sprintf("the node would exceed its attach limit of %d for %s", limit, driver),
					Object:  "CSINode/" + h.name,
					Needs:   resource.NewQuantity(int64(added), resource.DecimalSI),
					Subject: Subject{Driver: driver},
				}
				if len(unread) == 0 && q.isComplete(Pods) {
					b.Free = resource.NewQuantity(int64(max(0, limit-attached)), resource.DecimalSI)
				}
				return b
			})
		}
	}
}

func (h *host) attachLimit(driver string) (limit int, limited bool) {
	d := h.csiDriver(driver)
	if d == nil || d.Allocatable == nil || d.Allocatable.Count == nil {
		return 0, false
	}
	return int(*d.Allocatable.Count), true
}

func (m *model) isLimitedSomewhere(driver string) bool {
	return slices.ContainsFunc(m.hosts, func(h *host) bool {
		_, limited := h.attachLimit(driver)
		return limited
	})
}

// mostAttached is an upper bound on the volumes that any driver has on h.
func mostAttached(h *host, holders []*resident) int {
	count := len(h.attachments)
	for _, r := range holders {
		count += len(r.holds.claims) + len(r.holds.disks)
	}
	return count
}

// countAttached returns how many volumes driver has on h, and how many of wanted
// no pod there uses yet. A volume that is attached for no pod counts under both.
func (m *model) countAttached(h *host, holders []*resident, driver string, wanted []attachable) (attached, added int) {
	var onNode []attachable
	for _, r := range holders {
		onNode = m.attachables(onNode, r.name.Namespace, r.holds)
	}
	for _, a := range wanted {
		if !slices.Contains(onNode, a) {
			added++
		}
	}
	for _, attachment := range h.attachments {
		pv, exists := m.volume(ptr.Deref(attachment.Spec.Source.PersistentVolumeName, ""))
		if !exists || pv.Spec.CSI == nil {
			continue
		}
		if a := (attachable{driver: attachment.Spec.Attacher, handle: pv.Spec.CSI.VolumeHandle}); !slices.Contains(onNode, a) {
			onNode = append(onNode, a)
		}
	}
	for _, a := range onNode {
		if a.driver == driver {
			attached++
		}
	}
	return attached, added
}
