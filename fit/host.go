package fit

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
)

// host is all that refers to one node's name. The node itself may come later or
// be gone, and as in the scheduler, the pods of such a host count for nothing.
type host struct {
	// Every check reads these first fields of every host, so they stay together.
	node      *v1.Node
	slot      int32
	nominated []*resident
	// used is the total of the bound pods, including their number.
	allocatable, used amounts

	made *cow.Epoch
	name string
	// holders are those of the bound pods that have host ports, claims or disks.
	bound, holders []*resident
	csiNode        *storagev1.CSINode
	attachments    []*storagev1.VolumeAttachment
}

func (h *host) add(r *resident) {
	if r.nominated {
		h.nominated = append(h.nominated, r)
		return
	}
	h.used.add(r.requests, 1)
	h.bound = append(h.bound, r)
	if r.holds != nil {
		h.holders = append(h.holders, r)
	}
}

func (h *host) remove(r *resident) {
	if r.nominated {
		h.nominated = without(h.nominated, r)
		return
	}
	h.used.add(r.requests, -1)
	h.bound = without(h.bound, r)
	h.holders = without(h.holders, r)
}

func (h *host) isVacant() bool {
	return h.node == nil && h.csiNode == nil && h.used.common[podsIndex] == 0 && len(h.nominated) == 0 && len(h.attachments) == 0
}

// hostList gives each host a slot, which it keeps while anything refers to it.
type hostList struct {
	slots cow.Table[string, int32]
	// made is the epoch that may change hosts and vacant in place.
	made   *cow.Epoch
	hosts  []*host
	vacant []int32
}

func (l *hostList) hostNamed(name string) *host {
	if slot, ok := l.slots.Get(name); ok {
		return l.hosts[slot]
	}
	return nil
}

// editHost changes a host, which it makes or frees as needed, and returns its slot.
func (l *hostList) editHost(now *cow.Epoch, name string, edit func(*host)) int32 {
	if l.made != now {
		l.made, l.hosts, l.vacant = now, slices.Clone(l.hosts), slices.Clone(l.vacant)
	}
	h := l.hostNamed(name)
	switch {
	case h == nil:
		h = &host{made: now, name: name, slot: l.takeSlot()}
		l.slots.Set(now, name, h.slot)
	case h.made != now:
		h = new(*h)
		h.made = now
		h.bound, h.holders = slices.Clone(h.bound), slices.Clone(h.holders)
		h.nominated, h.attachments = slices.Clone(h.nominated), slices.Clone(h.attachments)
	}
	l.hosts[h.slot] = h
	edit(h)
	if h.isVacant() {
		l.slots.Delete(now, name)
		l.vacant = append(l.vacant, h.slot)
	}
	return h.slot
}

func (l *hostList) takeSlot() int32 {
	if last := len(l.vacant) - 1; last >= 0 {
		slot := l.vacant[last]
		l.vacant = l.vacant[:last]
		return slot
	}
	l.hosts = append(l.hosts, nil)
	return int32(len(l.hosts) - 1)
}
