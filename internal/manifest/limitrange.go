package manifest

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// applyLimitRanges gives the containers their defaults, and checks their bounds.
func (a admission) applyLimitRanges(pod *v1.Pod) error {
	ranges := slices.DeleteFunc(slices.Clone(a.existing.limitRanges), func(old *v1.LimitRange) bool {
		return slices.ContainsFunc(a.added.limitRanges, func(r *v1.LimitRange) bool { return areNamesakes(r, old) })
	})
	var items []v1.LimitRangeItem
	for _, r := range append(ranges, a.added.limitRanges...) {
		for _, item := range r.Spec.Limits {
			if r.Namespace == pod.Namespace && item.Type == v1.LimitTypeContainer {
				items = append(items, item)
			}
		}
	}
	for _, c := range containersOf(&pod.Spec) {
		for _, item := range items {
			// A stored LimitRange has had its own defaults filled in like this. One in a manifest has not.
			fillIn(&c.Resources.Limits, item.Default, item.Max)
			fillIn(&c.Resources.Requests, item.DefaultRequest, item.Default, item.Max, item.Min)
		}
		if err := checkBounds(c, items); err != nil {
			return err
		}
	}
	return nil
}

func checkBounds(c *v1.Container, items []v1.LimitRangeItem) error {
	for _, name := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
		request := c.Resources.Requests[name]
		limit, isLimited := c.Resources.Limits[name]
		if isLimited && request.Cmp(limit) > 0 {
			return fmt.Errorf("the container %s asks for %s %s, over its limit of %s", c.Name, &request, name, &limit)
		}
		for _, item := range items {
			if most, bounded := item.Max[name]; bounded && limit.Cmp(most) > 0 {
				return fmt.Errorf("the container %s has a %s limit of %s, and a LimitRange allows %s", c.Name, name, &limit, &most)
			}
			if least, bounded := item.Min[name]; bounded && request.Cmp(least) < 0 {
				return fmt.Errorf("the container %s asks for %s %s, and a LimitRange wants at least %s", c.Name, &request, name, &least)
			}
		}
	}
	return nil
}
