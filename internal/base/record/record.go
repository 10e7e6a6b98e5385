// Package record reads what a pod's metadata records of the writes to its
// verdict. Ours are in the annotation unschedwatch.io/reset, the only state that
// unschedwatch stores, whose format docs/reset.md describes. The scheduler's are
// in managedFields. It also recognises the nomination that a nudge sets.
package record

import (
	"encoding/json"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// Annotation is the key under which a pod carries its record.
	Annotation = "unschedwatch.io/reset"
	// Version is the format that this release reads and writes.
	Version = 1
)

// Record is the history of one pod's resets. Times are whole seconds.
type Record struct {
	Version int       `json:"v"`
	UID     types.UID `json:"uid"`
	// ResetAt is the time of the latest reset.
	ResetAt metav1.Time `json:"resetAt"`
	// RestoredAt is set once the latest reset has been restored.
	RestoredAt metav1.Time `json:"restoredAt,omitzero"`
	// VerdictAt is the lastTransitionTime that the latest reset replaced. It
	// is null if that was null.
	VerdictAt metav1.Time `json:"verdictAt"`
	// Since is when the pod was first unschedulable.
	Since metav1.Time `json:"since"`
	// Count is the number of resets so far.
	Count int `json:"count"`
}

// Of returns pod's record. It returns the zero Record if there is none, or if
// it is malformed or was copied from another pod. Of a record in a later format
// it returns the version alone.
func Of(pod *v1.Pod) Record {
	if pod == nil {
		return Record{}
	}
	text, ok := pod.Annotations[Annotation]
	if !ok {
		return Record{}
	}
	var r Record
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		// A later format may give the other fields other types.
		var head struct {
			Version int `json:"v"`
		}
		if json.Unmarshal([]byte(text), &head) != nil {
			return Record{}
		}
		r = Record{Version: head.Version}
	}
	switch {
	case r.Version > Version:
		return Record{Version: r.Version}
	case r.Version != Version || r.UID != pod.UID || r.ResetAt.IsZero() || r.Count < 1:
		return Record{}
	}
	return r
}

// Valid reports whether r describes resets of the pod that it was read from.
func (r Record) Valid() bool { return r.Version == Version }

// FromLaterRelease reports whether r has a format that this release cannot read.
func (r Record) FromLaterRelease() bool { return r.Version > Version }

// Restored reports whether the latest reset has been restored.
func (r Record) Restored() bool { return !r.RestoredAt.IsZero() }

// SameReset reports whether r and other describe the same reset of a pod.
func (r Record) SameReset(other Record) bool {
	return r.Valid() && r.Count == other.Count && r.ResetAt.Equal(&other.ResetAt)
}

// Answers reports whether the latest reset was made in or after the second of
// event. Times are whole seconds, so without this check an event would make a
// pod stale again after a reset within the same second.
func (r Record) Answers(event time.Time) bool {
	return r.Valid() && !r.ResetAt.Time.Before(event.Truncate(time.Second))
}

// Encode returns the annotation's value.
func (r Record) Encode() (string, error) {
	text, err := json.Marshal(r)
	if err != nil {
		return "", fmt.Errorf("encode %s: %w", Annotation, err)
	}
	return string(text), nil
}
