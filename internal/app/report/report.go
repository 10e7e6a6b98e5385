// Package report holds the JSON that list, explain and plan print and the monitor
// serves, and the short forms in which both show ages and causes.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/lru"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// List is a released format: fields may be added, but not changed or removed.
type List struct {
	Items []Pod `json:"items"`
}

// Pod is one waiting pod.
type Pod struct {
	Namespace          string           `json:"namespace"`
	Name               string           `json:"name"`
	UID                types.UID        `json:"uid"`
	State              conditions.State `json:"state"`
	Stale              bool             `json:"stale"`
	Since              metav1.Time      `json:"since"`
	LastTransitionTime metav1.Time      `json:"lastTransitionTime"`
	Reason             string           `json:"reason"`
	Message            string           `json:"message"`
	Workload           explain.Workload `json:"workload"`
	Causes             []explain.Cause  `json:"causes"`
	// Departure is set only in a watch, for a pod that no longer waits. The rest is then as it last was.
	Departure lister.Departure `json:"departure,omitempty"`
}

// NewList describes pods, in their order.
func NewList(pods []*v1.Pod, policy reset.Policy, now time.Time) List {
	list := List{Items: make([]Pod, len(pods))}
	parsed := NewCauses()
	for i, pod := range pods {
		list.Items[i] = NewPod(pod, parsed, policy, now)
	}
	return list
}

// NewPod describes one pod.
func NewPod(pod *v1.Pod, parsed Causes, policy reset.Policy, now time.Time) Pod {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	return Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
		State: conditions.StateOf(pod), Stale: reset.IsStale(policy, pod, now),
		Since: metav1.NewTime(conditions.Since(pod)), LastTransitionTime: c.LastTransitionTime,
		Reason: c.Reason, Message: c.Message, Workload: explain.WorkloadOf(pod), Causes: parsed.Of(pod),
	}
}

// Causes remembers what the latest messages were parsed to. It is safe for concurrent use.
type Causes struct{ byVerdict *lru.Cache }

type verdict struct {
	state           conditions.State
	reason, message string
}

// NewCauses returns a Causes that has parsed nothing.
func NewCauses() Causes {
	const remembered = 2048
	return Causes{lru.New(remembered)}
}

// Of is like [explain.Causes], but never nil. The result is shared.
func (parsed Causes) Of(pod *v1.Pod) []explain.Cause {
	c, _ := conditions.Get(pod, v1.PodScheduled)
	key := verdict{conditions.StateOf(pod), c.Reason, c.Message}
	if causes, ok := parsed.byVerdict.Get(key); ok {
		return causes.([]explain.Cause)
	}
	causes := append([]explain.Cause{}, explain.Causes(pod)...)
	parsed.byVerdict.Add(key, causes)
	return causes
}

// MainCause names the first of causes.
func MainCause(causes []explain.Cause) string {
	if len(causes) == 0 {
		return "<none>"
	}
	return causes[0].String()
}

// Age writes the time since a moment as kubectl does.
func Age(since, now time.Time) string {
	if since.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(max(0, now.Sub(since)))
}

// Resources writes a list as "cpu=2, memory=1Gi".
func Resources(list v1.ResourceList) string {
	if len(list) == 0 {
		return "<none>"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		parts = append(parts, fmt.Sprintf("%s=%s", name, new(list[name])))
	}
	return strings.Join(parts, ", ")
}

// Shorten cuts s to at most width characters, and marks the cut.
func Shorten(s string, width int) string {
	if utf8.RuneCountInString(s) <= width {
		return s
	}
	return string([]rune(s)[:max(0, width-3)]) + "..."
}
