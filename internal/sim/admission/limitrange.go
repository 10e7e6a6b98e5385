package admission

import (
	"errors"
	"fmt"
	"math"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// BoundError is the refusal of a container's amount of one resource.
type BoundError struct {
	Container string
	Resource  v1.ResourceName
	// LimitRange is the one that has the bound. It is "" if the request is over the container's own limit.
	LimitRange string
	// Request and Limit are the nearest amounts that would do. Each is nil if it can stay.
	Request, Limit *resource.Quantity

	text string
}

func (e *BoundError) Error() string { return e.text }

// Limits is one item of a LimitRange.
type Limits struct {
	v1.LimitRangeItem
	// In is that LimitRange, and Index the position of the item there.
	In    *v1.LimitRange
	Index int
}

// LimitsIn returns the items of a type in a namespace, in the order in which they give defaults.
func (s *Server) LimitsIn(namespace string, of v1.LimitType) (all []Limits) {
	for _, r := range s.limitRanges()[namespace] {
		for i, item := range r.Spec.Limits {
			if item.Type != of {
				continue
			}
			if of == v1.LimitTypeContainer { // A stored LimitRange has had these filled in. One in a manifest has not.
				fillIn(&item.Default, item.Max)
				fillIn(&item.DefaultRequest, item.Default, item.Min)
			}
			all = append(all, Limits{item, r, i})
		}
	}
	return all
}

// applyLimitRanges gives the containers their defaults. It fails if those are needed, and were not read.
func (s *Server) applyLimitRanges(pod *v1.Pod) (unknown error) {
	items := s.LimitsIn(pod.Namespace, v1.LimitTypeContainer)
	for _, c := range workload.Containers(&pod.Spec) {
		_, hasCPU := c.Resources.Requests[v1.ResourceCPU]
		_, hasMemory := c.Resources.Requests[v1.ResourceMemory]
		if (!hasCPU || !hasMemory) && !s.objects.IsWhole(catalog.LimitRanges, pod.Namespace) {
			unknown = fmt.Errorf("%w: the defaults of LimitRanges (not read)", ErrUnknown)
		}
		for _, item := range items {
			fillIn(&c.Resources.Limits, item.Default)
			fillIn(&c.Resources.Requests, item.DefaultRequest)
		}
	}
	return unknown
}

func (s *Server) checkLimitRanges(pod *v1.Pod) error {
	for _, item := range s.LimitsIn(pod.Namespace, v1.LimitTypeContainer) {
		for _, c := range workload.Containers(&pod.Spec) {
			if err := item.check("the container "+c.Name, c.Resources); err != nil {
				err.Container = c.Name
				return err
			}
		}
	}
	for _, item := range s.LimitsIn(pod.Namespace, v1.LimitTypePod) {
		options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
		whole := v1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}
		if err := item.check("the pod", whole); err != nil {
			return errors.New(err.text)
		}
	}
	return nil
}

// AdmitClaim says why a LimitRange would refuse a claim.
func (s *Server) AdmitClaim(claim *v1.PersistentVolumeClaim) error {
	size := claim.Spec.Resources.Requests
	for _, item := range s.LimitsIn(claim.Namespace, v1.LimitTypePersistentVolumeClaim) {
		if least, isBound := item.Min[v1.ResourceStorage]; isBound && size.Storage().Cmp(least) < 0 {
			return fmt.Errorf("the claim %s asks for %s, and the LimitRange %s wants at least %s", claim.Name, size.Storage(), item.In.Name, &least)
		}
		if most, isBound := item.Max[v1.ResourceStorage]; isBound && size.Storage().Cmp(most) > 0 {
			return fmt.Errorf("the claim %s asks for %s, and the LimitRange %s allows at most %s", claim.Name, size.Storage(), item.In.Name, &most)
		}
	}
	return nil
}

func (l Limits) check(subject string, resources v1.ResourceRequirements) *BoundError {
	refuse := func(name v1.ResourceName, wants string) *BoundError {
		return &BoundError{Resource: name, LimitRange: l.In.Name, text: fmt.Sprintf("the LimitRange %s wants %s to have a %s %s", l.In.Name, subject, name, wants)}
	}
	for _, name := range namesIn(l.Min) {
		request, least := resources.Requests[name], l.Min[name]
		if request.Cmp(least) >= 0 {
			continue
		}
		err := refuse(name, fmt.Sprintf("request of at least %s, and it asks for %s", &least, &request))
		err.Request = &least
		if limit, isLimited := resources.Limits[name]; isLimited && limit.Cmp(least) < 0 {
			err.Limit = &least
		}
		return err
	}
	for _, name := range namesIn(l.Max) {
		request, most := resources.Requests[name], l.Max[name]
		if limit, isLimited := resources.Limits[name]; isLimited && limit.Cmp(most) <= 0 && request.Cmp(most) <= 0 {
			continue
		}
		err := refuse(name, "limit of at most "+most.String())
		err.Limit = &most
		if request.Cmp(most) > 0 {
			err.Request = &most
		}
		return err
	}
	for _, name := range namesIn(l.MaxLimitRequestRatio) {
		request, limit, ratio := resources.Requests[name], resources.Limits[name], l.MaxLimitRequestRatio[name]
		least := l.LeastRequest(name, limit)
		if !request.IsZero() && !limit.IsZero() && request.Cmp(least) >= 0 {
			continue
		}
		err := refuse(name, fmt.Sprintf("limit of at most %s times its request", &ratio))
		if !limit.IsZero() {
			err.Request = new(units.RoundUp(name, least))
		}
		return err
	}
	return nil
}

// LeastRequest returns the smallest request that goes with a limit.
func (l Limits) LeastRequest(name v1.ResourceName, limit resource.Quantity) resource.Quantity {
	least := l.Min[name]
	if ratio := l.MaxLimitRequestRatio[name]; !ratio.IsZero() {
		share := math.Ceil(float64(limit.MilliValue()) * 1000 / float64(ratio.MilliValue()))
		if byRatio := resource.NewMilliQuantity(int64(share), limit.Format); byRatio.Cmp(least) > 0 {
			return *byRatio
		}
	}
	return least
}
