package reset_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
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

// podLists returns the field selectors of the lists of running pods so far.
func (h *harness) podLists() (selectors []string) {
	for _, action := range h.client.Actions() {
		if list, ok := action.(clienttesting.ListAction); ok && action.GetResource().Resource == "pods" {
			switch fields := list.GetListRestrictions().Fields.String(); {
			case strings.Contains(fields, "spec.nodeName!="):
				selectors = append(selectors, "all")
			case !strings.Contains(fields, "phase"):
				selectors = append(selectors, fields)
			}
		}
	}
	return selectors
}

func (h *harness) runOnNewNodes(options reset.Options) {
	options.Policy = reset.OnNewNodes(reset.NodesOptions{})
	h.run(options)
}

func TestVerdictIsStaleOnlyIfThePodFitsNow(t *testing.T) {
	written := func() pt.Option { return pt.Written(ago(time.Hour)) }
	bubble(t, func(h *harness) {
		h.add(stale("spread", written(), pt.Spreads("web", v1.LabelTopologyZone)))
		h.runOnNewNodes(reset.Options{})
		h.add(pt.Node("no-zone", "2", time.Now()))
		assert.Empty(t, h.after(time.Hour))
		assert.Empty(t, h.podLists(), "the nodes alone rule it out")

		h.add(stale("large", written(), pt.CPU("3")), pt.Pod("running", pt.On("full"), pt.CPU("2")), pt.Node("full", "4", time.Now()))
		assert.Empty(t, h.after(time.Hour))
		assert.Equal(t, []string{"spec.nodeName=full"}, h.podLists(), "the node's own pods rule it out")
		assert.Equal(t, []string{"large", "spread"}, slices.Sorted(slices.Values(h.demand())))

		h.add(stale("volcano", written(), func(p *v1.Pod) { p.Spec.SchedulerName = "volcano" }), stale("claim", written(), pt.Claims("absent")))
		h.after(time.Hour)
		h.add(pt.Node("free", "4", time.Now()))
		assert.Equal(t, []string{"3h0m10s large reset", "3h1m10s large restored"}, h.after(time.Hour))
		lists := len(h.podLists())
		assert.Empty(t, h.after(24*time.Hour))
		assert.Len(t, h.podLists(), lists, "an idle loop reads nothing")
	})
}

func TestReadsAreBoundedWhileANodeFlaps(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("pod", pt.Written(ago(time.Hour)), pt.Joins("absent", v1.LabelHostname)))
		h.runOnNewNodes(reset.Options{})
		for i := range 240 {
			h.add(pt.Node(fmt.Sprint(i), "4", time.Now()))
			assert.Empty(t, h.after(15*time.Second))
		}
		assert.InDelta(t, 60, len(slices.DeleteFunc(h.podLists(), func(s string) bool { return s != "all" })), 3)
	})
}

func TestNothingIsResetOnAnOldCheck(t *testing.T) {
	bubble(t, func(h *harness) {
		h.add(stale("a", pt.CPU("3")), stale("b", pt.CPU("3")))
		h.runOnNewNodes(reset.Options{MaxOutstanding: 1, RestoreAfter: 5 * time.Minute})
		h.add(pt.Node("new", "4", time.Now()))
		assert.Equal(t, []string{"10s a reset"}, h.after(time.Minute))
		h.add(pt.Pod("running", pt.On("new"), pt.CPU("3")))
		assert.Equal(t, []string{"5m10s a restored"}, h.after(time.Hour))
	})
}

func TestUnreadPodsMakeNothingStale(t *testing.T) {
	for failure, want := range map[error][]string{errForbidden: nil, errUnavailable: {"1m10s pod reset"}} {
		bubble(t, func(h *harness) {
			h.add(stale("pod"))
			nodes, err := reset.NewNodeTracker(reset.NodesOptions{}, nil)
			require.NoError(t, err)
			h.newLoop(lister.Options{}, reset.Options{Policy: nodes})
			stop, err := nodes.Follow(h.t.Context(), h.client, h.pods)
			require.NoError(t, err)
			defer stop()
			h.runLoop()
			h.client.Lock()
			h.client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
				return time.Since(h.start) < time.Minute, nil, failure
			})
			h.client.Unlock()

			h.add(pt.Node("new", "4", time.Now()))
			assert.Empty(t, h.after(time.Minute))
			assert.Contains(t, nodes.Unchecked(), "running pods (not read)")
			assert.Equal(t, want, h.after(time.Minute))
		})
	}
}

func TestPassesCheckTheClusterAfterLoad(t *testing.T) {
	bubble(t, func(h *harness) {
		pods := []*v1.Pod{stale("fits", pt.CPU("1")), stale("no-room", pt.CPU("3"))}
		node := pt.Node("new", "4", ago(time.Minute))
		h.add(pods[0], pods[1], node, pt.Pod("running", pt.On("new"), pt.CPU("2")))
		nodes, err := reset.NewNodeTracker(reset.NodesOptions{}, nil)
		require.NoError(t, err)
		nodes.Load([]*v1.Node{node}, pods)
		results, err := reset.Once(h.t.Context(), h.client, pods, reset.Options{Policy: nodes, DryRun: true})
		require.NoError(t, err)
		assert.Equal(t, []string{"fits reset"}, outcomes(results))

		h.newLoop(lister.Options{}, reset.Options{Policy: reset.OnNewNodes(reset.NodesOptions{})})
		results, err = h.RunOnce(h.t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"fits restored"}, outcomes(results))
	})
}

func TestSnapshotThatLacksSomethingErrsTowardsNotStale(t *testing.T) {
	const sawBoth = "0/2 nodes are available: 2 Insufficient cpu."
	for _, c := range []struct {
		pod       *v1.Pod
		complete  fit.Kind
		unchecked string
	}{
		{stale("written", pt.Message(sawBoth), pt.Written(ago(time.Hour))), fit.Pods, ""},
		{stale("counts-one-node"), fit.Pods, ""},
		{stale("counts-both", pt.Message(sawBoth)), fit.Pods, "managedFields"},
		{stale("no-running-pods", pt.Written(ago(time.Hour))), fit.Nodes, "running pods"},
	} {
		cluster := fit.New(fit.Options{})
		cluster.Set(pt.Node("old", "4", ago(2*time.Hour)))
		cluster.Set(pt.Node("new", "4", ago(time.Minute)))
		cluster.MarkComplete(fit.Nodes, c.complete)
		nodes, err := reset.NewNodeTracker(reset.NodesOptions{}, nil)
		require.NoError(t, err)
		nodes.LoadCluster(cluster, []*v1.Pod{c.pod})
		assert.Equal(t, c.unchecked == "", reset.IsStale(nodes, c.pod, time.Now()), c.pod.Name)
		assert.Contains(t, fmt.Sprint(nodes.Unchecked()), c.unchecked, c.pod.Name)
	}
}

func TestPodThatWaitsForItsProvisionerHasItsRoom(t *testing.T) {
	for _, wasRefusedFirst := range []bool{false, true} {
		bubble(t, func(h *harness) {
			claim := pt.Claim("data", "late")
			claim.Annotations = map[string]string{"volume.kubernetes.io/selected-node": "new"}
			h.add(pt.LateClass("late", "disk.example.com"), claim, stale("db", pt.CPU("3"), pt.Claims("data")), stale("no-room", pt.CPU("3")), stale("fits", pt.CPU("1")))
			h.runOnNewNodes(reset.Options{})
			h.add(pt.Node("new", "4", time.Now()))
			if wasRefusedFirst {
				h.change("db", pt.Message("other words"))
			}
			assert.Equal(t, []string{"10s fits reset"}, h.after(time.Minute))
		})
	}
}
