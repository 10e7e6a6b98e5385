package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	annotation = "unschedwatch.io/reset"
	nudgeNode  = "nudge.unschedwatch.invalid"
)

// watcher checks invariants 1 to 4 on every version of every pod. It reads etcd,
// so that it misses nothing while the API server restarts, and it uses none of
// the code under test.
type watcher struct {
	mu         sync.Mutex
	pods       map[string]*history // By key in etcd.
	counts     totals
	violations []string
	// calmSince, if set, holds the resets made since then to their deadline.
	calmSince time.Time
}

type totals struct {
	versions, resets, restores, nudges, bindsAfterReset int
	// longestCalmResetMS is the longest that a reset lasted while no fault struck.
	longestCalmResetMS int64
}

type history struct {
	pod    *v1.Pod
	resets int
	// verdict is the time that the latest reset replaced.
	verdict metav1.Time
	// resetAt and restoredAt are by the writers' clocks.
	resetAt, restoredAt time.Time
	// outstandingSince is by ours, and zero unless a reset is outstanding.
	outstandingSince time.Time
}

func watchEtcd(t *testing.T, url string) *watcher {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{url}})
	require.NoError(t, err)
	t.Cleanup(func() { _ = etcd.Close() })
	w := &watcher{pods: map[string]*history{}}
	background(t, func(ctx context.Context) {
		for batch := range etcd.Watch(ctx, "/registry/pods/", clientv3.WithPrefix(), clientv3.WithRev(1)) {
			for _, event := range batch.Events {
				var pod *v1.Pod
				if event.Type == clientv3.EventTypePut {
					pod = &v1.Pod{}
					_, _, err := scheme.Codecs.UniversalDeserializer().Decode(event.Kv.Value, nil, pod)
					assert.NoError(t, err)
				}
				w.see(string(event.Kv.Key), pod)
			}
		}
		assert.Error(t, ctx.Err(), "the watch on etcd ended early")
	})
	return w
}

// see takes in the next version under key, which is nil after a deletion.
func (w *watcher) see(key string, pod *v1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts.versions++
	h := w.pods[key]
	switch {
	case h == nil:
		w.pods[key] = &history{pod: pod}
		return
	case pod == nil:
		w.end(h)
		delete(w.pods, key)
		return
	}
	before, after := condition(h.pod), condition(pod)
	turnedUnknown := after.Status == v1.ConditionUnknown && before.Status != v1.ConditionUnknown
	if turnedUnknown || pod.Annotations[annotation] != h.pod.Annotations[annotation] {
		w.checkOurs(h, pod)
	}
	if pod.Status.NominatedNodeName == nudgeNode && h.pod.Status.NominatedNodeName != nudgeNode {
		w.checkNudge(h, pod)
	}
	if after.Status != v1.ConditionUnknown || pod.DeletionTimestamp != nil {
		w.end(h)
	}
	if h.resets > 0 && h.pod.Spec.NodeName == "" && pod.Spec.NodeName != "" {
		w.counts.bindsAfterReset++
	}
	h.pod = pod
}

func (w *watcher) checkOurs(h *history, pod *v1.Pod) {
	before, after := condition(h.pod), condition(pod)
	if h.pod.Spec.NodeName != "" || h.pod.DeletionTimestamp != nil {
		w.violate(1, h, "written while bound or terminating: %s became %s", before.Status, after.Status)
		return
	}
	if a, b := notOurs(h.pod), notOurs(pod); !equality.Semantic.DeepEqual(a, b) {
		w.violate(2, h, "other fields changed:\n%s", diff.Diff(a, b))
	}
	var record struct {
		UID        types.UID
		RestoredAt time.Time
	}
	if err := json.Unmarshal([]byte(pod.Annotations[annotation]), &record); err != nil || record.UID != pod.UID {
		w.violate(2, h, "the record %s is not this pod's", pod.Annotations[annotation])
	}
	switch {
	case before.Status == v1.ConditionFalse && after.Status == v1.ConditionUnknown:
		w.checkReset(h, before.LastTransitionTime.Time, after.LastTransitionTime.Time)
		w.counts.resets++
		h.resets, h.verdict, h.resetAt, h.outstandingSince = h.resets+1, before.LastTransitionTime, after.LastTransitionTime.Time, time.Now()
		h.restoredAt = time.Time{}
	case before.Status == v1.ConditionUnknown && after.Status == v1.ConditionFalse:
		w.counts.restores++
		h.restoredAt = record.RestoredAt
		if !after.LastTransitionTime.Equal(&h.verdict) {
			w.violate(2, h, "restored to %v, but the verdict was of %v", after.LastTransitionTime, h.verdict)
		}
	default:
		w.violate(3, h, "neither a reset nor a restore: %s became %s", before.Status, after.Status)
	}
}

func (w *watcher) checkNudge(h *history, pod *v1.Pod) {
	w.counts.nudges++
	if h.outstandingSince.IsZero() || h.pod.Spec.NodeName != "" {
		w.violate(1, h, "nominated with no reset outstanding")
	}
	before, after := h.pod.DeepCopy(), pod.DeepCopy()
	before.ManagedFields, after.ManagedFields, after.Status.NominatedNodeName = nil, nil, ""
	if !equality.Semantic.DeepEqual(before, after) {
		w.violate(2, h, "a nudge replaced a nomination, or changed other fields:\n%s", diff.Diff(before, after))
	}
}

func (w *watcher) checkReset(h *history, verdict, now time.Time) {
	if age := min(now.Sub(verdict), now.Sub(h.resetAt)); age < olderThan {
		w.violate(3, h, "reset at the age of %v", age)
	}
	if h.resets == 0 {
		return
	}
	rest := min(now.Sub(verdict), now.Sub(h.resetAt), now.Sub(h.restoredAt))
	if want := min(cooldown<<min(h.resets-1, 4), 12*cooldown); rest < want {
		w.violate(3, h, "reset again after %v, with a cooldown of %v", rest, want)
	}
}

func (w *watcher) end(h *history) {
	if !w.calmSince.IsZero() && h.outstandingSince.After(w.calmSince) {
		lasted := time.Since(h.outstandingSince)
		w.counts.longestCalmResetMS = max(w.counts.longestCalmResetMS, lasted.Milliseconds())
		if lasted > restoreAfter+slack {
			w.violate(4, h, "a reset lasted %v", lasted)
		}
	}
	h.outstandingSince = time.Time{}
}

func (w *watcher) violate(invariant int, h *history, format string, args ...any) {
	w.violations = append(w.violations, fmt.Sprintf("invariant %d: %s: ", invariant, h.pod.Name)+fmt.Sprintf(format, args...))
}

func condition(pod *v1.Pod) *v1.PodCondition {
	for i, c := range pod.Status.Conditions {
		if c.Type == v1.PodScheduled {
			return &pod.Status.Conditions[i]
		}
	}
	return &v1.PodCondition{}
}

// notOurs is pod without what a write may change.
func notOurs(pod *v1.Pod) *v1.Pod {
	pod = pod.DeepCopy()
	pod.ManagedFields = nil
	delete(pod.Annotations, annotation)
	c := condition(pod)
	c.Status, c.LastTransitionTime = "", metav1.Time{}
	return pod
}

func (w *watcher) holdToDeadline(since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calmSince = since
}

func (w *watcher) outstandingBefore(t time.Time) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, h := range w.pods {
		if !h.outstandingSince.IsZero() && h.outstandingSince.Before(t) {
			n++
		}
	}
	return n
}

func (w *watcher) totals() totals {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts
}

func (w *watcher) violationsSoFar() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.violations)
}
