package trim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func throughWire(t *testing.T, decode func([]byte) (runtime.Object, error), pod *v1.Pod) *v1.Pod {
	encoded, err := pod.Marshal()
	require.NoError(t, err)
	decoded, err := decode(encoded)
	require.NoError(t, err)
	clear(encoded)
	return decoded.(*v1.Pod)
}

func whole(encoded []byte) (runtime.Object, error) {
	pod := &v1.Pod{}
	return pod, pod.Unmarshal(encoded)
}

// rarePods have what the generator does not make, and each is not a plain fit.
func rarePods() []*v1.Pod {
	return []*v1.Pod{
		pt.Pod("mounts", func(p *v1.Pod) {
			p.Spec.Containers[0].VolumeMounts = []v1.VolumeMount{{Name: "plain"}, {Name: "bound", BindMountOptions: []string{"noexec"}}}
		}),
		pt.Pod("host-users", func(p *v1.Pod) { p.Spec.HostNetwork, p.Spec.HostUsers = true, new(false) }),
		pt.Pod("gang", func(p *v1.Pod) { p.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: new("train")} }),
		pt.Pod("devices", func(p *v1.Pod) { p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu"}} }),
		pt.Pod("foreign", func(p *v1.Pod) { p.Spec.SchedulerName = "volcano" }),
	}
}

func TestTrimmingChangesNoAnswerOfTheModel(t *testing.T) {
	for _, pod := range rarePods() {
		assert.NotEqual(t, fit.Fits, clustergen.Model(pt.Node("node", "1", noon)).Check(pod).State(), pod.Name)
	}
	trimmer, running := trim.NewPods(), trim.NewRunningPods(false).Decode
	for seed := range uint64(20) {
		generated := clustergen.Small(seed)
		objects := generated.Objects()
		for i, object := range objects {
			entry, typed := catalog.Of(object)
			objects[i], _ = entry.Trim(typed)
			if pod, isPod := object.(*v1.Pod); isPod && seed%2 == 0 {
				objects[i] = throughWire(t, running, pod)
			}
		}
		pods := append(rarePods(), generated.Waiting...)
		var trimmed []*v1.Pod
		for _, pod := range pods {
			trimmed = append(trimmed, trimmer.Trim(pod))
		}
		require.Equal(t, clustergen.Answers(clustergen.Model(generated.Objects()...), pods), clustergen.Answers(clustergen.Model(objects...), trimmed), "seed %d", seed)
	}
}

func TestDecodeIsLikeTrim(t *testing.T) {
	full := pt.With(fullPod("a"), pt.Created(noon), pt.Terminating, pt.Nominated, pt.Gated)
	for _, pod := range append(append(rarePods(), full), clustergen.Small(1).Waiting...) {
		assert.Equal(t, trim.NewPods().Trim(throughWire(t, whole, pod)), throughWire(t, trim.NewPods().Decode, pod))
	}
}
