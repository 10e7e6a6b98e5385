package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

func TestExampleAutoscaler(t *testing.T) {
	autoscaler := must(controlplane.BuildWithRace(t.Context(), "examples/autoscaler"))(t)
	cluster := withScheduler(t).Cluster
	// Each case has the cluster to itself, and starts with pods for two nodes.
	run := func(name string, test func(e *env, start func(...string) *process, nodes func() int)) {
		t.Run(name, func(t *testing.T) {
			in := inNamespace(t, cluster).incident()
			defer in.clear()
			in.examplePods("first", 4)
			start := func(args ...string) *process {
				return in.spawn(autoscaler, append([]string{"-interval=300ms", "-boot=2s", "-max-nodes=8"}, args...)...)
			}
			test(in.env, start, func() int { return len(must(in.Client.CoreV1().Nodes().List(in.ctx, metav1.ListOptions{}))(t).Items) })
		})
	}
	allPlaced := func(e *env) {
		e.until("all are placed", func() bool { return len(e.inState(conditions.States()...)) == 0 })
	}

	for _, fault := range []string{"zone", "label", "taint"} {
		run(fault+" without the filter", func(e *env, start func(...string) *process, nodes func() int) {
			p := start("-fault="+fault, "-plain-list")
			e.until("it has bought all that it may", func() bool { return nodes() == 8 })
			e.succeeds(p.terminate())
		})
		run(fault, func(e *env, start func(...string) *process, nodes func() int) {
			p := start("-fault=" + fault)
			e.until("it has held the four pods for as many decisions as buy eight nodes", func() bool { return strings.Count(p.Log(), `reason="Held"`) >= 4*24 })
			e.succeeds(p.terminate())
			assert.Equal(e.t, 4, nodes(), "two purchases")
		})
	}
	run("no pod starves", func(e *env, start func(...string) *process, nodes func() int) {
		p := start("-fault=taint", "-faulty-nodes=4", "-hold=4s")
		allPlaced(e)
		assert.Contains(e.t, e.succeeds(p.terminate()).stderr, `reason="Held"`)
		assert.Equal(e.t, 6, nodes())
	})
	run("matching nodes hold nothing back", func(e *env, start func(...string) *process, nodes func() int) {
		p := start("-hold=1h")
		allPlaced(e)
		e.examplePods("second", 4)
		allPlaced(e)
		assert.NotContains(e.t, e.succeeds(p.terminate()).stderr, `reason="Held"`)
		assert.Equal(e.t, 4, nodes())
	})
}

func (e *env) examplePods(prefix string, count int) {
	e.manyPods(prefix, count, podtest.CPU("2"), func(pod *v1.Pod) {
		pod.Spec.NodeSelector = map[string]string{"example.com/pool": "general", v1.LabelTopologyZone: "a"}
	})
}
