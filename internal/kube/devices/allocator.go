package devices

import (
	"errors"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// ErrTooCostly is returned by an [Allocator] that has used up its steps.
var ErrTooCostly = errors.New("too costly to judge")

// Allocator is the part of the scheduler that needs CEL, or the API types of a recent version. It is safe for concurrent use.
type Allocator interface {
	// Allocate returns an allocation for each claim, or none if there is no way. An error other than
	// [ErrTooCostly] is one that the scheduler would meet too.
	Allocate(job Job) ([]resourcev1.AllocationResult, error)
	// Selects evaluates a CEL selector.
	Selects(expression, driver string, device *resourcev1.Device) (bool, error)
	// Steps returns how many of the allocator's steps one evaluation of a selector may be worth.
	Steps(expression string) int
	// TaintRules returns the DeviceTaintRules among objects, by name.
	TaintRules(objects *store.Store) []TaintRule
}

// Job is all that one call of the allocator needs.
type Job struct {
	Node   *v1.Node
	Claims []*resourcev1.ResourceClaim
	// Objects has the DeviceClasses.
	Objects *store.Store
	// Slices are those of the pools that reach the node, and Held is what is allocated of those pools.
	Slices []*resourcev1.ResourceSlice
	Held   []*resourcev1.DeviceRequestAllocationResult
	// Steps is how many choices the allocator may yet try. It counts them down.
	Steps *int
}

// TaintRule is a DeviceTaintRule. A field that is nil selects any device.
type TaintRule struct {
	Name                 string
	Driver, Pool, Device *string
	Taint                resourcev1.DeviceTaint
}

func (r TaintRule) selects(slice *resourcev1.ResourceSlice, device string) bool {
	is := func(wanted *string, actual string) bool { return wanted == nil || *wanted == actual }
	return is(r.Driver, slice.Spec.Driver) && is(r.Pool, slice.Spec.Pool.Name) && is(r.Device, device)
}

// withTaints returns a slice, or a copy of it with the taints that some rules give its devices.
func withTaints(slice *resourcev1.ResourceSlice, rules []TaintRule) *resourcev1.ResourceSlice {
	tainted := slice
	for _, rule := range rules {
		for i := range slice.Spec.Devices {
			if !rule.selects(slice, slice.Spec.Devices[i].Name) {
				continue
			}
			if tainted == slice {
				tainted = slice.DeepCopy()
			}
			tainted.Spec.Devices[i].Taints = append(tainted.Spec.Devices[i].Taints, rule.Taint)
		}
	}
	return tainted
}

// AllocatorAmong returns the one of a model's rules that is an allocator, or nil.
func AllocatorAmong[Rule any](rules []Rule) Allocator {
	for _, rule := range rules {
		if allocator, isOne := any(rule).(Allocator); isOne {
			return allocator
		}
	}
	return nil
}
