package trim

import (
	"slices"
	"sync"
	"unique"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/wire"
	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// Spec is what it takes to make a running pod again, in protobuf. The pods of a workload share one. The zero value has nothing.
type Spec struct{ encoded unique.Handle[string] }

// specFields has what a [Spec] keeps.
func specFields() []string {
	annotations := []string{"ObjectMeta.Annotations[" + workload.SkipChecksAnnotation + "]", "ObjectMeta.Annotations[" + workload.VerticalScalerAnnotation + "]"}
	return slices.Concat(admittedSpec(), annotations)
}

var theSpecMask = sync.OnceValue(func() *wire.Mask { return templateMask(specFields()) })

// SpecOf leaves out the node of a pod, which for that of a DaemonSet is in its affinity too.
func SpecOf(pod *v1.Pod) Spec {
	shared := v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: pod.Annotations}, Spec: pod.Spec}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == workload.DaemonSet {
		shared.Spec.Affinity = nil
	}
	encoded, err := shared.Marshal()
	if err == nil {
		encoded, err = theSpecMask().Append(make([]byte, 0, len(encoded)), encoded)
	}
	if err != nil { // Neither call fails for a pod that is in memory.
		return Spec{}
	}
	return Spec{unique.Make(string(encoded))}
}

// Pod returns a pod that has the spec, and that is the caller's own. It is nil for the zero Spec.
func (s Spec) Pod() *v1.Pod {
	pod := &v1.Pod{}
	if s == (Spec{}) || pod.Unmarshal([]byte(s.encoded.Value())) != nil {
		return nil
	}
	return pod
}
