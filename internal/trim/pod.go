// Package trim reduces pods and nodes to the fields that this module reads.
// It never modifies its input, and trimming twice gives the same result.
package trim

import (
	"crypto/sha256"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/needs"
	"github.com/unschedwatch/unschedwatch/internal/record"
	"github.com/unschedwatch/unschedwatch/internal/wire"
)

// remembered bounds the values kept for sharing. Beyond it, pods are still
// trimmed but share less.
const remembered = 4096

// Pods trims pods, and lets the pods of a workload share what they have in
// common. The results must not be modified. It is safe for concurrent use.
type Pods struct {
	templates     *lru.Cache
	strings       *lru.Cache
	templateMask  *wire.Mask
	messageFields *metav1.FieldsV1
}

// NewPods returns a Pods that has seen no pod.
func NewPods() *Pods {
	return &Pods{
		templates: lru.New(remembered), strings: lru.New(remembered), messageFields: record.MessageFields(),
		templateMask: wire.Keep[v1.PodTemplateSpec](append(waitingSpec(), "ObjectMeta")...),
	}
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

// template returns the part of pod that its siblings are likely to have too. The
// spec is cut down in its protobuf form, which can keep the fields that only
// newer versions of k8s.io/api have, and which also tells equal templates.
func (t *Pods) template(pod *v1.Pod) *v1.PodTemplateSpec {
	whole := &v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences},
		Spec:       pod.Spec,
	}
	// The other volumes include one whose name differs in every pod.
	whole.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v v1.Volume) bool {
		return v.PersistentVolumeClaim == nil && v.Ephemeral == nil && !needs.IsDisk(&v.VolumeSource)
	})
	encoded, err := whole.Marshal() // Map keys are in order.
	if err != nil {
		return whole
	}
	masked, err := t.templateMask.Append(make([]byte, 0, len(encoded)), encoded)
	if err != nil {
		return whole
	}
	return intern(t.templates, sha256.Sum256(masked), func() *v1.PodTemplateSpec {
		template := &v1.PodTemplateSpec{}
		if template.Unmarshal(masked) != nil {
			return whole
		}
		return template
	})
}

func (t *Pods) share(s string) string { return intern(t.strings, s, func() string { return s }) }

func intern[K comparable, V string | *v1.PodTemplateSpec](seen *lru.Cache, key K, build func() V) V {
	cached, _ := seen.Get(key)
	if earlier, ok := cached.(V); ok {
		return earlier
	}
	value := build()
	seen.Add(key, value)
	return value
}
