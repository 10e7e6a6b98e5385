package fit_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestNodeKinds(t *testing.T) {
	local := func(n *v1.Node) { n.Labels["disks.example.com/node"] = n.Name }
	model := clustergen.Model(
		pt.Node("a", "4", noon, local, pt.NotReady("")), pt.Node("b", "4", noon, local), pt.Node("c", "4", noon, local, pt.Allocatable(v1.ResourceMemory, "63Gi")),
		pt.Node("larger", "8", noon, local), pt.Node("tainted", "4", noon, local, pt.Tainted), pt.Node("zoned", "4", noon, local, pt.NodeLabel(v1.LabelTopologyZone, "b")),
		pt.Pod("agent-a", pt.On("a"), pt.Owner("DaemonSet", "agent"), pt.CPU("1"), pt.HostPort(80)), pt.Pod("agent-b", pt.On("b"), pt.Owner("DaemonSet", "agent"), pt.CPU("1"), pt.HostPort(80)),
		pt.Pod("proxy-c", pt.On("c"), pt.Owner("Node", "c"), pt.CPU("500m")), pt.Pod("web", pt.On("c"), pt.CPU("2")))
	var got []string
	kinds := model.NodeKinds()
	for _, kind := range kinds {
		got = append(got, fmt.Sprint(len(kind.Nodes), " like ", kind.Nodes[0].Name, " less ", new(kind.Overhead()).Cpu()))
	}
	assert.Equal(t, []string{"3 like c less 1500m", "1 like larger less 0", "1 like tainted less 0", "1 like zoned less 0"}, got)

	grown := model.Clone()
	require.NoError(t, grown.AddNode(kinds[0], "new"))
	assert.Error(t, grown.AddNode(kinds[0], "a"))
	assert.Len(t, model.Nodes(), 6)
	assert.Len(t, grown.NodeKinds()[0].Nodes, 4)
	assert.Equal(t, "2500m", new(grown.Free("new")).Cpu().String())
	assert.Len(t, grown.PodsOn("new"), 2)
	answer, _ := grown.Check(pt.Pod("pod", pt.HostPort(80), pt.Selects("disks.example.com/node", "c"))).Node("new")
	assert.Equal(t, []fit.Code{fit.NodeAffinity, fit.HostPort}, []fit.Code{answer.Blockers[0].Code, answer.Blockers[1].Code})
}
