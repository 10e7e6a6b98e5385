package explain

import (
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// requester is a part of a pod that has requests: a container, or the pod as a whole.
type requester struct {
	name      string
	resources *v1.ResourceRequirements
	// isOneOfSeveral is whether other containers ask for the resource too.
	isOneOfSeveral bool
}

func containersOf(spec *v1.PodSpec) []requester {
	var all []requester
	for i := range spec.Containers {
		all = append(all, requester{name: "the container " + spec.Containers[i].Name, resources: &spec.Containers[i].Resources})
	}
	for i := range spec.InitContainers {
		sort := "the init container "
		if spec.InitContainers[i].RestartPolicy != nil {
			sort = "the sidecar "
		}
		all = append(all, requester{name: sort + spec.InitContainers[i].Name, resources: &spec.InitContainers[i].Resources})
	}
	return all
}

// largestRequester returns the part of spec that does most to set its request for a resource.
func largestRequester(spec *v1.PodSpec, name v1.ResourceName) requester {
	asks := func(a requester) bool { return a.resources != nil && !new(a.resources.Requests[name]).IsZero() }
	if whole := (requester{name: "the pod", resources: spec.Resources}); asks(whole) {
		return whole
	}
	containers := slices.DeleteFunc(containersOf(spec), func(a requester) bool { return !asks(a) })
	if len(containers) == 0 { // Only its overhead asks.
		return requester{name: "the pod", resources: &v1.ResourceRequirements{Requests: v1.ResourceList{}}}
	}
	largest := slices.MaxFunc(containers, func(a, b requester) int { return new(a.resources.Requests[name]).Cmp(b.resources.Requests[name]) })
	largest.isOneOfSeveral = len(containers) > 1
	return largest
}

// set changes a request, and the limit too where the two must be equal.
func (a requester) set(name v1.ResourceName, amount resource.Quantity) {
	a.resources.Requests[name] = amount
	if _, limited := a.resources.Limits[name]; limited && isDevice(name) {
		a.resources.Limits[name] = amount
	}
}

func renameResource(from, to v1.ResourceName) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		for _, c := range containersOf(spec) {
			for _, list := range []v1.ResourceList{c.resources.Requests, c.resources.Limits} {
				if amount, ok := list[from]; ok {
					delete(list, from)
					list[to] = amount
				}
			}
		}
	}
}

// lowerRequest cuts the request of the largest requester until the pod's is within room.
// It fails if that one cut is not enough, or leaves less than a share of the request.
func lowerRequest(t trial, name v1.ResourceName, room resource.Quantity, leastShare float64) (trial, bool) {
	a := largestRequester(&t.pod.Spec, name)
	before := a.resources.Requests[name]
	exact := units.Minus(before, units.Minus(needs.Requests(t.pod)[name], room))
	share := exact.AsApproximateFloat64() / before.AsApproximateFloat64()
	if exact.Sign() <= 0 || share < leastShare || share >= 1 {
		return t, false
	}
	unit := units.For(name, before, exact)
	after, err := resource.ParseQuantity(unit.Down(exact))
	if err != nil || after.IsZero() {
		return t, false
	}
	t = t.editing(func(spec *v1.PodSpec) { largestRequester(spec, name).set(name, after) })
	if total := needs.Requests(t.pod)[name]; total.Cmp(room) > 0 || !coversContainers(&t.pod.Spec, name) {
		return t, false
	}
	text := fmt.Sprintf("lower the %s request of %s from %s to %s", name, a.name, unit.Up(before), unit.Down(after))
	return t.with(ChangeRequest, costShrink+cost(float64(costHalving)*-math.Log2(share)), text), true
}

// coversContainers reports whether a request of the whole pod, if there is one, is no less
// than those of its containers. The API server refuses a pod otherwise.
func coversContainers(spec *v1.PodSpec, name v1.ResourceName) bool {
	if spec.Resources == nil {
		return true
	}
	whole, ok := spec.Resources.Requests[name]
	parts := needs.Requests(&v1.Pod{Spec: v1.PodSpec{Containers: spec.Containers, InitContainers: spec.InitContainers}})
	return !ok || whole.Cmp(parts[name]) >= 0
}
