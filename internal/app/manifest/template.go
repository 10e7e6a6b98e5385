package manifest

import (
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

// rollsOut reports whether applying w would replace the pods that it has.
func (f *forecaster) rollsOut(w workload) bool {
	old, hasPods := f.stored(w.Key), len(f.running[w.Key]) > 0
	switch {
	case old != nil && !f.TemplatesAreTrimmed:
		return !isSameTemplate(w.template, old.template)
	case !hasPods:
	case old == nil:
		f.notef("%s has pods, but was not read itself, so its template is taken to have changed.", w)
	case isSameTemplate(w.trimmed().template, old.trimmed().template):
		f.notef("A snapshot keeps no images, commands or variables, so the template of %s is taken to have changed.", w)
	}
	return true
}

// trimmed returns w as a snapshot would have it.
func (w workload) trimmed() *workload {
	object, _ := catalog.Named(w.Kind).Trim(w.object)
	return workloadOf(object)
}

// isSameTemplate compares a manifest's template with a stored one, which has the API server's
// defaults. They are the same if merging the first into the second changes nothing, and the
// first leaves out nothing that decides where a pod may run.
func isSameTemplate(manifest, stored *v1.PodTemplateSpec) bool {
	// These types always encode. A merge that fails gives an empty template, which differs.
	patch, _ := json.Marshal(manifest)
	original, _ := json.Marshal(stored)
	encoded, _ := strategicpatch.StrategicMergePatch(original, patch, v1.PodTemplateSpec{})
	var merged v1.PodTemplateSpec
	_ = json.Unmarshal(encoded, &merged)
	return equality.Semantic.DeepEqual(&merged, stored) && equality.Semantic.DeepEqual(outline(manifest), outline(stored))
}

// outline has the parts of a template for which the API server has no defaults, and the lengths of some that it has.
func outline(template *v1.PodTemplateSpec) v1.PodTemplateSpec {
	spec := &template.Spec
	out := v1.PodTemplateSpec{Spec: v1.PodSpec{
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations, TopologySpreadConstraints: spec.TopologySpreadConstraints,
		PriorityClassName: spec.PriorityClassName, RuntimeClassName: spec.RuntimeClassName, Resources: spec.Resources, HostNetwork: spec.HostNetwork,
		Volumes: make([]v1.Volume, len(spec.Volumes)),
	}}
	out.Labels = template.Labels
	for _, c := range containersOf(spec) {
		out.Spec.Containers = append(out.Spec.Containers, v1.Container{
			Command: c.Command, Args: c.Args, Resources: c.Resources, Env: make([]v1.EnvVar, len(c.Env)), Ports: make([]v1.ContainerPort, len(c.Ports)),
		})
	}
	return out
}
