package nodeset_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func TestUsableSince(t *testing.T) {
	later := noon.Add(time.Minute)
	with := func(kind v1.NodeConditionType, status v1.ConditionStatus) *v1.Node {
		return pt.Node("n", "4", noon, func(n *v1.Node) {
			n.Status.Conditions = append(n.Status.Conditions, v1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.NewTime(later)})
		})
	}
	for node, want := range map[*v1.Node]time.Time{
		with(v1.NodeDiskPressure, v1.ConditionTrue):                                              noon,
		with(v1.NodeNetworkUnavailable, v1.ConditionFalse):                                       later,
		with(v1.NodeNetworkUnavailable, v1.ConditionTrue):                                        {},
		with(v1.NodeReady, v1.ConditionUnknown):                                                  {},
		pt.Node("n", "4", noon, pt.Cordoned):                                                     {},
		pt.Node("n", "4", noon, func(n *v1.Node) { n.DeletionTimestamp = &n.CreationTimestamp }): {},
	} {
		since, usable := nodeset.UsableSince(node)
		if assert.Equal(t, !want.IsZero(), usable) && usable {
			assert.Equal(t, want, since)
		}
	}
}

func TestClassesAgreeInTheirTraitsOnly(t *testing.T) {
	zone := func(value string) func(*v1.Node) { return func(n *v1.Node) { n.Labels["zone"] = value } }
	index := nodeset.NewIndex([]*v1.Node{
		pt.Node("a", "4", noon, zone("1")), nil, pt.Node("b", "8", noon, zone("1")),
		pt.Node("c", "4", noon, zone("")), pt.Node("d", "4", noon, pt.Tainted),
	})
	for _, c := range []struct {
		traits nodeset.Traits
		want   []int32
	}{
		{nodeset.Traits{}, []int32{0, 0, 0, 0, 0}},
		{nodeset.Traits{Labels: []string{"zone"}}, []int32{0, 0, 0, 1, 2}},
		{nodeset.Traits{Name: true}, []int32{0, 0, 1, 2, 3}},
		{nodeset.Traits{Taints: true}, []int32{0, 0, 0, 0, 1}},
		{nodeset.Traits{Allocatable: true}, []int32{0, 0, 1, 0, 0}},
	} {
		assert.Equal(t, c.want, index.By(c.traits).ClassAt, "%+v", c.traits)
	}
	assert.Equal(t, 4, index.By(nodeset.Traits{}).Classes[0].Size)
	assert.True(t, index.Lists(v1.ResourceCPU))
	assert.False(t, index.Lists("example.com/gpu"))
}
