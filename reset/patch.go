package reset

import (
	"cmp"
	"encoding/json"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

// patch is all that a write sends. It is not a v1.Pod, so that no other field
// can slip in, and so that fields unknown to this client cannot be dropped.
type patch struct {
	Metadata struct {
		// ResourceVersion makes the API server refuse the patch if the pod has
		// changed. Without it, a pod that was just bound would turn Unknown.
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Status struct {
		Conditions        []conditionPatch `json:"conditions,omitempty"`
		NominatedNodeName *string          `json:"nominatedNodeName,omitempty"`
	} `json:"status"`
}

type conditionPatch struct {
	Type               v1.PodConditionType `json:"type"`
	Status             v1.ConditionStatus  `json:"status"`
	LastTransitionTime metav1.Time         `json:"lastTransitionTime"`
}

// write is one planned change to one version of a pod.
type write struct {
	action          action
	resourceVersion string
	// record is what a reset or a restore stores in the annotation, unless
	// omitRecord says that there is no room for it.
	record     record.Record
	omitRecord bool
}

func newWrite(a action, pod *v1.Pod, rec record.Record, now time.Time) write {
	stamp := metav1.NewTime(now.Truncate(time.Second))
	switch a {
	case restoreVerdict:
		rec.RestoredAt = stamp
	case resetVerdict:
		verdict, _ := conditions.Get(pod, v1.PodScheduled)
		rec = record.Record{
			Version:   record.Version,
			UID:       pod.UID,
			ResetAt:   stamp,
			VerdictAt: verdict.LastTransitionTime,
			Since:     cmp.Or(rec.Since, metav1.NewTime(conditions.Since(pod))),
			Count:     min(rec.Count, math.MaxInt32-1) + 1,
		}
	}
	return write{action: a, resourceVersion: pod.ResourceVersion, record: rec}
}

// encode returns w as a strategic merge patch.
func (w write) encode() ([]byte, error) {
	var p patch
	p.Metadata.ResourceVersion = w.resourceVersion
	switch w.action {
	case resetVerdict:
		p.Status.Conditions = []conditionPatch{{v1.PodScheduled, v1.ConditionUnknown, w.record.ResetAt}}
	case restoreVerdict:
		p.Status.Conditions = []conditionPatch{{v1.PodScheduled, v1.ConditionFalse, w.record.VerdictAt}}
	case setNomination:
		p.Status.NominatedNodeName = new(record.NudgeNode)
	case clearNomination:
		p.Status.NominatedNodeName = new("")
	}
	if p.Status.Conditions != nil && !w.omitRecord {
		annotation, err := w.record.Encode()
		if err != nil {
			return nil, err
		}
		p.Metadata.Annotations = map[string]string{record.Annotation: annotation}
	}
	return json.Marshal(p)
}

// landedOn reports whether pod shows the effect of w. The condition or the
// record is enough, since the scheduler or a webhook may have changed the other.
func (w write) landedOn(pod *v1.Pod) bool {
	switch w.action {
	case resetVerdict:
		return isOutstanding(pod, w.record) || record.Of(pod).SameReset(w.record)
	case restoreVerdict:
		c, _ := conditions.Get(pod, v1.PodScheduled)
		stored := record.Of(pod)
		recorded := stored.SameReset(w.record) && stored.Restored()
		return c.Status != v1.ConditionUnknown && (recorded || c.LastTransitionTime.Equal(&w.record.VerdictAt))
	default:
		return record.IsNudged(pod) == (w.action == setNomination)
	}
}
