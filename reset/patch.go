package reset

import (
	"encoding/json"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/record"
)

// patch is all that a write sends. It is not a v1.Pod, so that no other field
// can slip in, and so that fields unknown to this client cannot be dropped.
type patch struct {
	Metadata struct {
		// ResourceVersion makes the API server refuse the patch if the pod has
		// changed. Without it, a pod that was just bound would turn Unknown.
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Annotations     map[string]string `json:"annotations"`
	} `json:"metadata"`
	Status struct {
		Conditions [1]conditionPatch `json:"conditions"`
	} `json:"status"`
}

type conditionPatch struct {
	Type               v1.PodConditionType `json:"type"`
	Status             v1.ConditionStatus  `json:"status"`
	LastTransitionTime metav1.Time         `json:"lastTransitionTime"`
}

// write is one planned change to a pod.
type write struct {
	action action
	record record.Record
}

func newWrite(a action, pod *v1.Pod, now time.Time) write {
	stamp := metav1.NewTime(now.Truncate(time.Second))
	rec := record.Of(pod)
	if a == restoreVerdict {
		rec.RestoredAt = stamp
		return write{a, rec}
	}
	verdict, _ := conditions.Get(pod, v1.PodScheduled)
	return write{a, record.Record{
		Version:   record.Version,
		UID:       pod.UID,
		ResetAt:   stamp,
		VerdictAt: verdict.LastTransitionTime,
		Since:     metav1.NewTime(conditions.Since(pod)),
		Count:     min(rec.Count, math.MaxInt32-1) + 1,
	}}
}

// encode returns the strategic merge patch for the given version of the pod.
func (w write) encode(resourceVersion string) ([]byte, error) {
	annotation, err := w.record.Encode()
	if err != nil {
		return nil, err
	}
	var p patch
	p.Metadata.ResourceVersion = resourceVersion
	p.Metadata.Annotations = map[string]string{record.Annotation: annotation}
	p.Status.Conditions[0] = conditionPatch{v1.PodScheduled, v1.ConditionUnknown, w.record.ResetAt}
	if w.action == restoreVerdict {
		p.Status.Conditions[0] = conditionPatch{v1.PodScheduled, v1.ConditionFalse, w.record.VerdictAt}
	}
	return json.Marshal(p)
}

// landedOn reports whether pod bears the record of w.
func (w write) landedOn(pod *v1.Pod) bool {
	rec := record.Of(pod)
	return rec.SameReset(w.record) && (w.action == resetVerdict || rec.Restored())
}
