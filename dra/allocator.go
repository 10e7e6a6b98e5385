package dra

import (
	"context"
	"errors"
	"fmt"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

const (
	compiledSelectors = 256
	// costPerStep is how many units of CEL's cost take as long as one step of the allocator.
	costPerStep = 50
)

// allocator implements [devices.Allocator].
type allocator struct {
	// selectors is made when a pod first asks for a device, so that other processes do not pay for CEL.
	selectors func() *cel.Cache
	// steps has the answers of Steps, since that cache estimates no costs.
	steps *lru.Cache
}

var _ devices.Allocator = &allocator{}

func newAllocator() *allocator {
	return &allocator{
		selectors: sync.OnceValue(func() *cel.Cache { return cel.NewCache(compiledSelectors, celFeatures()) }),
		steps:     lru.New(compiledSelectors),
	}
}

func celFeatures() cel.Features {
	return cel.Features{EnableConsumableCapacity: features().ConsumableCapacity}
}

// features are those that 1.37 has by default. An older API server drops the fields of those that it lacks.
func features() structured.Features {
	return structured.Features{
		AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true,
		DeviceBindingAndStatus: true, ConsumableCapacity: true, FractionalCapacityRange: true,
	}
}

func (a *allocator) Allocate(job devices.Job) ([]resourcev1.AllocationResult, error) {
	ctx := klog.NewContext(countdown{context.Background(), job.Steps}, klog.Logger{})
	scheduler, err := structured.NewAllocator(ctx, features(), stateOf(job.Held), classLister{job.Objects}, job.Slices, a.selectors())
	if err != nil {
		return nil, err
	}
	allocations, err := scheduler.Allocate(ctx, job.Node, job.Claims)
	switch {
	case err != nil && *job.Steps <= 0:
		return nil, devices.ErrTooCostly
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		return nil, nil
	default:
		return allocations, err
	}
}

// countdown is a context that ends once it has been asked a number of times whether it has. The allocator asks at each step.
type countdown struct {
	context.Context
	steps *int
}

func (c countdown) Err() error {
	if *c.steps <= 0 {
		return context.DeadlineExceeded
	}
	*c.steps--
	return nil
}

func stateOf(held []*resourcev1.DeviceRequestAllocationResult) structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, result := range held {
		id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
		if result.ShareID == nil {
			state.AllocatedDevices.Insert(id)
			continue
		}
		state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
		if result.ConsumedCapacity != nil {
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
	return state
}

type classLister struct{ objects *store.Store }

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return store.Sorted[*resourcev1.DeviceClass](l.objects), nil
}

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	class, exists := store.Get[*resourcev1.DeviceClass](l.objects, "", name)
	if !exists {
		return nil, fmt.Errorf("the DeviceClass %s does not exist", name)
	}
	return class, nil
}

func (a *allocator) Selects(expression, driver string, device *resourcev1.Device) (bool, error) {
	compiled := a.selectors().GetOrCompile(expression)
	if compiled.Error != nil {
		return false, compiled.Error
	}
	input := cel.Device{Driver: driver, AllowMultipleAllocations: device.AllowMultipleAllocations, Attributes: device.Attributes, Capacity: device.Capacity}
	matches, _, err := compiled.DeviceMatches(context.Background(), input)
	return matches, err
}

func (a *allocator) Steps(expression string) int {
	if steps, isKnown := a.steps.Get(expression); isKnown {
		return steps.(int)
	}
	steps := 1
	if compiled := cel.GetCompiler(celFeatures()).CompileCELExpression(expression, cel.Options{}); compiled.Error == nil {
		steps += int(min(compiled.MaxCost, resourcev1.CELSelectorExpressionMaxCost) / costPerStep)
	}
	a.steps.Add(expression, steps)
	return steps
}

func (*allocator) TaintRules(objects *store.Store) (rules []devices.TaintRule) {
	for _, rule := range store.Sorted[*resourcev1.DeviceTaintRule](objects) {
		if s := rule.Spec.DeviceSelector; s != nil { // Without one, it selects no device.
			rules = append(rules, devices.TaintRule{Name: rule.Name, Driver: s.Driver, Pool: s.Pool, Device: s.Device, Taint: rule.Spec.Taint})
		}
	}
	return rules
}
