package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// Charge is what one object counts for in the quotas of its namespace.
type Charge struct {
	namespace string
	// subject names it in a sentence.
	subject string
	usage   v1.ResourceList
	// pod or claim is set for such an object, since scopes select those.
	pod   *v1.Pod
	claim *v1.PersistentVolumeClaim
}

// ObjectCharge is for an object that is only counted.
func ObjectCharge(kind catalog.Kind, namespace string) Charge {
	entry := kind.Entry()
	name := strings.TrimSuffix("count/"+string(kind)+"."+entry.GroupVersionKind.Group, ".")
	return Charge{namespace: namespace, subject: "a " + entry.Name(), usage: v1.ResourceList{v1.ResourceName(name): one()}}
}

// Usage returns the amounts, by their names in a quota. It must not be modified.
func (c Charge) Usage() v1.ResourceList { return c.usage }

// IsLike reports whether two pods count for the same, in the same scopes.
func (c Charge) IsLike(other Charge) bool {
	return c.pod.Spec.PriorityClassName == other.pod.Spec.PriorityClassName && maps.EqualFunc(c.usage, other.usage, resource.Quantity.Equal)
}

func one() resource.Quantity { return *resource.NewQuantity(1, resource.DecimalSI) }

// PodCharge is for a pod that has been admitted.
func PodCharge(pod *v1.Pod) Charge {
	c := ObjectCharge(catalog.Pods, pod.Namespace)
	c.subject = "a pod"
	c.pod = pod
	c.usage[v1.ResourcePods] = one()
	for name, amount := range needs.Requests(pod) {
		c.usage[v1.DefaultResourceRequestsPrefix+name] = amount
		if !strings.Contains(string(name), "/") { // An extended resource has only the longer name.
			c.usage[name] = amount
		}
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		c.usage["limits."+name] = amount
	}
	return c
}

// ClaimCharge is for a claim that has been given its class.
func ClaimCharge(claim *v1.PersistentVolumeClaim) Charge {
	c := ObjectCharge(catalog.PersistentVolumeClaims, claim.Namespace)
	c.subject = "a claim"
	c.claim = claim
	prefixes := []v1.ResourceName{""}
	if class := volume.GetPersistentVolumeClaimClass(claim); class != "" {
		prefixes = append(prefixes, v1.ResourceName(class+".storageclass.storage.k8s.io/"))
	}
	for _, prefix := range prefixes {
		c.usage[prefix+v1.ResourcePersistentVolumeClaims] = one()
		c.usage[prefix+v1.ResourceRequestsStorage] = *claim.Spec.Resources.Requests.Storage()
	}
	return c
}

// countsIn reports whether the object is within all of a quota's scopes.
func (c Charge) countsIn(quota *v1.ResourceQuota) bool {
	requirements := slices.Clone(cmp.Or(quota.Spec.ScopeSelector, &v1.ScopeSelector{}).MatchExpressions)
	for _, scope := range quota.Spec.Scopes {
		requirements = append(requirements, v1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: v1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(requirements, func(r v1.ScopedResourceSelectorRequirement) bool { return !c.meets(r) })
}

func (c Charge) meets(r v1.ScopedResourceSelectorRequirement) bool {
	if c.claim != nil && r.ScopeName == v1.ResourceQuotaScopeVolumeAttributesClass {
		return selectsClass(r, ptr.Deref(c.claim.Spec.VolumeAttributesClassName, ""))
	}
	if c.pod == nil {
		return false
	}
	switch spec := &c.pod.Spec; r.ScopeName {
	case v1.ResourceQuotaScopeTerminating:
		return spec.ActiveDeadlineSeconds != nil
	case v1.ResourceQuotaScopeNotTerminating:
		return spec.ActiveDeadlineSeconds == nil
	case v1.ResourceQuotaScopeBestEffort:
		return isBestEffort(spec)
	case v1.ResourceQuotaScopeNotBestEffort:
		return !isBestEffort(spec)
	case v1.ResourceQuotaScopePriorityClass:
		return selectsClass(r, spec.PriorityClassName)
	case v1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return looksAtOtherNamespaces(spec)
	default:
		return false
	}
}

func selectsClass(r v1.ScopedResourceSelectorRequirement, class string) bool {
	isListed := class != "" && slices.Contains(r.Values, class)
	switch r.Operator {
	case v1.ScopeSelectorOpIn:
		return isListed
	case v1.ScopeSelectorOpNotIn:
		return !isListed
	case v1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return class != ""
	}
}

func isBestEffort(spec *v1.PodSpec) bool {
	all := []v1.ResourceRequirements{*cmp.Or(spec.Resources, &v1.ResourceRequirements{})}
	for _, c := range workload.Containers(spec) {
		all = append(all, c.Resources)
	}
	asks := func(list v1.ResourceList) bool { return !list.Cpu().IsZero() || !list.Memory().IsZero() }
	return !slices.ContainsFunc(all, func(r v1.ResourceRequirements) bool { return asks(r.Requests) || asks(r.Limits) })
}

func looksAtOtherNamespaces(spec *v1.PodSpec) bool {
	terms := slices.Concat(needs.AffinityTerms(spec), needs.AntiAffinityTerms(spec))
	affinity := cmp.Or(spec.Affinity, &v1.Affinity{})
	for _, weighted := range slices.Concat(
		cmp.Or(affinity.PodAffinity, &v1.PodAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution,
		cmp.Or(affinity.PodAntiAffinity, &v1.PodAntiAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution,
	) {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(t v1.PodAffinityTerm) bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil })
}

// unstated returns what a quota makes every container state, and some container of the pod does not.
func (c Charge) unstated(quota *v1.ResourceQuota) (names []string) {
	if c.pod == nil || resourcehelper.IsPodLevelResourcesSet(c.pod) {
		return nil
	}
	for _, counted := range namesIn(quota.Spec.Hard) {
		name, isLimit := strings.CutPrefix(strings.TrimPrefix(string(counted), v1.DefaultResourceRequestsPrefix), "limits.")
		lacksIt := func(container *v1.Container) bool {
			list := container.Resources.Requests
			if isLimit {
				list = container.Resources.Limits
			}
			_, isStated := list[v1.ResourceName(name)]
			return !isStated
		}
		if (name == "cpu" || name == "memory") && slices.ContainsFunc(workload.Containers(&c.pod.Spec), lacksIt) {
			names = append(names, string(counted))
		}
	}
	return names
}
