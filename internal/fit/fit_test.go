package fit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/podtest"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func TestFits(t *testing.T) {
	plain, tainted := pt.Node("n", "4", noon), pt.Node("n", "4", noon, pt.Tainted)
	preferred := pt.Node("n", "4", noon, pt.Tainted, func(n *v1.Node) { n.Spec.Taints[0].Effect = v1.TaintEffectPreferNoSchedule })
	tolerates := func(op v1.TolerationOperator) pt.Option {
		return func(p *v1.Pod) {
			p.Spec.Tolerations = []v1.Toleration{{Key: "example.com/starting", Operator: op, Value: ""}}
		}
	}
	overhead := func(p *v1.Pod) { p.Spec.Overhead = p.Spec.Containers[0].Resources.Requests }
	for i, c := range []struct {
		node    *v1.Node
		options []pt.Option
		fits    bool
	}{
		{plain, []pt.Option{pt.CPU("4")}, true},
		{plain, []pt.Option{pt.CPU("4001m")}, false},
		{plain, []pt.Option{pt.CPU("3"), overhead}, false},
		{plain, []pt.Option{pt.Selects(v1.LabelHostname, "n"), pt.Pinned("n")}, true},
		{plain, []pt.Option{pt.Selects("gpu", "yes")}, false},
		{plain, []pt.Option{pt.Pinned("another")}, false},
		{tainted, nil, false},
		{tainted, []pt.Option{tolerates(v1.TolerationOpExists)}, true},
		{tainted, []pt.Option{tolerates(v1.TolerationOpGt)}, false},
		{preferred, nil, true},
	} {
		assert.Equal(t, c.fits, fit.For(pt.Pod("pod", c.options...)).Fits(c.node), "case %d", i)
	}
}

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
		since, usable := fit.UsableSince(node)
		if assert.Equal(t, !want.IsZero(), usable) && usable {
			assert.Equal(t, want, since)
		}
	}
}
