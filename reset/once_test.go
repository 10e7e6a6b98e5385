package reset_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/fake"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/reset"
)

func (h *harness) once(ctx context.Context, options reset.Options, pods ...*v1.Pod) ([]string, error) {
	var given []*v1.Pod
	for _, pod := range pods {
		h.add(pod)
		given = append(given, pod.DeepCopy())
	}
	results, err := reset.Once(ctx, h.client, append(pods, nil, pods[0]), options)
	assert.Equal(h.t, given, pods, "the pods are not modified")
	return outcomes(results), err
}

func TestOnceRestoresFirstAndPassesOnARefusedSlot(t *testing.T) {
	bubble(t, func(h *harness) {
		h.failWrites(func(name string) error { return map[string]error{"a": errForbidden}[name] })
		got, err := h.once(h.t.Context(), reset.Options{MaxOutstanding: 3, Cooldown: reset.Off, Policy: reset.OlderThan(time.Second)},
			stale("d"), stale("c"), stale("b"), stale("a"), pt.Pod("fresh", pt.Verdict(time.Now())), stale("newer", pt.Annotation(`{"v":2}`)),
			pt.Pod("due", pt.Outstanding(ago(time.Hour), ago(time.Minute))), pt.Pod("not-due", pt.Outstanding(ago(time.Hour), ago(time.Second))))
		assert.Equal(t, []string{"due restored", "a failed", "b reset", "c reset", "d skipped", "newer skipped"}, got)
		assert.ErrorIs(t, err, reset.ErrWriteFailed)
		assert.True(t, apierrors.IsForbidden(err))
	})
}

func TestOnceGivesUpOnEndlessErrors(t *testing.T) {
	for _, cause := range []error{apierrors.NewConflict(v1.Resource("pods"), "", nil), apierrors.NewServiceUnavailable("down"), apierrors.NewTooManyRequests("busy", 0)} {
		bubble(t, func(h *harness) {
			h.failWrites(func(string) error { return cause })
			got, err := h.once(h.t.Context(), reset.Options{}, stale("pod"))
			assert.Equal(t, []string{"pod failed"}, got)
			assert.ErrorIs(t, err, cause)
			assert.Equal(t, 5, h.patches())
		})
	}
}

func TestOnceSkipsTheRestWhenCancelled(t *testing.T) {
	bubble(t, func(h *harness) {
		ctx, cancel := context.WithCancel(h.t.Context())
		time.AfterFunc(1500*time.Millisecond, cancel)
		got, err := h.once(ctx, reset.Options{WriteQPS: 1, Workers: 1}, stale("a"), stale("b"), stale("c"))
		assert.Equal(t, []string{"a reset", "b reset", "c skipped"}, got)
		assert.ErrorIs(t, err, context.Canceled)
	})
}

func TestOnceListsNodesForTheNodesPolicy(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(pt.Node("new", "4", ago(time.Minute)))
		got, err := h.once(h.t.Context(), reset.Options{Policy: reset.OnNewNodes(reset.NodesOptions{})}, stale("fits"), stale("large", pt.CPU("5")))
		require.NoError(t, err)
		assert.Equal(t, []string{"fits reset"}, got)
	})
}

func TestInvalidOptions(t *testing.T) {
	for i, options := range []reset.Options{
		{RestoreAfter: -1}, {Cooldown: -time.Second}, {MaxOutstanding: -1}, {WriteQPS: float32(math.NaN())}, {Workers: reset.Off},
		{Policy: reset.OlderThan(-1)}, {Policy: reset.Before(time.Now().Add(time.Hour))}, {Policy: reset.OnNewNodes(reset.NodesOptions{Settle: -1})},
	} {
		_, err := reset.Once(t.Context(), fake.NewClientset(), nil, options)
		assert.ErrorIs(t, err, reset.ErrInvalidOptions, "case %d", i)
	}
	_, err := reset.Once(t.Context(), nil, nil, reset.Options{})
	assert.ErrorIs(t, err, reset.ErrInvalidOptions)
	_, err = reset.NewLoop(fake.NewClientset(), nil, reset.Options{})
	assert.ErrorIs(t, err, reset.ErrInvalidOptions)
}
