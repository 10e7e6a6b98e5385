package trim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

func fullPod(name string) *v1.Pod {
	return pt.Pod(name, pt.Outstanding(noon, noon), pt.CPU("1"), pt.Owner("Job", "j"), pt.Pinned("n"), pt.Label("a", "b"), func(p *v1.Pod) {
		p.Annotations["large"] = "text"
		p.Spec.InitContainers = []v1.Container{{RestartPolicy: new(v1.ContainerRestartPolicyAlways), Resources: p.Spec.Containers[0].Resources}}
		p.Spec.Volumes = []v1.Volume{{Name: "kube-api-access-" + name}}
		entry := func(at time.Time, field string) metav1.ManagedFieldsEntry {
			return metav1.ManagedFieldsEntry{Time: &metav1.Time{Time: at}, FieldsV1: metav1.NewFieldsV1(
				`{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Ready\"}":{"f:message":{}},"k:{\"type\":\"PodScheduled\"}":{".":{},"` + field + `":{}}}}}`)}
		}
		p.ManagedFields = []metav1.ManagedFieldsEntry{entry(noon, "f:message"), entry(noon.Add(time.Hour), "f:status"), {}}
	})
}

func TestTrimKeepsWhatIsReadAndSharesIt(t *testing.T) {
	trimmer, pod := trim.NewPods(), fullPod("a")
	trimmed := trimmer.Trim(pod)
	assert.Equal(t, fullPod("a"), pod)
	assert.Equal(t, trimmed, trimmer.Trim(trimmed))
	assert.Len(t, trimmed.Annotations, 1)
	assert.Empty(t, trimmed.Spec.Volumes)

	nodes := []*v1.Node{pt.Node("n", "1", noon, pt.Tainted)}
	trimmedNode, _ := catalog.Nodes.Entry().Trim(nodes[0])
	want, got := explain.Groups([]*v1.Pod{pod}, nodes), explain.Groups([]*v1.Pod{trimmed}, []*v1.Node{trimmedNode.(*v1.Node)})
	want[0].Pods, got[0].Pods = nil, nil
	assert.Equal(t, want, got)
	for _, p := range []*v1.Pod{pod, trimmed} {
		at, _ := record.VerdictWrittenAt(p)
		assert.Equal(t, noon, at, "the entry that owns the message counts, not the latest")
	}

	assert.Same(t, &trimmed.Spec.Containers[0], &trimmer.Trim(fullPod("b")).Spec.Containers[0])
	assert.NotEqual(t, trimmed.Spec, trimmer.Trim(pt.With(pod, pt.CPU("2"))).Spec)
}

func BenchmarkTrim(b *testing.B) {
	trimmer, pod := trim.NewPods(), fullPod("a")
	for b.Loop() {
		trimmer.Trim(pod)
	}
}
