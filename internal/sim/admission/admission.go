// Package admission does to a new pod or claim what the API server would: it fills in defaults, and
// refuses what a LimitRange, a missing class or a ResourceQuota forbids. It knows nothing of webhooks.
package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// ErrUnknown is wrapped by a refusal that only means that the pod cannot be judged.
var ErrUnknown = errors.New("not checked")

// Server stands in for an API server.
type Server struct {
	objects *store.Store
	traits  Traits
	// These are by namespace, and within one by name.
	limitRanges func() map[string][]*v1.LimitRange
	quotas      func() map[string][]*v1.ResourceQuota
}

// NewServer returns a server that has some objects, which must not change afterwards.
func NewServer(objects *store.Store, traits Traits) *Server {
	return &Server{
		objects:     objects,
		traits:      traits,
		limitRanges: sync.OnceValue(func() map[string][]*v1.LimitRange { return store.ByNamespace[*v1.LimitRange](objects) }),
		quotas:      sync.OnceValue(func() map[string][]*v1.ResourceQuota { return store.ByNamespace[*v1.ResourceQuota](objects) }),
	}
}

// AdmitPod changes pod as its creation would, and says why that would be refused. Quotas are for a [Ledger].
func (s *Server) AdmitPod(pod *v1.Pod) error {
	spec := &pod.Spec
	defaultContainers(spec)
	defaultsPodFirst := s.traits.IsBefore(37)
	if defaultsPodFirst && spec.Resources != nil && len(spec.Resources.Limits) > 0 {
		defaultPodRequests(pod)
	}
	unknown := s.applyLimitRanges(pod)
	if !defaultsPodFirst && spec.Resources != nil && len(spec.Resources.Limits)+len(spec.Resources.Requests) > 0 {
		defaultPodRequests(pod)
	}
	if s.traits.IsManaged {
		tolerateExtendedResources(spec)
	}
	mergeLabelKeys(pod, needs.AffinityTerms(spec))
	mergeLabelKeys(pod, needs.AntiAffinityTerms(spec))
	// All are applied, and a refusal that is certain comes before a doubt.
	refusals := []error{s.applyNamespaceSelector(pod), s.ApplyPriority(spec), s.applyRuntimeClass(spec), validate(pod), s.checkLimitRanges(pod), unknown}
	if i := slices.IndexFunc(refusals, func(err error) bool { return err != nil && !errors.Is(err, ErrUnknown) }); i >= 0 {
		return refusals[i]
	}
	return cmp.Or(refusals...)
}

func defaultContainers(spec *v1.PodSpec) {
	for _, c := range workload.Containers(spec) {
		fillIn(&c.Resources.Requests, c.Resources.Limits)
		for i := range c.Ports {
			if spec.HostNetwork && c.Ports[i].HostPort == 0 {
				c.Ports[i].HostPort = c.Ports[i].ContainerPort
			}
		}
	}
}

// fillIn gives list the amounts that it lacks, from the first of defaults that has each.
func fillIn(list *v1.ResourceList, defaults ...v1.ResourceList) {
	for _, from := range defaults {
		merged := v1.ResourceList{}
		maps.Copy(merged, from)
		maps.Copy(merged, *list)
		*list = merged
	}
}

// defaultPodRequests gives the pod as a whole the requests of its containers, or failing that, its own limits.
// From 1.37 this comes after a LimitRange has given the containers theirs.
func defaultPodRequests(pod *v1.Pod) {
	parts := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	maps.DeleteFunc(parts, func(name v1.ResourceName, _ resource.Quantity) bool {
		return name != v1.ResourceCPU && name != v1.ResourceMemory
	})
	fillIn(&pod.Spec.Resources.Requests, parts, pod.Spec.Resources.Limits)
}

// validate has those of the API server's checks that a default can make a pod fail.
func validate(pod *v1.Pod) error {
	whole := cmp.Or(pod.Spec.Resources, &v1.ResourceRequirements{})
	for _, c := range workload.Containers(&pod.Spec) {
		for _, name := range namesIn(c.Resources.Limits) {
			request, limit := c.Resources.Requests[name], c.Resources.Limits[name]
			if request.Cmp(limit) > 0 {
				text := fmt.Sprintf("the container %s asks for %s %s, over its limit of %s", c.Name, &request, name, &limit)
				return &BoundError{Container: c.Name, Resource: name, Limit: &request, text: text}
			}
			if most, isLimited := whole.Limits[name]; isLimited && limit.Cmp(most) > 0 {
				return fmt.Errorf("the container %s has a %s limit of %s, over the pod's of %s", c.Name, name, &limit, &most)
			}
		}
	}
	parts := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range namesIn(whole.Requests) {
		request, needed := whole.Requests[name], parts[name]
		if limit, isLimited := whole.Limits[name]; isLimited && request.Cmp(limit) > 0 {
			return fmt.Errorf("the pod asks for %s %s, over its limit of %s", &request, name, &limit)
		}
		if request.Cmp(needed) < 0 {
			return fmt.Errorf("the pod asks for %s %s, and its containers for %s", &request, name, &needed)
		}
	}
	return nil
}

func namesIn(list v1.ResourceList) []v1.ResourceName { return slices.Sorted(maps.Keys(list)) }

func mergeLabelKeys(pod *v1.Pod, terms []v1.PodAffinityTerm) {
	for _, term := range terms {
		require := func(keys []string, operator metav1.LabelSelectorOperator) {
			for _, key := range keys {
				if value, has := pod.Labels[key]; has && term.LabelSelector != nil {
					term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
				}
			}
		}
		require(term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		require(term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}
