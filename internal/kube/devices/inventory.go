// Package devices says whether a node has the DRA devices that a pod asks for, and if not, why.
//
// The choice of devices is left to an [Allocator], which the package dra supplies, so that this
// one needs no CEL and builds with k8s.io v0.34. What is here makes the allocator's work small:
//
//   - An [Inventory] has the slices by node, and the allocated devices by pool.
//   - [ClaimsOf] finds a pod's claims (claims.go), and [Backing] the class behind an extended resource.
//   - A [Check] is one pod's. It gives the allocator one node of each sort (signature.go, columns.go), with
//     only the pools that reach that node, and a budget.
//   - If the allocator finds nothing, counting the node's devices shows why (shortage.go, describe.go).
package devices

import (
	"cmp"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/base/cow"
)

// Inventory indexes ResourceSlices and ResourceClaims. It is copied like a [cow.Table]. The zero value is empty.
type Inventory struct {
	// byNode has under "" the slices that are not of one node.
	byNode cow.Table[string, []*resourcev1.ResourceSlice]
	pools  cow.Table[poolID, pool]
	// byUser has the claims that are reserved for each pod.
	byUser cow.Table[types.NamespacedName, []*resourcev1.ResourceClaim]
}

type poolID struct{ driver, name string }

func poolOf(slice *resourcev1.ResourceSlice) poolID {
	return poolID{slice.Spec.Driver, slice.Spec.Pool.Name}
}

// pool's lists are replaced, and never changed.
type pool struct {
	slices []*resourcev1.ResourceSlice
	held   []holding
	// columns is set if there are slices.
	columns func() *columns
}

// holding is a device, or a share of one, that is allocated to a claim.
type holding struct {
	claim *resourcev1.ResourceClaim
	*resourcev1.DeviceRequestAllocationResult
}

// holderOf returns the claim that a device is allocated to, or nil.
func (p pool) holderOf(device string) *resourcev1.ResourceClaim {
	for _, h := range p.held {
		if h.Device == device {
			return h.claim
		}
	}
	return nil
}

// AddSlice takes in a slice whose namesake, if any, has been removed.
func (x *Inventory) AddSlice(now *cow.Epoch, slice *resourcev1.ResourceSlice) {
	x.editSlices(now, slice, func(list []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice {
		at, _ := slices.BinarySearchFunc(list, slice, func(a, b *resourcev1.ResourceSlice) int {
			return cmp.Or(cmp.Compare(a.Spec.Driver, b.Spec.Driver), cmp.Compare(a.Spec.Pool.Name, b.Spec.Pool.Name), cmp.Compare(a.Name, b.Name))
		})
		return slices.Insert(slices.Clip(list), at, slice)
	})
}

// RemoveSlice takes the very slice that was added.
func (x *Inventory) RemoveSlice(now *cow.Epoch, slice *resourcev1.ResourceSlice) {
	x.editSlices(now, slice, func(list []*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice { return without(list, slice) })
}

func (x *Inventory) editSlices(now *cow.Epoch, slice *resourcev1.ResourceSlice, edit func([]*resourcev1.ResourceSlice) []*resourcev1.ResourceSlice) {
	cow.EditList(now, &x.byNode, ptr.Deref(slice.Spec.NodeName, ""), edit)
	x.editPool(now, poolOf(slice), func(p *pool) {
		edited := edit(p.slices)
		p.slices, p.columns = edited, sync.OnceValue(func() *columns { return columnsOf(edited) })
	})
}

// AddClaim takes in a claim whose namesake, if any, has been removed.
func (x *Inventory) AddClaim(now *cow.Epoch, claim *resourcev1.ResourceClaim) {
	for _, h := range holdingsOf(claim) {
		x.editPool(now, poolID{h.Driver, h.Pool}, func(p *pool) { p.held = append(slices.Clip(p.held), h) })
	}
	for _, user := range UsersOf(claim) {
		cow.EditList(now, &x.byUser, user, func(list []*resourcev1.ResourceClaim) []*resourcev1.ResourceClaim {
			return append(slices.Clip(list), claim)
		})
	}
}

// RemoveClaim takes the very claim that was added.
func (x *Inventory) RemoveClaim(now *cow.Epoch, claim *resourcev1.ResourceClaim) {
	for _, h := range holdingsOf(claim) {
		x.editPool(now, poolID{h.Driver, h.Pool}, func(p *pool) { p.held = without(p.held, h) })
	}
	for _, user := range UsersOf(claim) {
		cow.EditList(now, &x.byUser, user, func(list []*resourcev1.ResourceClaim) []*resourcev1.ResourceClaim { return without(list, claim) })
	}
}

// SlicesOn returns the slices that name a node. The result must not be modified.
func (x *Inventory) SlicesOn(node string) []*resourcev1.ResourceSlice {
	list, _ := x.byNode.Get(node)
	return list
}

// Released returns the claims that are reserved for a pod, as they are once it has gone. One that has no other user loses its devices.
func (x *Inventory) Released(pod types.NamespacedName) (changed []*resourcev1.ResourceClaim) {
	claims, _ := x.byUser.Get(pod)
	for _, claim := range claims {
		claim = new(*claim)
		claim.Status.ReservedFor = slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor), func(user resourcev1.ResourceClaimConsumerReference) bool {
			return isPod(user) && user.Name == pod.Name
		})
		if len(claim.Status.ReservedFor) == 0 {
			claim.Status.Allocation = nil
		}
		changed = append(changed, claim)
	}
	return changed
}

// UsersOf returns the pods that a claim is reserved for.
func UsersOf(claim *resourcev1.ResourceClaim) (pods []types.NamespacedName) {
	for _, user := range claim.Status.ReservedFor {
		if isPod(user) {
			pods = append(pods, types.NamespacedName{Namespace: claim.Namespace, Name: user.Name})
		}
	}
	return pods
}

func isPod(user resourcev1.ResourceClaimConsumerReference) bool {
	return user.APIGroup == "" && user.Resource == string(v1.ResourcePods)
}

// holdingsOf leaves out admin access, which keeps a device from nobody.
func holdingsOf(claim *resourcev1.ResourceClaim) (held []holding) {
	if claim.Status.Allocation == nil {
		return nil
	}
	results := claim.Status.Allocation.Devices.Results
	for i := range results {
		if !ptr.Deref(results[i].AdminAccess, false) {
			held = append(held, holding{claim, &results[i]})
		}
	}
	return held
}

func (x *Inventory) pool(id poolID) pool {
	p, _ := x.pools.Get(id)
	return p
}

func (x *Inventory) editPool(now *cow.Epoch, id poolID, edit func(*pool)) {
	p := x.pool(id)
	edit(&p)
	if len(p.slices)+len(p.held) == 0 {
		x.pools.Delete(now, id)
		return
	}
	x.pools.Set(now, id, p)
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}
