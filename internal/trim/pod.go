// Package trim reduces pods and nodes to the fields that this module reads.
// It never modifies its input, and trimming twice gives the same result.
package trim

import (
	"crypto/sha256"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/record"
)

// remembered bounds the values kept for sharing. Beyond it, pods are still
// trimmed but share less.
const remembered = 4096

// Pods trims pods, and lets the pods of a workload share what they have in
// common. The results must not be modified. It is safe for concurrent use.
type Pods struct {
	templates     *lru.Cache
	strings       *lru.Cache
	messageFields *metav1.FieldsV1
}

// NewPods returns a Pods that has seen no pod.
func NewPods() *Pods {
	return &Pods{templates: lru.New(remembered), strings: lru.New(remembered), messageFields: record.MessageFields()}
}

// Trim returns a trimmed copy of pod.
func (t *Pods) Trim(pod *v1.Pod) *v1.Pod {
	template := t.template(pod)
	out := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	out.Name, out.UID, out.ResourceVersion = pod.Name, pod.UID, pod.ResourceVersion
	out.CreationTimestamp, out.DeletionTimestamp = pod.CreationTimestamp, pod.DeletionTimestamp
	out.Status.Phase, out.Status.NominatedNodeName = pod.Status.Phase, pod.Status.NominatedNodeName
	if text, ok := pod.Annotations[record.Annotation]; ok {
		out.Annotations = map[string]string{record.Annotation: text}
	}
	if c, ok := conditions.Get(pod, v1.PodScheduled); ok {
		c.Type, c.Reason, c.Message = v1.PodScheduled, t.share(c.Reason), t.share(c.Message)
		out.Status.Conditions = []v1.PodCondition{c}
	}
	if at, ok := record.VerdictWrittenAt(pod); ok {
		out.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: at}, FieldsV1: t.messageFields}}
	}
	return out
}

// template returns the part of pod that its siblings are likely to have too.
func (t *Pods) template(pod *v1.Pod) *v1.PodTemplateSpec {
	template := &v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences},
		Spec:       spec(&pod.Spec),
	}
	encoded, err := template.Marshal() // Protobuf, with map keys in order.
	if err != nil {
		return template
	}
	return intern(t.templates, sha256.Sum256(encoded), template)
}

func (t *Pods) share(s string) string { return intern(t.strings, s, s) }

func intern[K comparable, V string | *v1.PodTemplateSpec](seen *lru.Cache, key K, value V) V {
	cached, _ := seen.Get(key)
	if earlier, ok := cached.(V); ok {
		return earlier
	}
	seen.Add(key, value)
	return value
}

func spec(in *v1.PodSpec) v1.PodSpec {
	out := v1.PodSpec{
		NodeName:        in.NodeName,
		SchedulerName:   in.SchedulerName,
		SchedulingGates: in.SchedulingGates,
		Priority:        in.Priority,
		NodeSelector:    in.NodeSelector,
		Tolerations:     in.Tolerations,
		Overhead:        in.Overhead,
		Resources:       in.Resources,
		InitContainers:  containers(in.InitContainers),
		Containers:      containers(in.Containers),
	}
	if in.Affinity != nil && in.Affinity.NodeAffinity != nil {
		out.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: in.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		}}
	}
	return out
}

func containers(in []v1.Container) []v1.Container {
	if len(in) == 0 {
		return nil
	}
	out := make([]v1.Container, len(in))
	for i := range in {
		out[i].Name = in[i].Name
		out[i].RestartPolicy = in[i].RestartPolicy // Sidecars count differently from other init containers.
		out[i].Resources.Requests = in[i].Resources.Requests
	}
	return out
}
