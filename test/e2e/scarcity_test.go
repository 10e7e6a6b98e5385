package e2e

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// This file has the faults in which devices, storage capacity or priority decide.

const (
	// localClass provisions a volume on the node that the scheduler chooses. Its driver reports its capacity.
	localClass  = "local-disk"
	localDriver = "lvm.example.com"
	gpuTemplate = "gpu"
)

func (b *blueprint) nodesOf(pool string) (names []string) {
	for _, node := range b.nodes {
		if node.Labels["pool"] == pool {
			names = append(names, node.Name)
		}
	}
	return names
}

// addGPUs gives the nodes of a pool some, and the namespaces a template that asks for one.
func (b *blueprint) addGPUs(pool string, count int, selectors ...string) {
	b.equipment = append(b.equipment, pt.DeviceClass(pt.GPUDriver, pt.GPUDriver), pt.DeviceTemplate(gpuTemplate, pt.Devices(pt.GPUDriver, 1, selectors...)))
	for _, node := range b.nodesOf(pool) {
		b.equipment = append(b.equipment, pt.GPUs(node, "a100", count))
	}
}

// addDisks gives the nodes of a pool some storage, and the workload a claim on that.
func (b *blueprint) addDisks(pool, size string) bool {
	b.equipment = append(b.equipment, pt.MeteredDriver(localDriver), pt.LateClass(localClass, localDriver))
	for _, node := range b.nodesOf(pool) {
		b.equipment = append(b.equipment, pt.Capacity(node, localClass, size))
	}
	b.app().claimClass = localClass
	return b.app().kind == "StatefulSet" && b.before == nil
}

// withPriority leaves the value to admission.
func (b *blueprint) withPriority(value int32, policy v1.PreemptionPolicy) pt.Option {
	class := pt.PriorityClass(value, policy)
	b.equipment = append(b.equipment, class)
	return func(p *v1.Pod) { p.Spec.PriorityClassName = class.Name }
}

// filler is a workload of another team that takes most of the room.
func (b *blueprint) filler(options ...pt.Option) service {
	return service{name: "filler", kind: "Deployment", milliCPU: b.nodeCPU / 4, mebibytes: 128, replicas: int32(4 * b.generalNodes)}.with(options...)
}

// makeModest leaves the workload nothing to get stuck on but the fault.
func (b *blueprint) makeModest() bool {
	b.app().replicas, b.app().milliCPU, b.app().options = min(b.app().replicas, 4), 250, nil
	return b.app().kind != "DaemonSet" && b.before == nil
}

func deviceFaults() []fault {
	addPool := func(b *blueprint, options ...func(*v1.Node)) {
		b.addPool("accel", max(b.zones, 1+b.IntN(2)), b.nodeCPU, options...)
		b.addGPUs("accel", oneOf(b.Rand, 2, 4, 8))
	}
	return []fault{
		{"all devices are allocated", "place", func(b *blueprint) bool {
			each := 1 + b.IntN(2)
			b.addGPUs("general", each)
			b.app().replicas = int32(each*b.generalNodes + 1 + b.IntN(3))
			return b.edit(pt.DevicesFrom(gpuTemplate)) && b.isScalable()
		}},
		{"rivals for the devices", "place", func(b *blueprint) bool {
			b.addGPUs("general", 2)
			rival := service{name: "trainer", kind: "Deployment", milliCPU: 100, mebibytes: 128, replicas: int32(2*b.generalNodes - 1 + b.IntN(4))}
			b.rivals = append(b.rivals, rival.with(pt.DevicesFrom(gpuTemplate)))
			return b.edit(pt.DevicesFrom(gpuTemplate)) && b.isScalable()
		}},
		{"devices behind a taint", "place", func(b *blueprint) bool {
			addPool(b, pt.Taint("accel", "yes"))
			return b.edit(pt.DevicesFrom(gpuTemplate)) && b.isScalable()
		}},
		{"devices outside the selector", "place", func(b *blueprint) bool {
			addPool(b)
			return b.edit(pt.DevicesFrom(gpuTemplate), pt.Selects("pool", "general")) && b.isScalable()
		}},
		{"a silent DRA driver", byHand, func(b *blueprint) bool {
			b.addGPUs("general", 0)
			b.chore = &chore{"repair the kubelet plugin of the DRA driver", func(s *site) {
				for _, node := range b.nodesOf("general") {
					published := pt.GPUs(node, "a100", 4)
					update(s.incident, &resourcev1.ResourceSlice{}, published.Name, func(slice *resourcev1.ResourceSlice) { slice.Spec.Devices = published.Spec.Devices })
				}
			}}
			return b.makeModest() && b.edit(pt.DevicesFrom(gpuTemplate))
		}},
		{"a slip in a device selector", byHand, func(b *blueprint) bool {
			b.addGPUs("general", 4, pt.OfModel(oneOf(b.Rand, "A100", "a-100")))
			b.chore = &chore{"create the ResourceClaimTemplate gpu again with the selector " + pt.OfModel("a100"), func(s *site) {
				s.kubectl("delete", "resourceclaimtemplate", gpuTemplate)
				s.create(pt.DeviceTemplate(gpuTemplate, pt.Devices(pt.GPUDriver, 1, pt.OfModel("a100"))))
				s.kubectl("delete", "pods", "--all", "--wait=false")
			}}
			return b.makeModest() && b.app().kind != "Job" && b.edit(pt.DevicesFrom(gpuTemplate))
		}},
		{"a claim that is allocated elsewhere", byHand, func(b *blueprint) bool {
			b.addGPUs("general", 2)
			b.equipment = append(b.equipment, pt.DeviceClaim("shared", pt.Devices(pt.GPUDriver, 1)))
			isSuited := b.makeModest() && b.app().kind == "Deployment"
			b.app().replicas, b.app().maxUnavailable = 2, "Recreate"
			b.edit(pt.Avoids("app", v1.LabelHostname))
			mended := b.app().with(pt.DevicesFrom(gpuTemplate))
			b.chore = &chore{"give each pod devices of its own", func(s *site) { s.applyObjects(mended.object()) }}
			return isSuited && b.edit(pt.DeviceClaims("shared"))
		}},
	}
}

func capacityFaults() []fault {
	publish := func(b *blueprint) func(*site) {
		return func(s *site) {
			s.kubectl("delete", "csistoragecapacities", "--all")
			for _, node := range b.nodesOf("general") {
				s.create(pt.Capacity(node, localClass, "100Gi"))
			}
		}
	}
	return []fault{
		{"storage behind a taint", "place", func(b *blueprint) bool {
			b.addPool("storage", max(b.zones, 2), b.nodeCPU, pt.Taint("storage", "yes"))
			return b.addDisks("storage", "100Gi")
		}},
		{"a claim that is too large", byHand, func(b *blueprint) bool {
			b.chore = &chore{"of the storage that the class " + localClass + " has", publish(b)}
			return b.makeModest() && b.addDisks("general", "100Mi")
		}},
		{"no capacity is published", byHand, func(b *blueprint) bool {
			b.chore = &chore{"repair the provisioner of the CSI driver " + localDriver, publish(b)}
			return b.makeModest() && b.addDisks("none", "0")
		}},
	}
}

func priorityFaults() []fault {
	return []fault{
		{"a class that never preempts", "count", func(b *blueprint) bool {
			b.rivals = append(b.rivals, b.filler())
			b.app().milliCPU = b.nodeCPU / 4
			return b.edit(b.withPriority(1000, v1.PreemptNever)) && b.isScalable()
		}},
		{"too few victims", "count", func(b *blueprint) bool {
			b.app().milliCPU, b.app().replicas = b.nodeCPU*3/10, int32(3*b.generalNodes+1+b.IntN(3))
			return b.edit(b.withPriority(1000, v1.PreemptLowerPriority)) && b.isScalable()
		}},
		{"preempted", "count", func(b *blueprint) bool {
			b.rivals = append(b.rivals, b.filler(b.withPriority(2000, v1.PreemptLowerPriority)))
			b.app().image = ""
			return b.before != nil && b.isScalable()
		}},
		{"a DaemonSet that is crowded out", "count", func(b *blueprint) bool {
			b.withPriority(5000, v1.PreemptLowerPriority)
			b.bystanders = slices.DeleteFunc(b.bystanders, func(other service) bool { return other.kind == "Deployment" })
			b.addPool("spare", 2, 2*b.nodeCPU, pt.Taint("spare", "yes"))
			large := service{name: "large", kind: "Deployment", milliCPU: b.nodeCPU * 7 / 10, mebibytes: 128, replicas: 2}
			b.bystanders = append(b.bystanders, large.with(pt.Tolerates("spare", "yes"), prefers("pool", "general")))
			b.app().milliCPU = b.nodeCPU * 4 / 10
			return !b.isScalable() && b.before == nil
		}},
	}
}

func prefers(key, value string) pt.Option {
	term := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}}}}
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{{Weight: 100, Preference: term}}}}
	}
}

// equip creates a blueprint's equipment. The other team gets the templates too.
func (s *site) equip(equipment []ctrlclient.Object) {
	s.create(equipment...)
	for _, object := range equipment {
		if _, isTemplate := object.(*resourcev1.ResourceClaimTemplate); isTemplate {
			s.elsewhere.create(object)
		}
	}
}

// removeEquipment is for when the pods have gone. It waits for the claims, which would keep their devices from the next incident.
func (s *site) removeEquipment() {
	s.kubectl("delete", "priorityclasses", "--field-selector=metadata.name!=system-node-critical,metadata.name!=system-cluster-critical", "--wait=false")
	s.deleteAll(&storagev1.CSIStorageCapacity{}, &storagev1.CSIDriver{})
	_ = s.objects.Delete(s.ctx, pt.LateClass(localClass, localDriver)) // Most incidents have none.
	if s.Minor < 34 {
		return
	}
	s.deleteAll(&resourcev1.ResourceClaim{}, &resourcev1.ResourceClaimTemplate{}, &resourcev1.ResourceSlice{}, &resourcev1.DeviceClass{})
	s.until("the claims are gone", func() bool {
		var claims resourcev1.ResourceClaimList
		return s.objects.List(s.ctx, &claims) == nil && len(claims.Items) == 0
	})
}
