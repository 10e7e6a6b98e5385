// Package custom has the custom resources that are read, without the Go modules of their projects.
// A type has only the fields that are read, so decoding an object trims it.
package custom

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// List is a page of objects, as the API server sends it.
type List[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (l *List[T]) DeepCopyObject() runtime.Object { return deepCopy(l) }

func deepCopy[T any](object *T) *T {
	copied := new(T)
	encoded, _ := json.Marshal(object) // Neither step fails for these types.
	_ = json.Unmarshal(encoded, copied)
	return copied
}

// Condition is a [metav1.Condition].
type Condition struct {
	Type               string                 `json:"type"`
	Status             metav1.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime,omitzero"`
}

// IsTrue reports whether the condition holds.
func (c Condition) IsTrue() bool { return c.Status == metav1.ConditionTrue }

// IsFalse reports whether the condition is known not to hold.
func (c Condition) IsFalse() bool { return c.Status == metav1.ConditionFalse }

// Conditions are those of one object.
type Conditions []Condition

// Get returns the zero Condition for a type that is absent.
func (all Conditions) Get(conditionType string) Condition {
	if i := slices.IndexFunc(all, func(c Condition) bool { return c.Type == conditionType }); i >= 0 {
		return all[i]
	}
	return Condition{}
}
