package pack

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// size has an amount of each resource of a [scale].
type size []float64

// scale fixes which resources a size has, and in what order.
type scale struct {
	names []v1.ResourceName
	// largest has the most that any node has of each.
	largest size
}

// The places that every scale has.
const (
	cpuIndex = iota
	memoryIndex
	podsIndex
)

// newScale takes the resources that some node has. Whether a pod may ask for another is left to the model, and so is
// one that a DeviceClass among objects backs, since a node may have that without listing it.
func newScale(nodes []*v1.Node, objects *store.Store) scale {
	var s scale
	for _, node := range nodes {
		for name := range node.Status.Allocatable {
			if name != v1.ResourceCPU && name != v1.ResourceMemory && name != v1.ResourcePods {
				s.names = append(s.names, name)
			}
		}
	}
	slices.Sort(s.names)
	s.names = append([]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourcePods}, slices.Compact(s.names)...)
	s.names = slices.DeleteFunc(s.names, func(name v1.ResourceName) bool { return devices.Backing(objects, name) != nil })
	s.largest = s.zero()
	for _, node := range nodes {
		for i, amount := range s.of(node.Status.Allocatable) {
			s.largest[i] = max(s.largest[i], amount)
		}
	}
	return s
}

func (s scale) zero() size { return make(size, len(s.names)) }

// of converts to the scheduler's units, which are whole numbers, so that sums are exact.
func (s scale) of(list v1.ResourceList) size {
	amounts := s.zero()
	for i, name := range s.names {
		if quantity := list[name]; i == cpuIndex {
			amounts[i] = float64(quantity.MilliValue())
		} else {
			amounts[i] = float64(quantity.Value())
		}
	}
	return amounts
}

// weight makes one number of a size.
func (s scale) weight(amounts size) (total float64) {
	for i, amount := range amounts {
		total += amount / cmp.Or(s.largest[i], 1)
	}
	return total
}

// add adds other to s, a number of times that may be negative.
func (s size) add(other size, times float64) {
	for i := range s {
		s[i] += times * other[i]
	}
}

func (s size) holds(other size) bool {
	for i, amount := range other {
		if amount > s[i] && amount > 0 {
			return false
		}
	}
	return true
}

// timesHeld returns how often other goes into s, which need not be a whole number.
func (s size) timesHeld(other size) float64 {
	times := math.Inf(1)
	for i, amount := range other {
		if amount > 0 {
			times = min(times, max(0, s[i])/amount)
		}
	}
	return times
}
