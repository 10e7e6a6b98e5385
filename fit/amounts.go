package fit

import (
	"maps"
	"reflect"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
)

// The places in [amounts.common].
const (
	cpuIndex = iota
	memoryIndex
	storageIndex
	podsIndex
	commonCount
	rareIndex = -1
)

// amounts is a list of resources in the scheduler's units: thousandths of a cpu,
// and whole ones of all else.
type amounts struct {
	common [commonCount]int64
	// rare is replaced and never changed, so copies can share it.
	rare map[v1.ResourceName]int64
}

func indexOf(name v1.ResourceName) int {
	switch name {
	case v1.ResourceCPU:
		return cpuIndex
	case v1.ResourceMemory:
		return memoryIndex
	case v1.ResourceEphemeralStorage:
		return storageIndex
	case v1.ResourcePods:
		return podsIndex
	default:
		return rareIndex
	}
}

func amountsOf(list v1.ResourceList) amounts {
	var a amounts
	for name, quantity := range list {
		if index := indexOf(name); index != rareIndex {
			a.common[index] = inUnits(name, quantity)
			continue
		}
		if a.rare == nil {
			a.rare = map[v1.ResourceName]int64{}
		}
		a.rare[name] = inUnits(name, quantity)
	}
	return a
}

// of returns the amount of a resource, given its [indexOf].
func (a *amounts) of(name v1.ResourceName, index int) int64 {
	if index == rareIndex {
		return a.rare[name]
	}
	return a.common[index]
}

func (a *amounts) equals(other *amounts) bool {
	return a.common == other.common && maps.Equal(a.rare, other.rare)
}

// add adds other to a, or with a sign of -1 takes it away.
func (a *amounts) add(other *amounts, sign int64) {
	for i, amount := range other.common {
		a.common[i] += sign * amount
	}
	if len(other.rare) == 0 {
		return
	}
	rare := make(map[v1.ResourceName]int64, len(a.rare))
	maps.Copy(rare, a.rare)
	for name, amount := range other.rare {
		rare[name] += sign * amount
	}
	a.rare = rare
}

func inUnits(name v1.ResourceName, quantity resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// asList leaves out the resources of which there is none.
func (a *amounts) asList() v1.ResourceList {
	list := v1.ResourceList{}
	put := func(name v1.ResourceName, amount int64) {
		if amount != 0 {
			list[name] = *asQuantity(name, amount)
		}
	}
	for _, name := range []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage, v1.ResourcePods} {
		put(name, a.common[indexOf(name)])
	}
	for name, amount := range a.rare {
		put(name, amount)
	}
	return list
}

// asQuantity undoes inUnits.
func asQuantity(name v1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == v1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case units.IsBytes(name) && amount%1024 == 0:
		return resource.NewQuantity(amount, resource.BinarySI)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
}

// countResizedPods returns the options under which a pod that is being resized
// takes the larger of what it asks for and what it has.
func countResizedPods() resourcehelper.PodResourcesOptions {
	options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
	// This option is newer than v0.34, which a host may pin.
	if field := reflect.ValueOf(&options).Elem().FieldByName("InPlacePodLevelResourcesVerticalScalingEnabled"); field.IsValid() {
		field.SetBool(true)
	}
	return options
}
