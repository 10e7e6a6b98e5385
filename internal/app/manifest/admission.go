package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// ErrUnknown is wrapped by a refusal that only means that the pod cannot be judged.
var ErrUnknown = errors.New("not checked")

// admission is what the API server would know once the manifests are applied.
type admission struct{ objects *store.Store }

func admissionIn(cluster *fit.Cluster) admission { return admission{(*store.Store)(cluster.Objects())} }

// admit changes pod as the API server would on creating it, or says why that would refuse it.
func (a admission) admit(pod *v1.Pod) error {
	spec := &pod.Spec
	for _, c := range containersOf(spec) {
		fillIn(&c.Resources.Requests, c.Resources.Limits)
		for i := range c.Ports {
			if spec.HostNetwork && c.Ports[i].HostPort == 0 {
				c.Ports[i].HostPort = c.Ports[i].ContainerPort
			}
		}
	}
	defaultPodRequests(pod)
	mergeLabelKeys(pod, needs.AffinityTerms(spec))
	mergeLabelKeys(pod, needs.AntiAffinityTerms(spec))
	spec.SchedulingGates = nil // The question is whether it would be placed once they are lifted.
	if spec.NodeName != "" {
		pinTo(spec, spec.NodeName)
		spec.Tolerations = append(spec.Tolerations, v1.Toleration{Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
		spec.NodeName = ""
	}
	return cmp.Or(a.applyLimitRanges(pod), a.applyRuntimeClass(spec), a.applyPriority(spec)) // All are applied, in this order.
}

func containersOf(spec *v1.PodSpec) (containers []*v1.Container) {
	for _, list := range [][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range list {
			containers = append(containers, &list[i])
		}
	}
	return containers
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

// defaultPodRequests lets a limit for the whole pod stand for a request that nothing else makes.
func defaultPodRequests(pod *v1.Pod) {
	if whole := pod.Spec.Resources; whole != nil {
		limits := maps.Clone(whole.Limits)
		for name := range resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}) {
			if name == v1.ResourceCPU || name == v1.ResourceMemory {
				delete(limits, name)
			}
		}
		fillIn(&whole.Requests, limits)
	}
}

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

// pinTo replaces the required node affinity, and leaves what spec shares with other pods as it is.
func pinTo(spec *v1.PodSpec, node string) {
	affinity := *cmp.Or(spec.Affinity, &v1.Affinity{})
	affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
		MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node}}},
	}}}}
	spec.Affinity = &affinity
}

func (a admission) applyRuntimeClass(spec *v1.PodSpec) error {
	if spec.RuntimeClassName == nil || *spec.RuntimeClassName == "" {
		return nil
	}
	name := *spec.RuntimeClassName
	class, _ := store.Get[*nodev1.RuntimeClass](a.objects, "", name)
	switch {
	case class == nil && a.objects.IsWhole(catalog.RuntimeClasses, ""):
		return fmt.Errorf("the RuntimeClass %q does not exist", name)
	case class == nil:
		return fmt.Errorf("%w: the RuntimeClass %q (not read)", ErrUnknown, name)
	case class.Overhead != nil:
		spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling == nil {
		return nil
	}
	selector := class.Scheduling.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		if value, both := selector[key]; both && value != spec.NodeSelector[key] {
			return fmt.Errorf("it selects %s=%s, and its RuntimeClass %q selects %s=%s", key, spec.NodeSelector[key], name, key, value)
		}
	}
	spec.NodeSelector = labels.Merge(selector, spec.NodeSelector)
	spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	return nil
}

// applyPriority leaves the priority at 0 if the classes were not read, which only costs the pod its turn.
func (a admission) applyPriority(spec *v1.PodSpec) error {
	for class := range store.All[*schedulingv1.PriorityClass](a.objects) {
		if spec.PriorityClassName == "" && class.GlobalDefault && (spec.Priority == nil || class.Value < *spec.Priority) {
			spec.Priority = &class.Value
		}
	}
	switch class, _ := store.Get[*schedulingv1.PriorityClass](a.objects, "", spec.PriorityClassName); {
	case class != nil:
		spec.Priority = &class.Value
	case spec.PriorityClassName != "" && a.objects.IsWhole(catalog.PriorityClasses, ""):
		return fmt.Errorf("the PriorityClass %q does not exist", spec.PriorityClassName)
	}
	return nil
}
