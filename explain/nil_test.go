package explain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestNothingIsKnownOfANilCluster(t *testing.T) {
	groups := explain.GroupsIn(nil, []*v1.Pod{stuck("p")}, explain.Options{})
	require.Len(t, groups, 1)
	expectCoherent(t, "nil cluster", groups[0])
	assert.Equal(t, fit.Unknown, groups[0].Fit.State)
	assert.Equal(t, explain.Unknown, groups[0].NewNodeHelps)
	assert.Empty(t, explain.GroupsIn(nil, nil, explain.Options{}))
}

func TestNilPodsAndNodesAreSkipped(t *testing.T) {
	pod := stuck("p", pt.CPU("8"))
	pods := []*v1.Pod{nil, pod, nil}
	assert.Equal(t, explain.Groups([]*v1.Pod{pod}, []*v1.Node{node("a")}), explain.Groups(pods, []*v1.Node{nil, node("a")}))
	assert.Equal(t, explain.Requests([]*v1.Pod{pod}), explain.Requests(pods))
	assert.Equal(t, []*v1.Pod{nil, pod, nil}, pods, "the caller's slice is left as it is")
}

func TestANilPodHasNoCausesAndNoWorkload(t *testing.T) {
	assert.Empty(t, explain.Causes(nil))
	assert.Zero(t, explain.WorkloadOf(nil))
	assert.Zero(t, new(explain.Related).WorkloadOf(nil))
}

func TestANilRelatedReadsAsEmpty(t *testing.T) {
	var related *explain.Related
	assert.Equal(t, explain.Workload{Kind: "Job", Name: "report"}, related.WorkloadOf(stuck("p", pt.Owner("Job", "report"))))
	assert.Zero(t, related.WorkloadOf(nil))
}

func TestRelatedIgnoresNilObjects(t *testing.T) {
	related := &explain.Related{}
	related.Set(nil)
	related.Set((*v1.Event)(nil))
	assert.Zero(t, *related)
}
