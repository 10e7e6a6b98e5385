package explain_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// TestAnswersHoldTogether uses models that lack kinds, and messages that may not match them.
func TestAnswersHoldTogether(t *testing.T) {
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 1))
		generate := func() *clustergen.Cluster {
			return clustergen.New(clustergen.Options{Seed: seed, Nodes: 8, Running: 24, Waiting: 40, Minor: 37, Preempts: seed%2 == 1})
		}
		generated, untouched := generate(), generate()
		for i := range generated.Waiting {
			if message := messages[random.IntN(len(messages))][0]; random.IntN(5) > 0 {
				generated.Waiting[i] = pt.With(generated.Waiting[i], pt.Verdict(noon), pt.Message(message))
				untouched.Waiting[i] = generated.Waiting[i].DeepCopy()
			}
		}
		model := fit.New(clustergen.FitOptions())
		for _, object := range generated.Objects() {
			if seed%3 != 1 || random.IntN(8) > 0 {
				model.Set(object)
			}
		}
		model.MarkComplete(slices.DeleteFunc(clustergen.Kinds(), func(fit.Kind) bool { return seed%3 == 2 && random.IntN(3) == 0 })...)

		options := explain.Options{Now: noon.Add(time.Hour)}
		groups := explain.GroupsIn(model, generated.Waiting, options)
		for _, g := range groups {
			expectCoherent(t, fmt.Sprint("seed ", seed, ", ", g.Fit.Pod), g)
		}
		require.Equal(t, words(groups), words(explain.GroupsIn(model, generated.Waiting, options)), "seed %d: the answer varies", seed)
		require.Equal(t, untouched, generated, "seed %d: an object was modified", seed)
	}
}

const seeds = 15

func expectCoherent(t *testing.T, what string, g explain.Group) {
	require.NotEmpty(t, g.RootCause.Code, what)
	require.NotEmpty(t, g.RootCause.Text, what)
	require.NotEmpty(t, g.Fixes, what)
	assert.LessOrEqual(t, len(g.Fixes), 3, what)
	assert.Equal(t, g.Fixes[0].Text, g.NextStep, what)
	addsOnlyANode := func(fix explain.Fix) bool { return slices.Equal(fix.Actions, []explain.Action{explain.AddNode}) }
	switch i := slices.IndexFunc(g.Fixes, addsOnlyANode); g.NewNodeHelps {
	case explain.No:
		assert.Negative(t, i, "%s: a node is advised", what)
	case explain.Yes:
		isComing := g.Fixes[0].Actions[0] == explain.Wait
		isKarpenters := g.Autoscaler != nil && g.Autoscaler.Source == "karpenter" && g.Fixes[0].Actions[0] == explain.FixAutoscaler
		assert.True(t, isComing || isKarpenters || (i >= 0 && g.Fixes[i].Like != ""), "%s: no kind is named", what)
	}
	for _, fix := range g.Fixes {
		assert.Equal(t, fix.Verified, fix.Of > 0 && fix.Places == fix.Of, "%s: %s", what, fix.Text)
		assert.True(t, len(fix.Add)+len(fix.Manual)+len(fix.Commands) > 0 || slices.Contains(fix.Actions, explain.Wait), "%s: %s has nothing to do", what, fix.Text)
		if pod := fix.Change.Pod; pod != nil {
			assert.False(t, slices.ContainsFunc(pod.Spec.Tolerations[min(len(pod.Spec.Tolerations), len(g.Pods[0].Spec.Tolerations)):], func(t v1.Toleration) bool {
				return t.Key == v1.TaintNodeNotReady || t.Key == v1.TaintNodeUnschedulable
			}), "%s: a node's fault is tolerated", what)
		}
	}
}

// words returns all that is said of groups, a line for each.
func words(groups []explain.Group) (lines []string) {
	for _, g := range groups {
		line := fmt.Sprintf("%s %s. Helps: %s. %s", g.Workload, g.RootCause, g.NewNodeHelps, g.RootCause.Text)
		for _, other := range g.RootCause.Also {
			line += " And: " + other.Text
		}
		for _, fix := range g.Fixes {
			line += fmt.Sprintf(" Fix %v %t: %s %d of %d %v %v %v", fix.Actions, fix.Verified, fix.Text, fix.Places, fix.Of, fix.Add, fix.Manual, fix.Commands)
		}
		for _, finding := range g.Findings {
			line += " Found: " + finding
		}
		if a := g.Autoscaler; a != nil {
			line += fmt.Sprintf(" %s %s: %s", a.Source, a.State, a.Text)
		}
		lines = append(lines, line)
	}
	return lines
}
