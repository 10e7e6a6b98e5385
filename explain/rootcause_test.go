package explain_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/storage/volume"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestResources(t *testing.T) {
	const gpu = "example.com/gpu"
	wantsGPU := func(name v1.ResourceName) *v1.Pod {
		return stuck("p", asks(name, "1"), says("2 Insufficient "+string(name)))
	}
	sidecar := func(p *v1.Pod) {
		p.Spec.InitContainers = []v1.Container{{Name: "migrate", Resources: v1.ResourceRequirements{Requests: v1.ResourceList{"cpu": resource.MustParse("6")}}}}
	}
	play(t, map[string]scene{
		"fragmented": {
			objects(node("a"), node("b"), node("c", pt.Taint("team", "x")), filler("a", "2500m"), filler("b", "3"), stuck("p", pt.CPU("2"))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("a, the closest of the 2 nodes that it may use, has 1500m free (500m short)", "2500m in total", "from 2 to 1500m", "!team"),
		},
		"too large, though a reserved node is not": {
			objects(node("a"), node("big", pt.Allocatable("cpu", "64"), pt.Taint("team", "x")), stuck("p", pt.CPU("6"))),
			"InsufficientResource(cpu) unknown [ChangeRequest] verified", sayings("from 6 to 4", "at least 6 cpu", "!toleration"),
		},
		"DaemonSets that only a sibling has": {
			objects(node("a"), node("b"), filler("a", "1"), filler("b", "200m", pt.Owner("DaemonSet", "agent")), stuck("p", pt.CPU("3900m"))),
			"InsufficientResource(cpu) unknown [ChangeRequest] verified", sayings("DaemonSet pods take 200m"),
		},
		"an init container asks": {
			objects(node("a"), stuck("p", pt.CPU("1"), sidecar)),
			"InsufficientResource(cpu) unknown [ChangeRequest] verified", sayings("the init container migrate asks for the most cpu: 6"),
		},
		"cores for thousandths":             {objects(node("a"), stuck("p", pt.CPU("500"))), "InsufficientResource(cpu) unknown [ChangeRequest] verified", sayings("did you mean 500m?")},
		"Gi for Mi":                         {objects(node("a"), stuck("p", asks("memory", "512Gi"))), "InsufficientResource(memory) unknown [ChangeRequest] verified", sayings("did you mean 512Mi?")},
		"twice the largest node is no typo": {objects(node("a"), stuck("p", asks("memory", "128Gi"))), "InsufficientResource(memory) unknown [ChangeRequest] verified", sayings("!did you mean")},
		"a small cut and a node, before a deep cut": {
			objects(node("a"), filler("a", "2400m"), stuck("p", pt.CPU("4100m"))), "InsufficientResource(cpu) unknown [ChangeRequest AddNode] verified", sayings("from 4100m to 4;"),
		},
		"many cores are no typo": {objects(node("a"), stuck("p", pt.CPU("64"))), "InsufficientResource(cpu) unknown [ChangeRequest] verified", sayings("!did you mean")},
		"a typo in the name": {
			objects(node("a", pt.Allocatable(gpu, "1")), wantsGPU(gpu+"s")), "InsufficientResource(example.com/gpus) no [ChangeRequest] verified", sayings("did you mean example.com/gpu?"),
		},
		"no such device": {objects(node("a"), wantsGPU(gpu)), "InsufficientResource(example.com/gpu) unknown [AddNode]", sayings("no node advertises any", "device plugin")},
		"a dead plugin on a reserved node": {
			objects(node("a"), node("g", pt.Allocatable(gpu, "0"), pt.Taint(gpu, "")), wantsGPU(gpu)),
			"InsufficientResource(example.com/gpu) unknown [FixDevice AddToleration]", sayings("g seems to have the device"),
		},
		"the device is on a reserved node": {
			objects(node("a"), node("g", pt.Allocatable(gpu, "1"), pt.Taint(gpu, "")), wantsGPU(gpu)),
			"UntoleratedTaint(example.com/gpu) no [AddToleration] verified", sayings("{key: example.com/gpu, operator: Exists, effect: NoSchedule}"),
		},
		"the device is in another pool": {
			objects(node("a", pt.NodeLabel("pool", "web")), node("g", pt.Allocatable(gpu, "1"), pt.NodeLabel("pool", "ml")), pt.With(wantsGPU(gpu), pt.Selects("pool", "web"))),
			"InsufficientResource(example.com/gpu) unknown [ChangeSelector] verified", sayings("though g does", "pool=web to pool=ml"),
		},
		"the device is divided": {
			objects(node("g", pt.Allocatable("example.com/gpu-half", "2"), pt.NodeLabel("gpu", "yes")), wantsGPU(gpu)),
			"InsufficientResource(example.com/gpu) unknown [ChangeRequest] verified", sayings("example.com/gpu-half", "!Repair"),
		},
		"room is coming free": {
			objects(node("a"), filler("a", "3", pt.Terminating), stuck("p", pt.CPU("2"))), "InsufficientResource(cpu) yes [Wait] verified", sayings("finish terminating"),
		},
		"the limit of pods": {objects(node("a", pt.Allocatable("pods", "1")), filler("a", "1"), stuck("p")), "TooManyPods yes [AddNode] verified", sayings("limit of 1 pod")},
		"a DaemonSet's nodes": {
			objects(node("a"), node("b"), node("c"), filler("a", "4"), filler("b", "3950m"),
				stuck("p", pt.CPU("100m"), pt.Pinned("a"), pt.Owner("DaemonSet", "d")), stuck("q", pt.CPU("100m"), pt.Pinned("b"), pt.Owner("DaemonSet", "d"))),
			"InsufficientResource(cpu) no [FreeNode]", sayings("no controller", "2 nodes", "on b: needs 100m cpu, 50m free (50m short)"),
		},
	})
}

func TestSelectorsAndNodes(t *testing.T) {
	pool := func(name string) func(*v1.Node) { return pt.NodeLabel("pool", name) }
	const controlPlane = "node-role.kubernetes.io/control-plane"
	joined := func(n *v1.Node) { n.CreationTimestamp.Time = noon.Add(9 * time.Minute) }
	play(t, map[string]scene{
		"a typo in a key": {objects(node("a", pt.NodeLabel("disktype", "ssd")), stuck("p", pt.Selects("disk-type", "ssd"))), "NodeAffinity(disk-type=ssd) no [ChangeSelector] verified", sayings("did you mean disktype=ssd?")},
		"a typo, and then a taint": {
			objects(node("a"), node("b", pool("batch"), pt.Taint("batch", "")), stuck("p", pt.Selects("pool", "bacth"))),
			"NodeAffinity(pool=bacth), UntoleratedTaint(batch) no [ChangeSelector AddToleration] verified", nil,
		},
		"a zone with no nodes": {
			objects(node("a", pt.NodeLabel(zone, "eu-1a")), stuck("p", pt.Selects(zone, "eu-1b"))),
			"NodeAffinity(topology.kubernetes.io/zone=eu-1b) unknown [AddNode]", sayings("!did you mean", "are eu-1a"),
		},
		"labels that no one node has": {
			objects(node("a", pool("web")), node("b", pt.NodeLabel("disk", "ssd")), stuck("p", pt.Selects("pool", "web"), func(p *v1.Pod) { p.Spec.NodeSelector["disk"] = "ssd" })),
			"NodeAffinity unknown [AddNode]", sayings("needs disk=ssd", "Remove disk=ssd"),
		},
		"its pool is tainted and full": {
			objects(node("a"), node("s", pool("spot"), pt.Taint("spot", "true")), filler("s", "3"), stuck("p", pt.CPU("2"), pt.Selects("pool", "spot"))),
			"UntoleratedTaint(spot), InsufficientResource(cpu) no [AddToleration AddNode] verified", sayings("!ChangeSelector"),
		},
		"a typo in a toleration": {
			objects(node("a"), filler("a", "4"), node("s", pt.Taint("spot", "true")), stuck("p", pt.CPU("1"), pt.Tolerates("spot", "ture"))),
			"UntoleratedTaint(spot) yes [AddToleration] verified", sayings(`did you mean {key: spot, value: "true"`),
		},
		"another team's value is no typo": {
			objects(node("a"), filler("a", "4"), node("s", pt.Taint("team", "red")), stuck("p", pt.CPU("1"), pt.Tolerates("team", "blue"))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("!team"),
		},
		"only the control plane": {objects(node("cp", pt.Taint(controlPlane, "")), stuck("p")), "UntoleratedTaint(" + controlPlane + ") unknown [AddNode]", sayings("worker node", "if it may run on such a node")},
		"Fargate": {
			objects(node("f", pt.Taint("eks.amazonaws.com/compute-type", "fargate"), pt.Allocatable("pods", "1")), filler("f", "1"), stuck("p")),
			"UntoleratedTaint(eks.amazonaws.com/compute-type) unknown [RecreatePod]", sayings("profile", "!toleration"),
		},
		"cordoned, and the rest full": {
			objects(node("a"), node("b", pt.Cordoned, pt.Taint(v1.TaintNodeUnschedulable, "")), filler("a", "4"), stuck("p", pt.CPU("1"))),
			"NodeUnschedulable, InsufficientResource(cpu) yes [FixNode] verified", sayings("Uncordon b"),
		},
		"being removed": {
			objects(node("a", pt.Cordoned, pt.Taint("ToBeDeletedByClusterAutoscaler", "1")), stuck("p")), "NodeUnschedulable yes [AddNode] verified", sayings("being removed", "!ncordon", "!toleration"),
		},
		"no network plugin":   {objects(node("a", pt.NotReady("cni plugin not initialized")), stuck("p")), "NodeNotReady no [FixNode] verified", sayings(`"cni plugin not initialized"`, "!toleration")},
		"one node is unready": {objects(node("a", pt.NotReady("PLEG is not healthy")), node("b"), filler("b", "4"), stuck("p", pt.CPU("1"))), "NodeNotReady, InsufficientResource(cpu) yes [FixNode] verified", sayings("PLEG")},
		"under pressure":      {objects(node("a", pt.Taint(v1.TaintNodeDiskPressure, "")), stuck("p")), "NodePressure yes [FixNode] verified", sayings("disk pressure")},
		"uninitialized":       {objects(node("a", pt.Taint("node.cloudprovider.kubernetes.io/uninitialized", "true")), stuck("p")), "NodeNotReady no [FixNode] verified", sayings("cloud controller manager")},
		"booting":             {objects(node("a"), filler("a", "4"), node("b", pt.NotReady(""), joined), stuck("p", pt.CPU("1"))), "NodeNotReady, InsufficientResource(cpu) yes [Wait] verified", sayings("booting", "!AddNode")},
		"outdated":            {objects(node("a"), filler("a", "4"), pt.Node("b", "4", noon.Add(9*time.Minute)), stuck("p", pt.CPU("1"), pt.Written(noon))), "Outdated(b) no [Wait] verified", nil},
		"long outdated":       {objects(node("a"), filler("a", "4"), pt.Node("b", "4", noon.Add(time.Minute)), stuck("p", pt.CPU("1"), pt.Written(noon))), "Outdated(b) no [FixScheduler]", nil},
		"a plugin of the scheduler's own": {
			objects(node("a"), filler("a", "4"), stuck("p", pt.CPU("1"), says("1 Insufficient cpu, 1 cannot align"))),
			"Other(cannot align), InsufficientResource(cpu) unknown [Other]", sayings("!true"),
		},
	})
}

func TestOtherPods(t *testing.T) {
	in := func(name string) func(*v1.Node) { return pt.NodeLabel(zone, name) }
	web := func(hash string, constraint pt.Option) pt.Option {
		return func(p *v1.Pod) { *p = *pt.With(p, replicaOf("web", hash), constraint) }
	}
	byZone, byHost := pt.Avoids("web", zone), pt.Avoids("web", v1.LabelHostname)
	rolling := func(maxUnavailable string, replicas int32, options ...pt.Option) *appsv1.Deployment {
		d := deploymentOf(replicas, options...)
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(maxUnavailable))}
		return d
	}
	play(t, map[string]scene{
		"a port is held": {
			objects(node("a"), filler("a", "1", pt.HostPort(80), pt.In("edge")), stuck("p", pt.HostPort(80))), "HostPort(80) yes [AddNode] verified", sayings("held by the pod edge/on-a"),
		},
		"a DaemonSet holds the port": {
			objects(node("a"), filler("a", "1", pt.HostPort(80), pt.Owner("DaemonSet", "ingress")), stuck("p", pt.HostPort(80))), "HostPort(80) no [Other] verified", sayings("DaemonSet/ingress"),
		},
		"more replicas than zones": {
			objects(node("a", in("a")), node("b", in("a")), rolling("25%", 2, byZone), filler("a", "1", web("new", byZone)), stuck("p", web("new", byZone))),
			"PodAntiAffinity(topology.kubernetes.io/zone) unknown [ChangePodAffinity ChangeRollout] verified", sayings("at least 2 replicas", "down to the 1 replica"),
		},
		"more replicas than nodes": {objects(node("a"), filler("a", "1", web("one", byHost)), stuck("p", web("one", byHost))), "PodAntiAffinity(kubernetes.io/hostname) yes [AddNode] verified", nil},
		"another pod repels it": {
			objects(node("a", in("a")), filler("a", "1", byZone, pt.Owner("StatefulSet", "db")), stuck("p", pt.Label("app", "web"))),
			"PodAntiAffinity unknown [FreeNode]", sayings("new place for its pod is not known", "anti-affinity of the pod on-a of StatefulSet/db"),
		},
		"a rollout that is deadlocked": {
			objects(node("a"), rolling("25%", 1, pt.HostPort(80)), filler("a", "1", web("old", pt.HostPort(80))), stuck("p", web("new", pt.HostPort(80)))),
			"HostPort(80) yes [ChangeRollout] verified", sayings("deadlocked"),
		},
		"a rollout that is not": {
			objects(node("a"), rolling("1", 1, pt.CPU("3")), filler("a", "3", replicaOf("web", "old")), stuck("p", web("new", pt.CPU("3")))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("!ChangeRollout"),
		},
		"the old revision waits": {
			objects(node("a"), rolling("0", 2, pt.CPU("3")), filler("a", "3", replicaOf("web", "new")), stuck("p", web("old", pt.CPU("3")))),
			"InsufficientResource(cpu) yes [AddNode] verified", sayings("![ChangeRollout]"),
		},
		"the emptiest zone is full": {
			objects(node("a", in("a")), node("b", in("b")), filler("a", "1", pt.Label("app", "web")), filler("b", "4"), stuck("p", pt.CPU("1"), web("one", pt.Spreads("web", zone)))),
			"InsufficientResource(cpu), TopologySpread(topology.kubernetes.io/zone) yes [AddNode] verified", sayings("like b (zone b)"),
		},
		"a tainted node is an empty domain": {
			objects(node("a"), node("b", pt.Taint("team", "x")), filler("a", "1", pt.Label("app", "web")), stuck("p", web("one", pt.Spreads("web", v1.LabelHostname)))),
			"TopologySpread(kubernetes.io/hostname) unknown [ChangeSpread] verified", sayings("nodeTaintsPolicy: Honor", "!toleration", "!AddNode"),
		},
		"a cordoned node is an empty domain": {
			objects(node("a", in("a")), node("b", in("b"), pt.Cordoned), filler("a", "1", pt.Label("app", "web")), stuck("p", web("one", pt.Spreads("web", zone)))),
			"NodeUnschedulable, TopologySpread(topology.kubernetes.io/zone) yes [FixNode] verified", nil,
		},
		"too few domains": {
			objects(node("a", in("a")), filler("a", "1", pt.Label("app", "web")), stuck("p", web("one", pt.Spreads("web", zone)), func(p *v1.Pod) { p.Spec.TopologySpreadConstraints[0].MinDomains = new(int32(3)) })),
			"TopologySpread(topology.kubernetes.io/zone) unknown [ChangeSpread] verified", sayings("Remove minDomains"),
		},
		"only a reserved node has the key": {
			objects(node("a"), node("b", in("b"), pt.Taint("team", "x")), stuck("p", pt.Spreads("web", zone))),
			"TopologySpread(topology.kubernetes.io/zone) unknown [ChangeSpread] verified", sayings("a lacks the label", "!toleration"),
		},
		"a typo in a partner's label": {
			objects(node("a"), filler("a", "1", pt.Label("app", "redis")), stuck("p", pt.Joins("reddis", v1.LabelHostname))), "PodAffinity(app=reddis) no [ChangePodAffinity] verified", sayings("did you mean app=redis?"),
		},
		"the partner is in another namespace": {
			objects(node("a"), filler("a", "1", pt.Label("app", "redis"), pt.In("data")), stuck("p", pt.Joins("redis", v1.LabelHostname))), "PodAffinity(app=redis) no [ChangePodAffinity] verified", sayings("namespaces: [data]"),
		},
		"the partner waits too": {
			objects(node("a"), stuck("p", pt.Joins("redis", v1.LabelHostname)), stuck("redis", pt.Label("app", "redis"), pt.CPU("9"))), "PodAffinity(app=redis) no [Other]", sayings("redis placed first"),
		},
		"the partner's node is full": {
			objects(node("a"), node("b"), filler("a", "3", pt.Label("app", "redis")), stuck("p", pt.CPU("2"), pt.Joins("redis", v1.LabelHostname))),
			"InsufficientResource(cpu) no [ChangeRequest] verified", sayings("must share", "!Move the pod on-a"),
		},
	})
}

func TestVolumes(t *testing.T) {
	in := func(name string) func(*v1.Node) { return pt.NodeLabel(zone, name) }
	user := func(options ...pt.Option) *v1.Pod { return stuck("p", append(options, pt.Claims("data"))...) }
	bound := pt.Claim("data", "", pt.BoundTo("pv"))
	tiedTo := func(key, value string) *v1.PersistentVolume { return pt.Volume("pv", "", "1Gi", pt.TiedTo(key, value)) }
	onDisk := func(pv *v1.PersistentVolume) {
		pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: pv.Name}
	}
	chosen := func(c *v1.PersistentVolumeClaim) { c.Annotations = map[string]string{volume.AnnSelectedNode: "a"} }
	class := pt.LateClass("fast", "disk.example.com")
	failed := event("PersistentVolumeClaim", "data", "ProvisioningFailed", "out of disks", 1)
	oneVolume := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	oneVolume.Spec.Drivers = []storagev1.CSINodeDriver{{Name: "disk.example.com", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}}
	play(t, map[string]scene{
		"no claim":                  {objects(node("a"), user()), "VolumeUnbound(data) no [FixVolume]", sayings("Create the claim data")},
		"a typo in its name":        {objects(node("a"), pt.Claim("date", "fast"), class, user()), "VolumeUnbound(data) no [FixVolume] verified", sayings("did you mean date?")},
		"a typo in its class":       {objects(node("a"), pt.Claim("data", "fats"), class, user()), "VolumeUnbound(data) no [FixVolume] verified", sayings("did you mean fast?")},
		"no such class":             {objects(node("a"), pt.Claim("data", "gp2"), class, user()), "VolumeUnbound(data) no [FixVolume]", sayings("gp2", "there are fast")},
		"the provisioner is silent": {objects(node("a"), pt.Claim("data", "fast", chosen), class, pt.Pod("p", pt.Claims("data"))), "VolumeUnbound(data) no [FixVolume]", sayings("chosen a", "disk.example.com has not made")},
		"the provisioner fails":     {objects(node("a"), pt.Claim("data", "fast"), class, failed, pt.Pod("p", pt.Claims("data"))), "VolumeUnbound(data) no [FixVolume]", sayings("out of disks")},
		"the chosen node is gone":   {objects(node("b"), pt.Claim("data", "fast", chosen), class, user()), "VolumeUnbound(data) no [FixVolume] verified", sayings("selected-node")},
		"the only volume is small": {
			objects(node("a"), pt.Claim("data", "local"), pt.LateClass("local", volume.NotSupportedProvisioner), pt.Volume("pv", "local", "1Mi"), user()), "VolumeUnbound(data) no [FixVolume]", sayings("pv has only 1Mi"),
		},
		"its zone is full": {
			objects(node("a", in("a")), node("b", in("b")), filler("b", "4"), bound, tiedTo(zone, "b"), user(pt.CPU("1"))), "InsufficientResource(cpu) yes [AddNode] verified", sayings("like b", "pv of the claim data is tied to"),
		},
		"its zone has only reserved nodes": {
			objects(node("a", in("a")), node("b", in("b"), pt.Taint("team", "x")), bound, tiedTo(zone, "b"), user()), "VolumeTopology(data) unknown [AddNode]", sayings("that has topology.kubernetes.io/zone=b"),
		},
		"its selector is for another zone": {
			objects(node("a", in("a")), node("b", in("b")), bound, tiedTo(zone, "b"), user(pt.Selects(zone, "a"))), "VolumeTopology(data) no [ChangeSelector] verified", nil,
		},
		"volumes in two zones": {
			objects(node("a", in("a")), node("b", in("b")), bound, tiedTo(zone, "b"), pt.Claim("logs", "", pt.BoundTo("other")), pt.Volume("other", "", "1Gi", pt.TiedTo(zone, "a")), user(pt.Claims("logs"))),
			"VolumeTopology(data) no [FixVolume]", sayings("but the volume other"),
		},
		"its node is gone":    {objects(node("a"), bound, tiedTo(v1.LabelHostname, "b"), user()), "VolumeTopology(data) no [FixVolume]", sayings("no longer exists", "if its data can be lost")},
		"its node is full":    {objects(node("a"), node("b"), filler("b", "4"), bound, tiedTo(v1.LabelHostname, "b"), user(pt.CPU("1"))), "InsufficientResource(cpu) no [FreeNode]", nil},
		"its node is tainted": {objects(node("a"), node("b", pt.Taint("db", "")), bound, tiedTo(v1.LabelHostname, "b"), user()), "UntoleratedTaint(db) no [AddToleration] verified", nil},
		"another pod has it": {
			objects(node("a"), pt.Volume("pv", "", "1Gi"), filler("a", "1", pt.Claims("data")), user(),
				pt.Claim("data", "", pt.BoundTo("pv"), func(c *v1.PersistentVolumeClaim) { c.Spec.AccessModes[0] = v1.ReadWriteOncePod })),
			"VolumeLimit(data) no [FixVolume]", sayings("in use by the pod on-a"),
		},
		"the attach limit": {
			objects(node("a"), oneVolume, bound, pt.Volume("pv", "", "1Gi", onDisk), pt.Claim("logs", "", pt.BoundTo("other")), pt.Volume("other", "", "1Gi", onDisk), filler("a", "1", pt.Claims("logs")), user()),
			"VolumeLimit yes [AddNode] verified", sayings("attach limit of 1 for disk.example.com"),
		},
	})
}

func TestPodsWithNoVerdict(t *testing.T) {
	claiming := func(p *v1.Pod) {
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("one-gpu")}}
	}
	claim := &resourcev1.ResourceClaim{ObjectMeta: meta("one-gpu")}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpus.example.com"}}}
	scheduler := func(name string) pt.Option { return func(p *v1.Pod) { p.Spec.SchedulerName = name } }
	urgent := func(p *v1.Pod) { p.Spec.Priority = new(int32(10)) }
	play(t, map[string]scene{
		"no ResourceClaim": {objects(node("a"), pt.Pod("p", claiming)), "DeviceClaim(one-gpu) no [FixDevice]", sayings("ResourceClaim one-gpu does not exist", "!scheduler")},
		"no DeviceClass": {
			objects(node("a"), claim, &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu.example.com"}}, pt.Pod("p", claiming)),
			"DeviceClaim(gpus.example.com) no [FixDevice]", sayings("did you mean gpu.example.com?"),
		},
		"a typo in the scheduler":     {objects(node("a"), pt.Pod("p", scheduler("default-sheduler"))), "SchedulerSilent(default-sheduler) unknown [FixScheduler] verified", sayings("did you mean")},
		"no such scheduler":           {objects(node("a"), pt.Pod("p", scheduler("batch"))), "SchedulerSilent(batch) unknown [FixScheduler]", sayings(`named "batch" is running`)},
		"just created":                {objects(node("a"), pt.Pod("p", pt.Created(noon.Add(10*time.Minute)))), "SchedulerSilent(default-scheduler) unknown [Wait]", nil},
		"gated":                       {objects(node("a"), pt.Pod("p", pt.Gated)), "SchedulingGate(example.com/gate) no [LiftGate] verified", nil},
		"gated, and too large":        {objects(node("a"), pt.Pod("p", pt.Gated, pt.CPU("5"))), "SchedulingGate(example.com/gate) no [LiftGate]", sayings("would fit no node")},
		"held by Volcano":             {objects(node("a"), pt.Pod("p", scheduler("volcano"), pt.Condition(v1.ConditionFalse, "Schedulable", noon))), "Gang unknown [Other]", nil},
		"preempting":                  {objects(node("node"), filler("node", "4", pt.Terminating), stuck("p", pt.CPU("1"), pt.Nominated, urgent)), "Nomination(node) no [Wait] verified", sayings("preempting 1 pod")},
		"nominated while it is bound": {objects(node("node"), pt.Pod("p", pt.Nominated)), "Nomination(node) no [Wait]", sayings("!preempt")},
		"nominated in vain":           {objects(node("node"), filler("node", "4"), stuck("p", pt.CPU("1"), pt.Nominated)), "InsufficientResource(cpu) yes [AddNode] verified", sayings("still refuses")},
	})
}
