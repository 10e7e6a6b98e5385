package explain

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// requester is a part of a pod that has requests: a container, the pod as a whole, or all the containers that have a LimitRange's default.
type requester struct {
	name string
	// containers all have the same request. There are none for the pod as a whole.
	containers []*v1.Container
	requests   v1.ResourceList
	// isOneOfSeveral is whether other containers ask for the resource too.
	isOneOfSeveral bool
	isDefault      bool
}

// describe names one of its requests.
func (a requester) describe(name v1.ResourceName) string {
	if a.isDefault {
		return fmt.Sprintf("the default %s request of %s", name, a.name)
	}
	return fmt.Sprintf("the %s request of %s", name, a.name)
}

func containersOf(spec *v1.PodSpec) (all []requester) {
	add := func(sort string, c *v1.Container) {
		all = append(all, requester{name: sort + c.Name, containers: []*v1.Container{c}, requests: c.Resources.Requests})
	}
	for i := range spec.Containers {
		add("the container ", &spec.Containers[i])
	}
	for i := range spec.InitContainers {
		sort := "the init container "
		if spec.InitContainers[i].RestartPolicy != nil {
			sort = "the sidecar "
		}
		add(sort, &spec.InitContainers[i])
	}
	return all
}

// largestRequester returns the part of spec that does most to set its request for a resource.
func (t *target) largestRequester(spec *v1.PodSpec, name v1.ResourceName) requester {
	if spec.Resources != nil && !new(spec.Resources.Requests[name]).IsZero() {
		return requester{name: "the pod", requests: spec.Resources.Requests}
	}
	var all []requester
	defaulted := -1
	for _, a := range containersOf(spec) {
		switch item, isDefault := t.defaultBehind(a.containers[0], name); {
		case new(a.requests[name]).IsZero():
		case isDefault && defaulted >= 0:
			all[defaulted].containers = append(all[defaulted].containers, a.containers...)
		case isDefault:
			a.name, a.isDefault = "the LimitRange "+item.In.Name, true
			defaulted = len(all)
			all = append(all, a)
		default:
			all = append(all, a)
		}
	}
	if len(all) == 0 { // Only its overhead asks.
		return requester{name: "the pod"}
	}
	total := func(a requester) float64 {
		return float64(len(a.containers)) * new(a.requests[name]).AsApproximateFloat64()
	}
	largest := slices.MaxFunc(all, func(a, b requester) int { return cmp.Compare(total(a), total(b)) })
	largest.isOneOfSeveral = len(all) > 1
	return largest
}

// setIn changes the request in a copy of the spec that a was found in, and the limit too where the two must be equal.
func (a requester) setIn(spec *v1.PodSpec, name v1.ResourceName, amount resource.Quantity) {
	parts := []*v1.ResourceRequirements{spec.Resources}
	if len(a.containers) > 0 {
		parts = nil
	}
	for _, c := range a.containers {
		parts = append(parts, &workload.Container(spec, c.Name).Resources)
	}
	for _, part := range parts {
		part.Requests[name] = amount
		if isListed(part.Limits, name) && isDevice(name) {
			part.Limits[name] = amount
		}
	}
}

func renameResource(from, to v1.ResourceName) func(*v1.PodSpec) {
	return func(spec *v1.PodSpec) {
		for _, c := range workload.Containers(spec) {
			for _, list := range []v1.ResourceList{c.Resources.Requests, c.Resources.Limits} {
				if amount, ok := list[from]; ok {
					delete(list, from)
					list[to] = amount
				}
			}
		}
	}
}
