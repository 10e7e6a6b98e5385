package plugins_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/plugins"
)

// No two generated pods start at one time, and the clusters are too small to be sampled. So the node and the victims must be the same too.
func TestPreemptionAgreesWithThePlugins(t *testing.T) {
	blocked, preempting, miscounted, unknown := 0, 0, 0, 0
	for seed := *firstSeed; blocked < *pairs/20; seed++ {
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
			blocked++
			node, victims, err := scheduler.Preemption(ctx, pod)
			require.NoError(t, err)
			ours, preempts := model.Preemption(pod, nil)
			if preempts {
				preempting++
			}
			theirChoice, ourChoice := choice{node, podtest.Names(victims)}, choice{node: ours.Node}
			for _, victim := range ours.Victims {
				ourChoice.victims = append(ourChoice.victims, victim.Name)
			}
			if ourChoice.equals(theirChoice) {
				continue
			}
			switch theirChoice.stateAfter(ctx, t, generated.Objects(), pod) {
			case fit.Blocked:
				miscounted++
			case fit.Unknown:
				unknown++
			default:
				assert.Failf(t, "another choice", "seed %d, %s: the plugin takes %v, and the model %v", seed, pod.Name, theirChoice, ourChoice)
			}
		}
		require.Equal(t, before, clustergen.Answers(model, generated.Waiting[:10]), "the dry runs have changed the model")
		stop()
	}
	t.Logf("%d pods that fit no node, of which %d preempt. The plugin's own victims would not let in %d, and with them gone %d are unknown",
		blocked, preempting, miscounted, unknown)
	assert.Greater(t, preempting, blocked/10)
	assert.Less(t, miscounted, blocked/200)
	assert.Less(t, unknown, blocked/1000)
}

// choice is a node and the names of the pods to evict from it. Both are empty if preemption does not help.
type choice struct {
	node    string
	victims []string
}

func (c choice) equals(other choice) bool {
	return c.node == other.node && sets.New(c.victims...).Equal(sets.New(other.victims...))
}

// stateAfter returns how pod would fit the chosen node with the victims gone: blocked if the plugins refuse it, unknown if the model
// cannot tell, and otherwise fits. The plugins do refuse some of their own choices. Their dry run takes a terminating pod off a spread
// that never counted it, and frees a host port or a ReadWriteOncePod claim that a second generated pod still holds.
func (c choice) stateAfter(ctx context.Context, t *testing.T, objects []runtime.Object, pod *v1.Pod) fit.State {
	objects = slices.DeleteFunc(objects, func(object runtime.Object) bool {
		other, isPod := object.(*v1.Pod)
		return isPod && slices.Contains(c.victims, other.Name)
	})
	scheduler, err := plugins.New(ctx, objects)
	require.NoError(t, err)
	refusals, _, err := scheduler.Refusals(ctx, pod)
	require.NoError(t, err)
	if len(refusals[c.node]) > 0 {
		return fit.Blocked
	}
	if onNode, _ := clustergen.Model(objects...).Check(pod).Node(c.node); onNode.State == fit.Unknown {
		return fit.Unknown
	}
	return fit.Fits
}
