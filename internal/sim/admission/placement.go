package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// This file has the plugins that decide where a pod may run, and when.

// NamespaceSelector returns the node selector that a namespace gives its pods, and the annotation that has it.
func (s *Server) NamespaceSelector(name string) (selector labels.Set, annotation string) {
	namespace, exists := store.Get[*v1.Namespace](s.objects, "", name)
	if !exists {
		return nil, ""
	}
	for _, key := range []string{catalog.NodeSelectorAnnotation, catalog.OpenShiftNodeSelectorAnnotation} {
		if selector, err := labels.ConvertSelectorToLabelsMap(namespace.Annotations[key]); err == nil && len(selector) > 0 {
			return selector, key
		}
	}
	return nil, ""
}

// applyNamespaceSelector takes the annotation for a sign that the plugin PodNodeSelector is on.
func (s *Server) applyNamespaceSelector(pod *v1.Pod) error {
	selector, _ := s.NamespaceSelector(pod.Namespace)
	return addSelector(&pod.Spec, selector, "its namespace")
}

func addSelector(spec *v1.PodSpec, selector labels.Set, source string) error {
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		if value, both := selector[key]; both && value != spec.NodeSelector[key] {
			return fmt.Errorf("it selects %s=%s, and %s selects %s=%s", key, spec.NodeSelector[key], source, key, value)
		}
	}
	if len(selector) > 0 {
		spec.NodeSelector = labels.Merge(selector, spec.NodeSelector)
	}
	return nil
}

// ExtendedResourceTolerations returns what the plugin ExtendedResourceToleration gives a pod, where that is on.
func ExtendedResourceTolerations(spec *v1.PodSpec) (tolerations []v1.Toleration) {
	for _, name := range namesIn(needs.Requests(&v1.Pod{Spec: *spec})) {
		if strings.Contains(string(name), "/") && !strings.Contains(string(name), v1.ResourceDefaultNamespacePrefix) {
			tolerations = append(tolerations, v1.Toleration{Key: string(name), Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
		}
	}
	return tolerations
}

func tolerateExtendedResources(spec *v1.PodSpec) {
	spec.Tolerations = append(spec.Tolerations, ExtendedResourceTolerations(spec)...)
}

func (s *Server) applyRuntimeClass(spec *v1.PodSpec) error {
	if spec.RuntimeClassName == nil || *spec.RuntimeClassName == "" {
		return nil
	}
	name := *spec.RuntimeClassName
	class, _ := store.Get[*nodev1.RuntimeClass](s.objects, "", name)
	switch {
	case class == nil && s.objects.IsWhole(catalog.RuntimeClasses, ""):
		return fmt.Errorf("the RuntimeClass %q does not exist", name)
	case class == nil:
		return fmt.Errorf("%w: the RuntimeClass %q (not read)", ErrUnknown, name)
	case class.Overhead != nil:
		spec.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling == nil {
		return nil
	}
	spec.Tolerations = append(spec.Tolerations, class.Scheduling.Tolerations...)
	return addSelector(spec, class.Scheduling.NodeSelector, fmt.Sprintf("its RuntimeClass %q", name))
}

// ApplyPriority gives a pod that of its class. It leaves the priority at 0 if the classes were not read, which only costs the pod its turn.
func (s *Server) ApplyPriority(spec *v1.PodSpec) error {
	class, exists := store.Get[*schedulingv1.PriorityClass](s.objects, "", spec.PriorityClassName)
	for other := range store.All[*schedulingv1.PriorityClass](s.objects) {
		if spec.PriorityClassName == "" && other.GlobalDefault && (!exists || other.Value < class.Value) {
			class, exists = other, true
		}
	}
	switch {
	case exists:
		spec.PriorityClassName = class.Name
		spec.Priority, spec.PreemptionPolicy = &class.Value, class.PreemptionPolicy
	case spec.PriorityClassName != "" && s.objects.IsWhole(catalog.PriorityClasses, ""):
		return fmt.Errorf("the PriorityClass %q does not exist", spec.PriorityClassName)
	}
	return nil
}
