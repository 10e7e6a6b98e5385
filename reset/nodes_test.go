package reset_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	pt "github.com/unschedwatch/unschedwatch/internal/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

func TestWrappedNodeTrackerSettlesAndResets(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("mine"), stale("other"))
		nodes, err := reset.NewNodeTracker(reset.NodesOptions{}, nil)
		require.NoError(t, err)
		onlyMine := reset.PolicyFunc(func(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
			at, isStale := nodes.StaleAt(pod, verdict)
			return at, isStale && pod.Name == "mine"
		})
		h.newLoop(lister.Options{}, reset.Options{Policy: onlyMine, Nodes: nodes})
		stop, err := nodes.Follow(h.t.Context(), h.client, h.pods)
		require.NoError(t, err)
		defer stop()
		h.runLoop()
		assert.Empty(t, h.after(time.Minute))
		assert.NoError(t, nodes.Err())

		h.add(pt.Node("new", "4", time.Now()))
		assert.Equal(t, []string{"1m10s mine reset"}, h.after(time.Minute))
	})
}

func TestLoadedNodeTrackerNeedsNoCluster(t *testing.T) {
	pods := []*v1.Pod{stale("fits"), stale("large", pt.CPU("5"))}
	for settle, want := range map[time.Duration]string{reset.Off: "fits reset", time.Hour: "fits skipped"} {
		nodes, err := reset.NewNodeTracker(reset.NodesOptions{Settle: settle}, nil)
		require.NoError(t, err)
		nodes.Load([]*v1.Node{pt.Node("new", "4", ago(time.Minute))}, pods)
		results, err := reset.Once(t.Context(), nil, pods, reset.Options{Policy: nodes, DryRun: true})
		require.NoError(t, err)
		assert.Equal(t, []string{want}, outcomes(results))
	}
}

func TestNodeTrackerRefusesBadArguments(t *testing.T) {
	_, err := reset.NewNodeTracker(reset.NodesOptions{Settle: -1}, nil)
	assert.ErrorIs(t, err, reset.ErrInvalidOptions)
	nodes, err := reset.NewNodeTracker(reset.NodesOptions{}, nil)
	require.NoError(t, err)
	_, err = nodes.Follow(t.Context(), nil, nil)
	assert.ErrorIs(t, err, reset.ErrInvalidOptions)
	_, err = reset.Once(t.Context(), nil, nil, reset.Options{Nodes: nodes, DryRun: true})
	assert.ErrorContains(t, err, "needs a Policy")
}
