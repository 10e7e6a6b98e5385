package explain_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const gpus = pt.GPUDriver

// wantsGPUs returns the class, a pod called p, its claim, and some more objects.
func wantsGPUs(count int64, selectors []string, more ...runtime.Object) []runtime.Object {
	return append(more, pt.DeviceClass(gpus, gpus), pt.DeviceClaim("mine", pt.Devices(gpus, count, selectors...)), stuck("p", pt.DeviceClaims("mine")))
}

// holds returns a running pod, and the claim by which it has some devices of a slice.
func holds(slice *resourcev1.ResourceSlice, name string, devices []string, options ...pt.Option) []runtime.Object {
	pod := pt.With(pt.Pod(name, pt.On(*slice.Spec.NodeName), pt.DeviceClaims(name)), options...)
	return objects(slice, pod, pt.Allocate(pt.DeviceClaim(name, pt.Devices(gpus, int64(len(devices)))), slice, pod, devices...))
}

func TestDevices(t *testing.T) {
	overheated := pt.GPUs("a", "a100", 1)
	overheated.Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: "example.com/overheated", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	repair := &resourcev1.DeviceTaintRule{Spec: resourcev1.DeviceTaintRuleSpec{
		DeviceSelector: &resourcev1.DeviceTaintSelector{Pool: new("a")}, Taint: resourcev1.DeviceTaint{Key: "example.com/repair", Effect: resourcev1.DeviceTaintEffectNoSchedule},
	}}
	repair.Name = "rack-7"
	backing := pt.DeviceClass(gpus, gpus)
	backing.Spec.ExtendedResourceName = new("example.com/gpu")
	halfTainted := pt.GPUs("a", "a100", 2)
	halfTainted.Spec.Devices[0].Taints = overheated.Spec.Devices[0].Taints
	// Each of two devices takes all of one card, and only the second is wanted.
	cores := map[string]resourcev1.Counter{"cores": {Value: resource.MustParse("7")}}
	partitions, card := pt.GPUs("a", "a100", 2), pt.GPUs("a", "a100", 0)
	card.Name, card.Spec.SharedCounters = "card", []resourcev1.CounterSet{{Name: "card", Counters: cores}}
	card.Spec.Pool.ResourceSliceCount, partitions.Spec.Pool.ResourceSliceCount = 2, 2
	for i := range partitions.Spec.Devices {
		partitions.Spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: cores}}
	}
	shareable, share := pt.GPUs("a", "a100", 1), pt.Devices(gpus, 1)
	shareable.Spec.Devices[0].AllowMultipleAllocations = new(true)
	shareable.Spec.Devices[0].Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse("40Gi")}}
	share.Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("60Gi")}}
	leftOver := pt.GPUs("a", "a100", 1)

	play(t, map[string]scene{
		"no slice anywhere": {
			wantsGPUs(1, nil, node("a")), "DeviceClaim(gpu.example.com) no [FixDevice]", sayings("has published no ResourceSlice for any node", "Install or repair the DRA driver"),
		},
		"no slice on the node that has the hardware": {
			wantsGPUs(1, nil, node("a"), node("b", pt.NodeLabel("example.com/gpu.present", "true"))), "DeviceClaim(gpu.example.com) unknown [FixDevice]",
			sayings("on b,", "no ResourceSlice for the node", "kubelet plugin of the DRA driver gpu.example.com on b"),
		},
		"an empty slice": {
			wantsGPUs(1, nil, node("a"), node("b"), pt.GPUs("b", "a100", 0)), "DeviceClaim(gpu.example.com) unknown [FixDevice]", sayings("on b,", "an empty ResourceSlice"),
		},
		"no match": {
			wantsGPUs(1, []string{pt.OfModel("mi300x")}, node("a"), pt.GPUs("a", "a100", 2), node("b"), pt.GPUs("b", "t4", 2)),
			"DeviceClaim(gpu.example.com) no [FixDevice]", sayings("mi300x", "model: a100, t4", "!did you mean"),
		},
		"a slip in a selector": {
			wantsGPUs(1, []string{pt.OfModel("A100")}, node("a"), pt.GPUs("a", "a100", 2)),
			"DeviceClaim(gpu.example.com) no [FixDevice] verified", sayings("again with the selector " + pt.OfModel("a100")),
		},
		"a slip in the name of an attribute": {
			wantsGPUs(1, []string{`device.attributes["gpu.example.com"].modal == "a100"`}, node("a"), pt.GPUs("a", "a100", 2)),
			"DeviceClaim(gpu.example.com) no [FixDevice] verified", sayings("did you mean model", "again with the selector "+pt.OfModel("a100")),
		},
		"a slip towards a value that no device has": {
			wantsGPUs(1, []string{`device.attributes["gpu.example.com"].modal == "mi300x"`}, node("a"), pt.GPUs("a", "a100", 2)),
			"DeviceClaim(gpu.example.com) no [FixDevice]", sayings("no such key: modal", "the attributes: model, uuid"),
		},
		"a selector that cannot be evaluated": {
			wantsGPUs(1, []string{`device.attributes["gpu.example.com"].product == "a100"`}, node("a"), pt.GPUs("a", "a100", 2)),
			"DeviceClaim(gpu.example.com) no [FixDevice]", sayings("no such key: product", "the attributes: model, uuid"),
		},
		"more than a node has": {
			wantsGPUs(4, nil, node("a"), pt.GPUs("a", "a100", 2)), "DeviceClaim(gpu.example.com) no [FixDevice]", sayings("asks for 4 devices", "has 2 that it could use"),
		},
		"all are allocated": {
			wantsGPUs(1, nil, append(holds(pt.GPUs("a", "a100", 2), "trainer", []string{"gpu-0", "gpu-1"}), node("a"))...),
			"DeviceClaim(gpu.example.com) yes [AddNode] verified", sayings("all 2 that it could use are allocated to the pod default/trainer", "!preempt"),
		},
		"to a pod of a lower priority": {
			wantsGPUs(1, nil, append(holds(pt.GPUs("a", "a100", 1), "trainer", []string{"gpu-0"}, pt.Priority(-5, v1.PreemptNever)), node("a"))...),
			"DeviceClaim(gpu.example.com) yes [AddNode] verified", sayings("the only one that it could use is allocated", "preempts no pod for its DRA devices"),
		},
		"but for one that is tainted": {
			wantsGPUs(1, nil, append(holds(halfTainted, "trainer", []string{"gpu-1"}), node("a"))...),
			"DeviceClaim(gpu.example.com) yes [FixDevice]", sayings("default/trainer", "gpu-0 has example.com/overheated"),
		},
		"to another partition": {
			wantsGPUs(1, []string{`device.attributes["gpu.example.com"].uuid.endsWith("-1")`}, append(holds(partitions, "notebook", []string{"gpu-0"}), card, node("a"))...),
			"DeviceClaim(gpu.example.com) yes [AddNode] verified", sayings("allocated to the pod default/notebook", "!left over"),
		},
		"a share that is too large": {
			objects(node("a"), shareable, pt.DeviceClass(gpus, gpus), pt.DeviceClaim("mine", share), stuck("p", pt.DeviceClaims("mine"))),
			"DeviceClaim(gpu.example.com) no [FixDevice]", sayings("matches memory >= 60Gi; they have memory: 40Gi"),
		},
		"to no pod": {
			wantsGPUs(1, nil, node("a"), leftOver, pt.Allocate(pt.DeviceClaim("old", pt.Devices(gpus, 1)), leftOver, nil, "gpu-0")),
			"DeviceClaim(gpu.example.com) yes [FixDevice]", sayings("the claim default/old, which no pod uses", "delete it if it is left over"),
		},
		"behind a taint": {
			wantsGPUs(1, nil, node("a"), node("b", pt.Taint("gpu", "yes")), pt.GPUs("b", "a100", 2)),
			"UntoleratedTaint(gpu) no [AddToleration] verified", sayings("gpu=yes"),
		},
		"outside the selector": {
			objects(node("a", pt.NodeLabel("pool", "web")), node("b", pt.NodeLabel("pool", "ml")), pt.GPUs("b", "a100", 2), pt.DeviceClass(gpus, gpus),
				pt.DeviceClaim("mine", pt.Devices(gpus, 1)), stuck("p", pt.DeviceClaims("mine"), pt.Selects("pool", "web"))),
			"DeviceClaim(gpu.example.com) no [ChangeSelector] verified", sayings("pool"),
		},
		"tainted by the driver": {
			wantsGPUs(1, nil, node("a"), overheated), "DeviceClaim(gpu.example.com) unknown [FixDevice]", sayings("has example.com/overheated:NoSchedule from its driver"),
		},
		"tainted by a rule": {
			wantsGPUs(1, nil, node("a"), pt.GPUs("a", "a100", 1), repair), "DeviceClaim(gpu.example.com) yes [FixDevice]", sayings("delete DeviceTaintRule/rack-7"),
		},
		"allocated elsewhere": {
			append(holds(pt.GPUs("a", "a100", 2), "shared", []string{"gpu-0"}, pt.CPU("4")),
				node("a"), node("b"), pt.GPUs("b", "a100", 2), pt.DeviceClass(gpus, gpus), stuck("p", pt.CPU("1"), pt.DeviceClaims("shared"))),
			"DeviceClaim(shared), InsufficientResource(cpu) no [FixDevice]", sayings("already allocated on", "devices of its own"),
		},
		"an extended resource": {
			append(holds(pt.GPUs("a", "a100", 1), "trainer", []string{"gpu-0"}), node("a"), backing, stuck("p", asks("example.com/gpu", "1"))),
			"DeviceClaim(gpu.example.com) yes [AddNode] verified", sayings("example.com/gpu", "default/trainer"),
		},
	})
}
