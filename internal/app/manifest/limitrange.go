package manifest

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// applyLimitRanges gives the containers their defaults, and checks their bounds and the pod's.
func (a admission) applyLimitRanges(pod *v1.Pod) error {
	items := map[v1.LimitType][]v1.LimitRangeItem{}
	for _, r := range store.Sorted[*v1.LimitRange](a.objects) {
		for _, item := range r.Spec.Limits {
			if r.Namespace == pod.Namespace {
				items[item.Type] = append(items[item.Type], item)
			}
		}
	}
	for _, c := range containersOf(&pod.Spec) {
		_, hasCPU := c.Resources.Requests[v1.ResourceCPU]
		if _, hasMemory := c.Resources.Requests[v1.ResourceMemory]; (!hasCPU || !hasMemory) && !a.objects.IsWhole(catalog.LimitRanges, pod.Namespace) {
			return fmt.Errorf("%w: the defaults of LimitRanges (not read)", ErrUnknown)
		}
		for _, item := range items[v1.LimitTypeContainer] {
			// A stored LimitRange has had its own defaults filled in like this. One in a manifest has not.
			fillIn(&c.Resources.Limits, item.Default, item.Max)
			fillIn(&c.Resources.Requests, item.DefaultRequest, item.Default, item.Max, item.Min)
		}
		if err := checkBounds("the container "+c.Name, c.Resources, items[v1.LimitTypeContainer]); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Limits)) {
			if request, limit := c.Resources.Requests[name], c.Resources.Limits[name]; request.Cmp(limit) > 0 {
				return fmt.Errorf("the container %s asks for %s %s, over its limit of %s", c.Name, &request, name, &limit)
			}
		}
	}
	whole := v1.ResourceRequirements{Requests: needs.Requests(pod), Limits: resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})}
	return checkBounds("the pod", whole, items[v1.LimitTypePod])
}

func checkBounds(subject string, resources v1.ResourceRequirements, items []v1.LimitRangeItem) error {
	for _, item := range items {
		for _, name := range slices.Sorted(maps.Keys(item.Min)) {
			if request, least := resources.Requests[name], item.Min[name]; request.Cmp(least) < 0 {
				return fmt.Errorf("%s asks for %s %s, and a LimitRange wants at least %s", subject, &request, name, &least)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(item.Max)) {
			limit, isLimited := resources.Limits[name]
			if request, most := resources.Requests[name], item.Max[name]; !isLimited || limit.Cmp(most) > 0 || request.Cmp(most) > 0 {
				return fmt.Errorf("a LimitRange wants %s to have a %s limit of at most %s", subject, name, &most)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(item.MaxLimitRequestRatio)) {
			request, limit, ratio := resources.Requests[name], resources.Limits[name], item.MaxLimitRequestRatio[name]
			if request.IsZero() || limit.IsZero() || float64(limit.MilliValue())/float64(request.MilliValue()) > float64(ratio.MilliValue())/1000 {
				return fmt.Errorf("a LimitRange wants %s to have a %s limit of at most %s times its request", subject, name, &ratio)
			}
		}
	}
	return nil
}
