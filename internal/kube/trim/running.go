package trim

import "k8s.io/apimachinery/pkg/runtime"

// RunningPods decodes pods with only what the package fit reads of those that take
// up room on a node. The results must not be modified. It is for one goroutine.
type RunningPods struct{ decoder }

// NewRunningPods returns a RunningPods that has seen no pod. If withSpecs is set, the pods also have what [SpecOf] keeps.
func NewRunningPods(withSpecs bool) *RunningPods {
	// A model keeps nothing of a template, so each one that is remembered costs memory.
	// A few are enough, since a list has a workload's pods together.
	const templates = 256
	fields := runningTemplate()
	if withSpecs {
		fields = append(fields, specFields()...)
	}
	return &RunningPods{newDecoder(templateMask(fields), runningOwnMask(), templates)}
}

// Decode decodes a pod in protobuf.
func (r *RunningPods) Decode(encoded []byte) (runtime.Object, error) {
	template, own, err := r.decode(encoded)
	if err != nil {
		return nil, err
	}
	pod := *template
	pod.Name, pod.DeletionTimestamp, pod.Spec.NodeName = own.Name, own.DeletionTimestamp, own.Spec.NodeName
	pod.UID, pod.Status.StartTime = own.UID, own.Status.StartTime
	pod.ResourceVersion = own.ResourceVersion // A watch resumes from it.
	return &pod, nil
}
