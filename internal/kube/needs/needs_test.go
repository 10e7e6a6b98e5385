package needs_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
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
		assert.Equal(t, c.fits, needs.Of(pt.Pod("pod", c.options...)).Fits(c.node), "case %d", i)
	}
}

func TestToleratesAgreesWithTheAPIPackage(t *testing.T) {
	values := []string{"", "a", "5", "7", "05", "+7", "-3", "-0", "0", "99999999999999999999"}
	for _, operator := range []v1.TolerationOperator{"", "Equal", "Exists", "Lt", "Gt", "Other"} {
		for _, key := range []string{"", "key", "other"} {
			for _, effect := range []v1.TaintEffect{"", v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute} {
				for i := range len(values) * len(values) {
					toleration := v1.Toleration{Key: key, Operator: operator, Effect: effect, Value: values[i/len(values)]}
					taint := v1.Taint{Key: "key", Effect: v1.TaintEffectNoSchedule, Value: values[i%len(values)]}
					pod := &v1.Pod{Spec: v1.PodSpec{Tolerations: []v1.Toleration{toleration}}}
					assert.Equal(t, toleration.ToleratesTaint(klog.Logger{}, &taint, true), needs.Of(pod).Tolerates(taint), "%v, %v", toleration, taint)
				}
			}
		}
	}
}

func TestHostPortsAreThoseOfSidecarsAndContainers(t *testing.T) {
	spec := &v1.PodSpec{
		InitContainers: []v1.Container{
			{Ports: []v1.ContainerPort{{HostPort: 1}}},
			{Ports: []v1.ContainerPort{{HostPort: 2}}, RestartPolicy: new(v1.ContainerRestartPolicyAlways)},
		},
		Containers: []v1.Container{{Ports: []v1.ContainerPort{{ContainerPort: 3}, {HostPort: 4}}}},
	}
	assert.Equal(t, []*v1.ContainerPort{{HostPort: 2}, {HostPort: 4}}, needs.HostPorts(spec))
}
