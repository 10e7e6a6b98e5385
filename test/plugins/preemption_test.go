package plugins_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/plugins"
)

// No two generated pods start at one time, and the clusters are too small to be sampled. So the node and the victims must be the same too.
func TestPreemptionAgreesWithThePlugins(t *testing.T) {
	blocked, preempting := 0, 0
	for seed := *firstSeed; blocked < *pairs/100; seed++ {
		ctx, stop := context.WithCancel(t.Context())
		nodes := []int{3, 6, 10}[seed%3]
		generated := clustergen.New(clustergen.Options{Seed: seed, Nodes: nodes, Running: 7 * nodes, Waiting: 200, Minor: 37, Preempts: true})
		scheduler, err := plugins.New(ctx, generated.Objects())
		require.NoError(t, err)
		model := clustergen.Model(generated.Objects()...)
		before := clustergen.Answers(model, generated.Waiting[:10])
		for _, pod := range generated.Waiting {
			if result := model.Check(pod); result.State() != fit.Blocked || len(result.Unchecked()) > 0 {
				continue
			}
			node, victims, err := scheduler.Preemption(ctx, pod)
			require.NoError(t, err)
			ours, preempts := model.Preemption(pod, nil)
			require.Equal(t, node, ours.Node, "seed %d, %s", seed, pod.Name)
			var names []string
			for _, victim := range ours.Victims {
				names = append(names, victim.Name)
			}
			require.ElementsMatch(t, podtest.Names(victims), names, "seed %d, %s", seed, pod.Name)
			if blocked++; preempts {
				preempting++
			}
		}
		require.Equal(t, before, clustergen.Answers(model, generated.Waiting[:10]), "the dry runs have changed the model")
		stop()
	}
	t.Logf("%d pods that fit no node, of which %d preempt", blocked, preempting)
	assert.Greater(t, preempting, blocked/10)
}
