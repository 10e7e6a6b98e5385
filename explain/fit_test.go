package explain_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestVerdictOnAPodThatFits(t *testing.T) {
	judged := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	small, joined := pt.Node("small", "1", judged.Add(-time.Hour)), pt.Node("joined", "4", judged.Add(time.Minute))
	const twoNodes = "0/2 nodes are available: 2 Insufficient cpu."
	for _, c := range []struct {
		why     string
		options []pt.Option
		says    string
	}{
		{"the node is newer than the last write", []pt.Option{pt.Written(judged)}, "outdated: the node joined "},
		{"the message counts only the older node", nil, "outdated"},
		{"the verdict was written again since", []pt.Option{pt.Written(judged.Add(time.Hour))}, "disagree"},
		{"the message counts the new node", []pt.Option{pt.Message(twoNodes)}, "disagree"},
		{"an older node fits too", []pt.Option{pt.Written(judged), pt.CPU("1")}, "disagree"},
		{"the cause is not modelled", []pt.Option{pt.Written(judged), pt.Message("0/1 nodes are available: 1 Insufficient quota.")}, "Quota is not among"},
	} {
		pod := pt.Pod("pod", append([]pt.Option{pt.Verdict(judged), pt.CPU("2")}, c.options...)...)
		g := explain.GroupsIn(clustergen.Model(small, joined), []*v1.Pod{pod}, explain.Options{Now: judged.Add(2 * time.Minute)})[0]
		assert.Equal(t, fit.Fits, g.Fit.State, c.why)
		assert.Contains(t, fmt.Sprint(g.Findings), c.says, c.why)
	}
}

func TestFitHasTheClosestNodesOrAll(t *testing.T) {
	generated := clustergen.Small(1)
	model := clustergen.Model(generated.Objects()...)
	few := explain.GroupsIn(model, generated.Waiting, explain.Options{})
	all := explain.GroupsIn(model, generated.Waiting, explain.Options{AllNodes: true})
	require.Len(t, few, len(generated.Waiting), "pods with no verdict are checked too")
	for i := range few {
		assert.Len(t, all[i].Fit.Nodes, len(model.Nodes()))
		assert.Equal(t, all[i].Fit.Nodes[:3], few[i].Fit.Nodes)
	}
}

// BenchmarkGroupsIn explains 500 workloads that lack room on 5,000 nodes.
func BenchmarkGroupsIn(b *testing.B) {
	var all []runtime.Object
	for i := range 5000 {
		name := fmt.Sprint("node-", i)
		all = append(all, node(name, pt.NodeLabel(zone, fmt.Sprint(i%3))))
		for j := range 10 {
			all = append(all, pt.Pod(fmt.Sprint(name, "-", j), pt.On(name), pt.CPU("350m"), replicaOf(fmt.Sprint("app", i%500), "one")))
		}
	}
	var waiting []*v1.Pod
	for i := range 500 {
		waiting = append(waiting, stuck(fmt.Sprint("pod-", i), pt.CPU("1"), replicaOf(fmt.Sprint("app", i), "one")))
	}
	model := clustergen.Model(all...)
	for b.Loop() {
		explain.GroupsIn(model, waiting, explain.Options{})
	}
}

func TestAnEmbeddersRuleMayUseAnyCode(t *testing.T) {
	for _, code := range []fit.Code{
		"Licence", fit.UntoleratedTaint, fit.NodeAffinity, fit.InsufficientResource, fit.HostPort, fit.TopologySpread,
		fit.PodAffinity, fit.PodAntiAffinity, fit.VolumeUnbound, fit.VolumeTopology, fit.VolumeLimit,
	} {
		model := fit.New(fit.Options{Rules: []fit.Rule{fit.RuleFunc(func(*v1.Pod) fit.NodeCheck {
			return func(*v1.Node) ([]fit.Blocker, []string) {
				return []fit.Blocker{{Code: code, Detail: "no seat is free"}}, nil
			}
		})}})
		model.Set(node("a"))
		model.MarkComplete(fit.Kinds()...)
		g := explain.GroupsIn(model, []*v1.Pod{stuck("p")}, explain.Options{})[0]
		expectCoherent(t, string(code), g)
		assert.Equal(t, explain.Code(code), g.RootCause.Code)
		assert.Contains(t, g.RootCause.Text, "no seat is free")
		assert.False(t, g.Fixes[0].Verified)
	}
}
