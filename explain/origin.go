package explain

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
	"github.com/unschedwatch/unschedwatch/internal/sim/admission"
)

// This file finds where a value of a pod comes from, so that a fix changes it there.

// selectorOrigin is an object that gives a pod an entry of its node selector.
type selectorOrigin struct {
	// name completes "in the ...".
	name string
	// edit changes the selector in that object.
	edit func(e *edits, change func(selector labels.Set))
}

// originOfSelector returns false if the key is the template's, or if its origin is not known.
func (t *target) originOfSelector(pod *v1.Pod, key string) (selectorOrigin, bool) {
	if template := t.template(); template != nil && labels.Set(template.NodeSelector).Has(key) {
		return selectorOrigin{}, false
	}
	objects := t.view.related.objects()
	class, _ := store.Get[*nodev1.RuntimeClass](objects, "", ptr.Deref(pod.Spec.RuntimeClassName, ""))
	if class != nil && class.Scheduling != nil && labels.Set(class.Scheduling.NodeSelector).Has(key) {
		return selectorOrigin{"nodeSelector of the RuntimeClass " + class.Name, func(e *edits, change func(labels.Set)) {
			change(edited(e, class).Scheduling.NodeSelector)
		}}, true
	}
	if selector, annotation := t.view.world.Server().NamespaceSelector(pod.Namespace); selector.Has(key) {
		namespace, _ := store.Get[*v1.Namespace](objects, "", pod.Namespace)
		return selectorOrigin{"annotation " + annotation + " of the namespace " + pod.Namespace, func(e *edits, change func(labels.Set)) {
			annotations := edited(e, namespace).Annotations
			selector, _ := labels.ConvertSelectorToLabelsMap(annotations[annotation]) // It has been parsed before.
			change(selector)
			annotations[annotation] = selector.String()
		}}, true
	}
	return selectorOrigin{}, false
}

// placeOf names where a requirement of pod is written.
func (t *target) placeOf(pod *v1.Pod, r requirement) string {
	if r.term != inNodeSelector {
		return "node affinity"
	}
	if origin, isOutside := t.originOfSelector(pod, r.Key); isOutside {
		return origin.name
	}
	return "nodeSelector"
}

// defaultBehind returns the item of a LimitRange that has given a container its request. Where
// the template is not known, a request that equals the default is taken to be that.
func (t *target) defaultBehind(c *v1.Container, name v1.ResourceName) (admission.Limits, bool) {
	if template := t.template(); template != nil {
		stated := cmp.Or(workload.Container(template, c.Name), &v1.Container{}).Resources
		if isListed(stated.Requests, name) || isListed(stated.Limits, name) {
			return admission.Limits{}, false
		}
	}
	for _, item := range t.view.world.Server().LimitsIn(t.key.Namespace, v1.LimitTypeContainer) {
		if amount, gives := item.DefaultRequest[name]; gives {
			return item, amount.Equal(c.Resources.Requests[name])
		}
	}
	return admission.Limits{}, false
}

func isListed(list v1.ResourceList, name v1.ResourceName) bool {
	_, has := list[name]
	return has
}

// route makes a change to a pod wherever each of its values comes from: in a policy, or else
// in spec, which is a template or a sibling. It returns false if spec lacks something that is to change.
func (t *target) route(change podEdit, e *edits, spec *v1.PodSpec) (isWhole bool) {
	rest := t.routeToPolicies(change, e)
	if t.template() == nil { // A sibling has the policies' values too, and so takes all of the change.
		rest = &change.after.Spec
	}
	return carry(&change.before.Spec, rest, spec)
}

// routeToPolicies makes those parts of a change that belong in a policy. It returns the changed spec without them.
func (t *target) routeToPolicies(change podEdit, e *edits) *v1.PodSpec {
	before, after := change.before, change.after.Spec.DeepCopy()
	for _, key := range slices.Sorted(maps.Keys(before.Spec.NodeSelector)) {
		value, isKept := after.NodeSelector[key]
		origin, isOutside := t.originOfSelector(before, key)
		if !isOutside || (isKept && value == before.Spec.NodeSelector[key]) {
			continue
		}
		corrected := maps.Clone(after.NodeSelector)
		maps.DeleteFunc(corrected, func(other, _ string) bool { return other != key && labels.Set(before.Spec.NodeSelector).Has(other) })
		origin.edit(e, func(selector labels.Set) {
			delete(selector, key)
			maps.Copy(selector, corrected)
		})
		maps.DeleteFunc(after.NodeSelector, func(other, _ string) bool { return labels.Set(corrected).Has(other) })
		after.NodeSelector = labels.Merge(after.NodeSelector, labels.Set{key: before.Spec.NodeSelector[key]})
	}
	for _, old := range workload.Containers(&before.Spec) {
		requests := workload.Container(after, old.Name).Resources.Requests
		for name, amount := range requests {
			item, isDefault := t.defaultBehind(old, name)
			if !isDefault || amount.Equal(old.Resources.Requests[name]) {
				continue
			}
			limits := &edited(e, item.In).Spec.Limits[item.Index]
			if isSlip(old.Resources.Requests[name], amount) && limits.Default[name].Equal(old.Resources.Requests[name]) {
				limits.Default[name] = amount
			}
			put(&limits.DefaultRequest, name, amount)
			requests[name] = old.Resources.Requests[name]
		}
	}
	return after
}
