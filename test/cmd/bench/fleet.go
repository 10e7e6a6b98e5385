package main

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const (
	fleetSize = 5_000
	appLabel  = "app.kubernetes.io/name"
	csiDriver = "disk.csi.example.com"
)

func zoneOf(i int) string { return fmt.Sprint("zone-", i%3) }

// fleetNode is a node of the large cluster, with the bulk that a kubelet reports.
// A tenth of them are in a pool of their own, behind a taint.
func fleetNode(i int) *v1.Node {
	n := node(i)
	n.Labels["pool"], n.Labels[v1.LabelTopologyZone], n.Labels[v1.LabelOSStable], n.Labels[v1.LabelArchStable] = "general", zoneOf(i), "linux", "amd64"
	if i%10 == 9 {
		n.Labels["pool"] = "spot"
		n.Spec.Taints = []v1.Taint{{Key: "spot", Effect: v1.TaintEffectNoSchedule}}
	}
	n.Status.Allocatable[v1.ResourceCPU] = resource.MustParse("32")
	n.Status.Allocatable[v1.ResourceMemory] = *resource.NewQuantity(64<<30-int64(i%7)<<12, resource.BinarySI)
	n.Status.Capacity = n.Status.Allocatable
	for image := range 10 {
		name := fmt.Sprint("example.com/shop/app-", image)
		n.Status.Images = append(n.Status.Images, v1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064x", name, image), name + ":4.12.1"}, SizeBytes: 1 << 27})
	}
	return n
}

func ownPods(pod *v1.Pod) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: pod.Labels[appLabel]}}
}

func avoidOwnPods(pod *v1.Pod) {
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
		{TopologyKey: v1.LabelHostname, LabelSelector: ownPods(pod)},
	}}}
}

func spreadOverZones(pod *v1.Pod) {
	pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
		{TopologyKey: v1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: ownPods(pod)},
	}
}

// constrainATenth gives every tenth workload anti-affinity or a spread constraint.
func constrainATenth(pod *v1.Pod, workload int) {
	switch workload % 20 {
	case 0:
		avoidOwnPods(pod)
	case 10:
		spreadOverZones(pod)
	}
}

// mixed turns a pending pod into that of one of many kinds of workload, and returns
// the storage that it needs. Of each 20, one has anti-affinity and one a spread
// constraint already, seven get something here, and the rest have only a node selector.
func mixed(pod *v1.Pod, workload int) (storage []runtime.Object) {
	pod.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = *resource.NewMilliQuantity(int64(250+workload*37%12_000), resource.DecimalSI)
	switch workload % 20 {
	case 1, 2:
		pod.Spec.NodeSelector = map[string]string{"pool": "spot"}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: "spot", Operator: v1.TolerationOpExists})
	case 3:
		pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{
				{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpNotIn, Values: []string{zoneOf(workload)}},
			}}},
		}}}
	case 4:
		pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: v1.LabelHostname, LabelSelector: ownPods(pod)},
		}}}
	case 5:
		pod.Spec.Containers[0].Ports[0].HostPort = 8080
	case 6:
		pv := podtest.Volume(pod.Name, "late", "1Gi", podtest.TiedTo(v1.LabelTopologyZone, zoneOf(workload)))
		pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: pv.Name}
		pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: pod.Namespace, Name: pod.Name}
		storage = append(storage, pv, claimFor(pod, podtest.BoundTo(pv.Name)))
	case 7:
		storage = append(storage, claimFor(pod))
	}
	return storage
}

func claimFor(pod *v1.Pod, options ...func(*v1.PersistentVolumeClaim)) *v1.PersistentVolumeClaim {
	claim := podtest.Claim(pod.Name, "late", options...)
	claim.Namespace = pod.Namespace
	podtest.Claims(claim.Name)(pod)
	return claim
}

func csiNode(i int) *storagev1.CSINode {
	return &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
		{Name: csiDriver, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))}},
	}}}
}
