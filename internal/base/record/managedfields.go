package record

import (
	"bytes"
	"encoding/json"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	conditionKey = `k:{"type":"PodScheduled"}`
	messageOnly  = `{"f:status":{"f:conditions":{"k:{\"type\":\"PodScheduled\"}":{"f:message":{}}}}}`
)

// VerdictWrittenAt returns the time of the scheduler's latest write to pod's
// verdict, by the API server's clock. It returns false if managedFields do not tell.
//
// The condition cannot tell: its lastTransitionTime is the first failure. The
// time on the managedFields entry that owns the condition's message can. That
// entry's manager name differs between distributions, so it is not used.
func VerdictWrittenAt(pod *v1.Pod) (time.Time, bool) { return LatestWrite(pod, OwnsMessage) }

// LatestWrite returns the latest time among pod's managedFields whose field set, in
// JSON, passes a test. It returns false if none does.
func LatestWrite(pod *v1.Pod, passes func(fields []byte) bool) (time.Time, bool) {
	var latest time.Time
	for _, entry := range pod.ManagedFields {
		if entry.Time == nil || !entry.Time.After(latest) || entry.FieldsV1 == nil {
			continue
		}
		// apimachinery v0.34 has no other accessor, and later versions deprecate the field.
		if fields, err := entry.FieldsV1.MarshalJSON(); err == nil && passes(fields) {
			latest = entry.Time.Time
		}
	}
	return latest, !latest.IsZero()
}

// MessageFields returns the smallest field set that [VerdictWrittenAt] accepts.
func MessageFields() *metav1.FieldsV1 {
	fields := &metav1.FieldsV1{}
	_ = fields.UnmarshalJSON([]byte(messageOnly)) // It only copies.
	return fields
}

// MayOwnMessage is a quick look at a field set, or at bytes that contain one. If it
// is false, so is [OwnsMessage].
func MayOwnMessage(encoded []byte) bool { return bytes.Contains(encoded, []byte(v1.PodScheduled)) }

// OwnsMessage reports whether a field set has the message of the PodScheduled condition.
func OwnsMessage(raw []byte) bool {
	if string(raw) == messageOnly {
		return true
	}
	if !MayOwnMessage(raw) {
		return false
	}
	var set struct {
		Status struct {
			Conditions map[string]struct {
				Message *struct{} `json:"f:message"`
			} `json:"f:conditions"`
		} `json:"f:status"`
	}
	return json.Unmarshal(raw, &set) == nil && set.Status.Conditions[conditionKey].Message != nil
}
