package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const zone = v1.LabelTopologyZone

// staging is one kind of incident.
type staging struct {
	name string
	// want is the workload's kind, the root causes, whether a new node helps, and the first fix's actions.
	want  string
	stage func(in *incident)
	// mend is for a first fix that the model cannot try, or that is to wait. It does what that fix says.
	mend func(in *incident)
}

// playIncidents stages each, applies its first fix, and sees one more pod placed.
func playIncidents(t *testing.T, stagings []staging) {
	e := withControllers(t)
	for _, s := range stagings {
		t.Run(s.name, func(t *testing.T) {
			in := inNamespace(t, e.Cluster).incident()
			defer in.clear()
			s.stage(in)
			g := in.untilExplained(s.want)
			in.expectFromTheCommand(g)

			before := in.placed()
			if s.mend != nil {
				s.mend(in)
			} else {
				require.True(t, g.Fixes[0].Verified)
				in.apply(g.Fixes[0])
			}
			in.until("one more pod is placed", func() bool {
				return slices.ContainsFunc(in.placed(), func(name string) bool { return !slices.Contains(before, name) })
			})
		})
	}
}

// deleteFiller is for a fix that is never verified, as it deletes a pod which nothing makes again.
func deleteFiller(in *incident) {
	assert.Contains(in.t, in.groups()[0].NextStep, "the pod on-a")
	in.delete("on-a")
}

func pool(name string) func(*v1.Node) { return pt.NodeLabel("pool", name) }

func inZone(name string) func(*v1.Node) { return pt.NodeLabel(zone, name) }

func asksFor(name v1.ResourceName) pt.Option {
	return func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Limits = v1.ResourceList{name: resource.MustParse("1")}
	}
}

func (in *incident) daemonSet(name, cpu string) {
	labels := map[string]string{"app": name}
	spec := appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: template(pt.CPU(cpu), pt.Label("app", name))}
	in.create(&appsv1.DaemonSet{ObjectMeta: named(name), Spec: spec})
}

func TestFixesForResourcesAndNodes(t *testing.T) {
	const gpu = "example.com/gpu"
	playIncidents(t, []staging{
		{"fragmentation", "Deployment InsufficientResource(cpu) yes [AddNode]", func(in *incident) {
			in.node("a", "4")
			in.node("b", "4")
			in.node("reserved", "16", pt.Taint("team", "ml"))
			in.fill("a", "3")
			in.fill("b", "2500m")
			in.deploy(1, pt.CPU("2"))
		}, nil},
		{"DaemonSet overhead", "Deployment InsufficientResource(cpu) unknown [ChangeRequest]", func(in *incident) {
			in.node("a", "4")
			in.daemonSet("agent", "200m")
			in.until("the agent runs", func() bool { return len(in.pods()) == 1 && in.pods()[0].Spec.NodeName != "" })
			in.deploy(1, pt.CPU("3900m"))
		}, nil},
		{"a slip of unit", "Deployment InsufficientResource(cpu) unknown [ChangeRequest]", func(in *incident) {
			in.node("a", "4")
			in.deploy(1, pt.CPU("250"))
		}, nil},
		{"a slip in a resource", "Deployment InsufficientResource(example.com/gpus) no [ChangeRequest]", func(in *incident) {
			in.node("a", "4", pt.Allocatable(gpu, "1"))
			in.deploy(1, asksFor(gpu+"s"))
		}, nil},
		{"a dead device plugin", "Deployment InsufficientResource(example.com/gpu) unknown [FixDevice]", func(in *incident) {
			in.node("a", "4", pt.NodeLabel("example.com/gpu.present", "true"))
			in.deploy(1, asksFor(gpu))
		}, func(in *incident) {
			in.kubectl("patch", "node", "a", "--subresource=status", "-p", `{"status":{"allocatable":{"example.com/gpu":"1"}}}`)
		}},
		{"a DaemonSet on a full node", "DaemonSet InsufficientResource(cpu) no [FreeNode]", func(in *incident) {
			in.node("a", "4")
			in.fill("a", "4")
			in.daemonSet("app", "100m")
		}, deleteFiller},
		{"a CronJob", "CronJob TooManyPods yes [AddNode]", func(in *incident) {
			in.node("a", "4", pt.Allocatable(v1.ResourcePods, "1"))
			in.fill("a", "1")
			job := batchv1.JobSpec{Template: template(func(p *v1.Pod) { p.Spec.RestartPolicy = v1.RestartPolicyNever })}
			in.create(&batchv1.CronJob{ObjectMeta: named("app"), Spec: batchv1.CronJobSpec{Schedule: "@yearly", JobTemplate: batchv1.JobTemplateSpec{Spec: job}}})
			in.kubectl("create", "job", "first", "--from=cronjob/app", "-n", in.ns)
			in.kubectl("create", "job", "second", "--from=cronjob/app", "-n", in.ns)
			in.untilCount(conditions.Unschedulable, 2)
			assert.Len(in.t, in.groups(), 1)
		}, nil},
		{"a slip in a selector", "Deployment NodeAffinity(pool=genreal) no [ChangeSelector]", func(in *incident) {
			in.node("a", "4", pool("general"))
			in.deploy(1, pt.Selects("pool", "genreal"))
		}, nil},
		{"a tainted and full pool", "Deployment UntoleratedTaint(spot), InsufficientResource(cpu) no [AddToleration AddNode]", func(in *incident) {
			in.node("a", "4")
			in.node("s", "4", pool("spot"), pt.Taint("spot", "true"))
			in.fill("s", "3")
			in.deploy(1, pt.CPU("2"), pt.Selects("pool", "spot"))
		}, nil},
		{"a slip in a toleration", "Deployment UntoleratedTaint(team) no [AddToleration]", func(in *incident) {
			in.node("a", "4", pt.Taint("team", "payments"))
			in.deploy(1, pt.Tolerates("team", "payment"))
		}, nil},
		{"a cordon", "Deployment NodeUnschedulable yes [FixNode]", func(in *incident) {
			in.node("a", "4", pt.Cordoned)
			in.deploy(1)
		}, nil},
		{"no network plugin", "Deployment NodeNotReady no [FixNode]", func(in *incident) {
			in.node("a", "4", pt.NotReady("cni plugin not initialized"))
			in.deploy(1)
		}, nil},
		{"an uninitialized node", "Deployment NodeNotReady no [FixNode]", func(in *incident) {
			in.node("a", "4", pt.Taint("node.cloudprovider.kubernetes.io/uninitialized", "true"))
			in.deploy(1)
		}, nil},
		{"an outdated verdict", "Deployment Outdated(b) no [Wait]", func(in *incident) {
			in.node("a", "1")
			in.deploy(1, pt.CPU("2"))
			in.untilCount(conditions.Unschedulable, 1)
			nextSecond()
			in.PauseScheduler()
			in.node("b", "4")
		}, func(in *incident) { in.ResumeScheduler() }},
	})
}

func TestFixesForOtherPodsAndVolumes(t *testing.T) {
	onDisk := func(pv *v1.PersistentVolume) {
		pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: pv.Name}
	}
	// bind makes a claim, and waits for the controller to bind it to a new volume.
	bind := func(in *incident, name string, mode v1.PersistentVolumeAccessMode, options ...func(*v1.PersistentVolume)) {
		pv, claim := pt.Volume(in.ns+name, "", "1Gi", append(options, onDisk)...), pt.Claim(name, "")
		pv.Spec.AccessModes[0], claim.Spec.AccessModes[0], claim.Spec.VolumeName = mode, mode, pv.Name
		in.create(pv, claim)
		in.kubectl("wait", "pvc/"+name, "-n", in.ns, "--for=jsonpath={.status.phase}=Bound")
	}
	twoZones := func(in *incident) {
		in.node("a", "4", inZone("a"))
		in.node("b", "4", inZone("b"))
	}
	playIncidents(t, []staging{
		{"a host port", "Deployment HostPort(80) yes [AddNode]", func(in *incident) {
			in.node("a", "4")
			in.fill("a", "1", pt.HostPort(80))
			in.deploy(1, pt.HostPort(80))
		}, nil},
		{"more replicas than zones", "Deployment PodAntiAffinity(" + zone + ") unknown [ChangePodAffinity ChangeRollout]", func(in *incident) {
			twoZones(in)
			in.deploy(3, pt.Avoids("app", zone))
			in.untilPlaced(2)
		}, nil},
		{"a deadlocked rollout", "Deployment PodAntiAffinity(kubernetes.io/hostname) yes [ChangeRollout]", func(in *incident) {
			twoZones(in)
			in.deploy(2, pt.Avoids("app", v1.LabelHostname))
			in.untilPlaced(2)
			in.kubectl("rollout", "restart", "deploy/app", "-n", in.ns)
		}, nil},
		{"a StatefulSet that was rolled back", "StatefulSet NodeAffinity(pool=none) unknown [RecreatePod]", func(in *incident) {
			in.node("a", "4")
			in.create(&appsv1.StatefulSet{ObjectMeta: named("app"), Spec: appsv1.StatefulSetSpec{Selector: appSelector(), Template: template()}})
			in.untilPlaced(1)
			for _, next := range []v1.PodTemplateSpec{template(pt.Selects("pool", "none")), template()} {
				update(in, &appsv1.StatefulSet{}, "app", func(s *appsv1.StatefulSet) { s.Spec.Template = next })
				if len(in.placed()) > 0 { // No kubelet will make it ready, so the rollout needs a push.
					in.kubectl("wait", "sts/app", "-n", in.ns, "--for=jsonpath={.status.observedGeneration}=2")
					in.delete("app-0")
					in.untilCount(conditions.Unschedulable, 1)
				}
			}
		}, func(in *incident) { in.delete("app-0") }},
		{"a full domain", "Deployment InsufficientResource(cpu), TopologySpread(" + zone + ") yes [AddNode]", func(in *incident) {
			twoZones(in)
			in.fill("b", "4")
			in.deploy(2, pt.CPU("1"), pt.Spreads("app", zone))
			in.untilPlaced(1)
		}, nil},
		{"a tainted domain", "Deployment TopologySpread(kubernetes.io/hostname) unknown [ChangeSpread]", func(in *incident) {
			if in.Minor < 26 {
				in.t.Skip("nodeTaintsPolicy is on from 1.26")
			}
			in.node("a", "4")
			in.node("b", "4", pt.Taint("team", "ml"))
			in.deploy(2, pt.Spreads("app", v1.LabelHostname))
			in.untilPlaced(1)
		}, nil},
		{"a slip in a topology key", "Deployment TopologySpread(zone) no [ChangeSpread]", func(in *incident) {
			twoZones(in)
			in.deploy(1, pt.Spreads("app", "zone"))
		}, nil},
		{"a slip in a partner", "Deployment PodAffinity(app=cahce) no [ChangePodAffinity]", func(in *incident) {
			in.node("a", "4")
			in.fill("a", "1", pt.Label("app", "cache"))
			in.deploy(1, pt.Joins("cahce", v1.LabelHostname))
		}, nil},
		{"a volume in a full zone", "StatefulSet InsufficientResource(cpu) yes [AddNode]", func(in *incident) {
			twoZones(in)
			in.fill("b", "4")
			bind(in, "data", v1.ReadWriteOnce, pt.TiedTo(zone, "b"))
			in.create(&appsv1.StatefulSet{ObjectMeta: named("app"), Spec: appsv1.StatefulSetSpec{Selector: appSelector(), Template: template(pt.CPU("1"), pt.Claims("data"))}})
		}, nil},
		{"a volume in another zone", "Deployment VolumeTopology(data) no [ChangeSelector]", func(in *incident) {
			twoZones(in)
			bind(in, "data", v1.ReadWriteOnce, pt.TiedTo(zone, "b"))
			in.deploy(1, pt.Claims("data"), pt.Selects(zone, "a"))
		}, nil},
		{"a slip in a claim", "Deployment VolumeUnbound(upload) no [FixVolume]", func(in *incident) {
			in.node("a", "4")
			bind(in, "uploads", v1.ReadWriteOnce)
			in.deploy(1, pt.Claims("upload"))
		}, nil},
		{"a slip in a class", "Deployment VolumeUnbound(data) no [FixVolume]", func(in *incident) {
			in.node("a", "4")
			in.create(pt.LateClass("local-ssd", volume.NotSupportedProvisioner), pt.Volume(in.ns, "local-ssd", "1Gi", onDisk), pt.Claim("data", "localssd"))
			in.deploy(1, pt.Claims("data"))
		}, nil},
		{"a claim that is held", "Deployment VolumeLimit(data) no [FixVolume]", func(in *incident) {
			if in.Minor < 27 {
				in.t.Skip("ReadWriteOncePod is on from 1.27")
			}
			in.node("a", "4")
			bind(in, "data", v1.ReadWriteOncePod)
			in.fill("a", "1", pt.Claims("data"))
			in.deploy(1, pt.Claims("data"))
		}, deleteFiller},
		{"the attach limit", "Deployment VolumeLimit yes [AddNode]", func(in *incident) {
			in.node("a", "4")
			limit := storagev1.CSINodeDriver{Name: "disk.example.com", NodeID: "a", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}
			in.create(&storagev1.CSINode{ObjectMeta: named("a"), Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{limit}}})
			bind(in, "data", v1.ReadWriteOnce)
			bind(in, "logs", v1.ReadWriteOnce)
			in.fill("a", "1", pt.Claims("logs"))
			in.deploy(1, pt.Claims("data"))
		}, nil},
		{"a silent provisioner", "Deployment VolumeUnbound(data) no [FixVolume]", func(in *incident) {
			in.node("a", "4")
			in.create(pt.LateClass("disk", "disk.example.com"), pt.Claim("data", "disk"))
			in.deploy(1, pt.Claims("data"))
		}, func(in *incident) {
			claim := must(in.Client.CoreV1().PersistentVolumeClaims(in.ns).Get(in.ctx, "data", metav1.GetOptions{}))(in.t)
			in.create(pt.Volume(in.ns, "disk", "1Gi", onDisk, func(pv *v1.PersistentVolume) {
				pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: in.ns, Name: claim.Name, UID: claim.UID}
			}))
		}},
	})
}

func TestFixesBeyondTheScheduler(t *testing.T) {
	limitPods := func(in *incident) {
		in.node("a", "4")
		in.create(&v1.ResourceQuota{ObjectMeta: named("team"), Spec: v1.ResourceQuotaSpec{Hard: v1.ResourceList{v1.ResourceRequestsCPU: resource.MustParse("500m")}}})
		in.kubectl("wait", "quota/team", "-n", in.ns, `--for=jsonpath={.status.used.requests\.cpu}=0`)
	}
	raiseQuota := func(in *incident) {
		assert.Contains(in.t, in.groups()[0].NextStep, "raise requests.cpu from 500m to 1.")
		update(in, &v1.ResourceQuota{}, "team", func(q *v1.ResourceQuota) { q.Spec.Hard[v1.ResourceRequestsCPU] = resource.MustParse("1") })
	}
	full := func(in *incident) {
		in.node("a", "4", pool("web"))
		in.fill("a", "4")
		in.deploy(1, pt.CPU("1"), pt.Selects("pool", "web"))
	}
	expectState := func(in *incident, state explain.AutoscalerState) {
		assert.Equal(in.t, state, in.groups()[0].Autoscaler.State)
	}
	const triggered = "pod triggered scale-up: [{web 1->2 (max: 3)}]"
	playIncidents(t, []staging{
		{"a Deployment over its quota", "Deployment Quota(team) no [RaiseQuota]", func(in *incident) {
			limitPods(in)
			in.deploy(1, pt.CPU("1"))
		}, raiseQuota},
		{"a StatefulSet over its quota", "StatefulSet Quota(team) no [RaiseQuota]", func(in *incident) {
			limitPods(in)
			in.create(&appsv1.StatefulSet{ObjectMeta: named("app"), Spec: appsv1.StatefulSetSpec{Selector: appSelector(), Template: template(pt.CPU("1"))}})
		}, raiseQuota},
		{"a DaemonSet that admission refuses", "DaemonSet Admission no [Other]", func(in *incident) {
			in.node("a", "4")
			in.kubectl("label", "namespace", in.ns, "pod-security.kubernetes.io/enforce=restricted")
			in.daemonSet("app", "1")
		}, func(in *incident) { in.kubectl("label", "namespace", in.ns, "pod-security.kubernetes.io/enforce-") }},
		{"a slip in the scheduler", "Deployment SchedulerSilent(default-schedular) unknown [FixScheduler]", func(in *incident) {
			in.node("a", "4")
			in.deploy(1, func(p *v1.Pod) { p.Spec.SchedulerName = "default-schedular" })
		}, nil},
		{"a gate", "Deployment SchedulingGate(example.com/gate) no [LiftGate]", func(in *incident) {
			if in.Minor < 27 {
				in.t.Skip("gates are on from 1.27")
			}
			in.node("a", "4")
			in.deploy(1, pt.Gated)
		}, nil},
		{"a missing ResourceClaim", "Deployment DeviceClaim(gpu) no [FixDevice]", func(in *incident) {
			if in.Minor < 34 {
				in.t.Skip("resource.k8s.io/v1 is served from 1.34")
			}
			in.node("a", "4")
			in.create(&resourcev1.ResourceClaim{ObjectMeta: named("other")})
			in.deploy(1, func(p *v1.Pod) {
				p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
			})
		}, func(in *incident) { in.create(&resourcev1.ResourceClaim{ObjectMeta: named("gpu")}) }},
		{"preemption", "Deployment Nomination(a) no [Wait]", func(in *incident) {
			in.node("a", "4")
			in.fill("a", "4")
			in.deploy(1, pt.CPU("1"), func(p *v1.Pod) { p.Spec.PriorityClassName = "system-cluster-critical" })
		}, func(in *incident) { in.delete("on-a") }},
		{"Cluster Autoscaler adds a node", "Deployment InsufficientResource(cpu) yes [Wait]", func(in *incident) {
			full(in)
			in.event("cluster-autoscaler", "TriggeredScaleUp", triggered)
		}, func(in *incident) {
			expectState(in, explain.ScalingUp)
			in.addNodeLike("a")
		}},
		{"Cluster Autoscaler fails", "Deployment InsufficientResource(cpu) yes [FixAutoscaler]", func(in *incident) {
			full(in)
			in.event("cluster-autoscaler", "TriggeredScaleUp", triggered)
			in.alsoSaved = [][]string{{"get", "configmaps", "--field-selector=metadata.name=cluster-autoscaler-status"}}
			in.kubectl("create", "configmap", "cluster-autoscaler-status", "-n", "kube-system",
				"--from-literal=status=nodeGroups: [{name: web, scaleUp: {status: Backoff, backoffInfo: {errorMessage: sold out}}}]")
		}, func(in *incident) {
			expectState(in, explain.ScaleUpFailed)
			in.kubectl("delete", "configmap", "cluster-autoscaler-status", "-n", "kube-system")
			in.addNodeLike("a")
		}},
		{"Karpenter is at its limit", "Deployment InsufficientResource(cpu) yes [FixAutoscaler]", func(in *incident) {
			full(in)
			in.untilCount(conditions.Unschedulable, 1)
			in.alsoSaved = [][]string{{"get", "events.events.k8s.io"}}
			in.create(&eventsv1.Event{
				ObjectMeta: named("limit"), Regarding: v1.ObjectReference{Kind: "Pod", Namespace: in.ns, Name: in.inState(conditions.Unschedulable)[0].Name},
				EventTime: metav1.NowMicro(), ReportingController: "karpenter", ReportingInstance: "karpenter-0", Action: "Provision", Type: v1.EventTypeWarning,
				Reason: "FailedScheduling", Note: `Failed to schedule pod, all available instance types exceed limits for nodepool "web"`,
			})
		}, func(in *incident) {
			expectState(in, explain.NotScalingUp)
			in.addNodeLike("a")
		}},
	})
}
