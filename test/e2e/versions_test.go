package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

// This stages each difference between versions that docs/fit.md lists. The model
// follows the newest scheduler.
func TestSchedulerDiffersFromTheModel(t *testing.T) {
	if shared.Minor < 31 {
		t.Skip("the model is compared with schedulers from 1.31")
	}
	e := onOwnCluster(t)
	cpu := func(amount string) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
	}
	port := []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	const driver = "csi.example.com"
	volume := func(name string) *v1.PersistentVolume {
		pv := podtest.Volume(name, "", "1Gi")
		pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}
		return pv
	}
	e.createGenerated(&clustergen.Cluster{
		Others: []runtime.Object{
			podtest.Node("node", "4", longAgo), volume("wanted"), volume("left-behind"), podtest.Claim("data", "", podtest.BoundTo("wanted")),
			&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
				{Name: driver, NodeID: "node", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}},
			}}},
			&storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: "left-behind"}, Spec: storagev1.VolumeAttachmentSpec{
				Attacher: driver, NodeName: "node", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("left-behind")},
			}},
		},
		Running: []*v1.Pod{podtest.Pod("running", podtest.Bound, func(p *v1.Pod) {
			p.Spec.InitContainers = []v1.Container{{Name: "sidecar", Image: "app", RestartPolicy: new(v1.ContainerRestartPolicyAlways), Ports: port}}
			// Two cpus are moving from one container to the other.
			p.Spec.Containers = []v1.Container{{Name: "grows", Image: "app"}, {Name: "shrinks", Image: "app"}}
			p.Spec.Containers[0].Resources.Requests = cpu("2")
			p.Status.ContainerStatuses = []v1.ContainerStatus{
				{Name: "grows", Resources: &v1.ResourceRequirements{Requests: cpu("0")}},
				{Name: "shrinks", Resources: &v1.ResourceRequirements{Requests: cpu("2")}},
			}
		})},
		Waiting: []*v1.Pod{
			podtest.Pod("attaches", podtest.Claims("data")),
			podtest.Pod("listens", func(p *v1.Pod) { p.Spec.Containers[0].Ports = port }),
			podtest.Pod("computes", podtest.CPU("2")),
		},
	})
	modelSays, schedulerAccepts := e.compareWithTheScheduler(3)
	assert.Equal(t, map[string]fit.State{"attaches": fit.Blocked, "listens": fit.Blocked, "computes": fit.Fits}, modelSays)
	assert.Equal(t, map[string]bool{"attaches": e.Minor < 32, "listens": e.Minor < 34, "computes": e.Minor < 33 || e.Minor >= 37}, schedulerAccepts)
}

func TestSchedulerDiffersFromTheModelOnDevices(t *testing.T) {
	if shared.Minor < 34 {
		t.Skip("resource.k8s.io/v1 is served from 1.34")
	}
	e := onOwnCluster(t)
	const otherDriver = "fpga.example.com"
	partial := podtest.GPUs("node", "a100", 1)
	partial.Name, partial.Spec.Driver, partial.Spec.Pool.ResourceSliceCount = "partial", otherDriver, 2
	alternatives := resourcev1.DeviceRequest{Name: "devices", FirstAvailable: []resourcev1.DeviceSubRequest{
		{Name: "two", DeviceClassName: podtest.GPUDriver, Count: 2, Selectors: podtest.Selectors(podtest.OfModel("t4"))},
		{Name: "all", DeviceClassName: podtest.GPUDriver, AllocationMode: resourcev1.DeviceAllocationModeAll},
	}}
	e.createGenerated(&clustergen.Cluster{
		Others: []runtime.Object{
			podtest.Node("whole", "4", longAgo), podtest.GPUs("whole", "a100", 2), podtest.DeviceClass(podtest.GPUDriver, podtest.GPUDriver),
			podtest.Node("node", "4", longAgo), partial, podtest.DeviceClass(otherDriver, otherDriver),
			podtest.DeviceClaim("one", podtest.Devices(otherDriver, 1)), podtest.DeviceClaim("alternatives", alternatives),
		},
		Waiting: []*v1.Pod{
			podtest.Pod("partial", podtest.DeviceClaims("one"), podtest.Selects(v1.LabelHostname, "node")),
			podtest.Pod("alternatives", podtest.DeviceClaims("alternatives"), podtest.Selects(v1.LabelHostname, "whole")),
		},
	})
	modelSays, schedulerAccepts := e.compareWithTheScheduler(2)
	assert.Equal(t, map[string]fit.State{"partial": fit.Blocked, "alternatives": fit.Fits}, modelSays)
	assert.Equal(t, map[string]bool{"partial": e.Minor < 35, "alternatives": e.Minor >= 36}, schedulerAccepts)
}

// compareWithTheScheduler returns what the model says of each waiting pod, and whether the scheduler's filters pass any node for it.
func (e *env) compareWithTheScheduler(waiting int) (modelSays map[string]fit.State, schedulerAccepts map[string]bool) {
	w := e.startWitnessedScheduler()
	e.ns = metav1.NamespaceDefault
	e.untilCount(conditions.Unschedulable, waiting)

	pods := e.inState(conditions.Unschedulable)
	model, _, err := lister.FetchCluster(e.ctx, e.Client, pods, lister.ClusterOptions{Fit: clustergen.FitOptions()})
	require.NoError(e.t, err)
	modelSays, schedulerAccepts = map[string]fit.State{}, map[string]bool{}
	for _, pod := range pods {
		modelSays[pod.Name] = model.Check(pod).State()
		schedulerAccepts[pod.Name] = slices.ContainsFunc(model.Nodes(), func(node *v1.Node) bool { return w.saw(pod.Name, node.Name) })
	}
	return modelSays, schedulerAccepts
}
