// Package trim reduces pods and nodes to the fields that this module reads.
// It never modifies its input, and trimming twice gives the same result.
package trim

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

// Pods trims pods that wait for a node, and lets the pods of a workload share what
// they have in common. The results must not be modified. It is safe for concurrent use.
type Pods struct {
	mu sync.Mutex
	decoder
	// texts shares reasons and messages. owners has the answers of [record.OwnsMessage].
	texts, owners *lru.Cache
	messageFields *metav1.FieldsV1
}

// NewPods returns a Pods that has seen no pod.
func NewPods() *Pods {
	return &Pods{
		decoder: newDecoder(templateMask(waitingTemplate()), waitingOwnMask(), remembered),
		texts:   lru.New(remembered), owners: lru.New(remembered), messageFields: record.MessageFields(),
	}
}

// Trim returns a trimmed copy of pod.
func (t *Pods) Trim(pod *v1.Pod) *v1.Pod {
	t.mu.Lock()
	defer t.mu.Unlock()
	template := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels, OwnerReferences: pod.OwnerReferences},
		Spec:       pod.Spec,
	}
	// Neither call fails for a pod that was decoded. If one did, the spec would stay whole.
	if encoded, err := template.Marshal(); err == nil {
		if shared, err := t.template(encoded); err == nil {
			template = shared
		}
	}
	return t.assemble(template, pod)
}

// Decode returns what [Pods.Trim] would for a pod in protobuf, at a fraction of the cost.
func (t *Pods) Decode(encoded []byte) (runtime.Object, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	template, own, err := t.decode(encoded)
	if err != nil {
		return nil, err
	}
	return t.assemble(template, own), nil
}

func (t *Pods) assemble(template, own *v1.Pod) *v1.Pod {
	out := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	out.Name, out.UID, out.ResourceVersion = own.Name, own.UID, own.ResourceVersion
	out.CreationTimestamp, out.DeletionTimestamp = own.CreationTimestamp, own.DeletionTimestamp
	out.Status.Phase, out.Status.NominatedNodeName = own.Status.Phase, own.Status.NominatedNodeName
	out.Status.ResourceClaimStatuses = own.Status.ResourceClaimStatuses
	if text, ok := own.Annotations[record.Annotation]; ok {
		out.Annotations = map[string]string{record.Annotation: text}
	}
	if c, ok := conditions.Get(own, v1.PodScheduled); ok {
		c.Type, c.Reason, c.Message = v1.PodScheduled, t.share(c.Reason), t.share(c.Message)
		out.Status.Conditions = []v1.PodCondition{c}
	}
	if at, ok := record.LatestWrite(own, t.ownsMessage); ok {
		out.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: at}, FieldsV1: t.messageFields}}
	}
	return out
}

func (t *Pods) share(text string) string {
	return remember(t.texts, text, func() string { return text })
}

func (t *Pods) ownsMessage(fields []byte) bool {
	return record.MayOwnMessage(fields) && remember(t.owners, string(fields), func() bool { return record.OwnsMessage(fields) })
}

func remember[V string | bool](seen *lru.Cache, key string, compute func() V) V {
	if earlier, ok := seen.Get(key); ok {
		return earlier.(V)
	}
	value := compute()
	seen.Add(key, value)
	return value
}
