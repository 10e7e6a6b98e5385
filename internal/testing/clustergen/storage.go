package clustergen

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const (
	plainDriver = "plain.csi.example.com"
	// strictDriver refuses the nodes that lack it, and meteredDriver reports its capacity.
	strictDriver  = "strict.csi.example.com"
	meteredDriver = "metered.csi.example.com"
	awsDriver     = "ebs.csi.aws.com"
)

// addStorage adds drivers, classes, spare volumes, and attachments that no pod uses.
func (g *generator) addStorage() {
	strict := &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: strictDriver}}
	if g.Minor >= 37 {
		strict.Spec.PreventPodSchedulingIfMissing = new(true)
	}
	g.add(strict)
	g.add(podtest.MeteredDriver(meteredDriver))

	class := func(name, provisioner string, mode storagev1.VolumeBindingMode, topologies ...v1.TopologySelectorTerm) {
		g.add(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: &mode, AllowedTopologies: topologies})
	}
	const late = storagev1.VolumeBindingWaitForFirstConsumer
	class("immediate", plainDriver, storagev1.VolumeBindingImmediate)
	class("late", plainDriver, late)
	class("metered", meteredDriver, late)
	class("in-tree", "kubernetes.io/aws-ebs", late)
	class("local", volume.NotSupportedProvisioner, late)
	class("zonal", strictDriver, late,
		v1.TopologySelectorTerm{MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{{Key: v1.LabelTopologyZone, Values: []string{g.zone()}}}},
		v1.TopologySelectorTerm{MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{
			{Key: "pool", Values: []string{g.pool()}}, {Key: "rack", Values: []string{"1", "2"}},
		}})

	for range g.Nodes {
		g.addSpareVolume(g.oneOf("local", "local", "local", "zonal"))
	}
	for i := 0; g.Minor >= 32 && i < g.Nodes/3; i++ {
		pv := g.csiVolume(plainDriver)
		g.add(pv)
		g.attach(pv, g.someNode())
	}
}

// addCapacities gives most nodes some for the class metered, and a few for a class whose driver reports none.
func (g *generator) addCapacities() {
	for i := range g.Nodes + 2 {
		c := podtest.Capacity(nodeName(i), g.oneOf("metered", "metered", "metered", "metered", "late"), g.oneOf("0", "5Gi", "8Gi", "100Gi"))
		c.Namespace = "data"
		switch {
		case g.chance(20):
			c.MaximumVolumeSize = new(g.quantity("1Gi", "10Gi"))
		case g.chance(5):
			c.Capacity = nil
		}
		if i >= g.Nodes {
			c.NodeTopology = pick(g, nil, &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelTopologyZone: g.zone(), "pool": g.pool()}},
				&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "rack", Operator: metav1.LabelSelectorOpDoesNotExist}}})
		}
		g.add(c)
	}
}

func (g *generator) volume() *v1.PersistentVolume {
	meta := g.meta("", "volume")
	// No two are the same size, or the scheduler's choice between them would be random.
	size := resource.NewQuantity(pick[int64](g, 5, 10, 20)<<30+int64(g.serial), resource.BinarySI)
	return &v1.PersistentVolume{ObjectMeta: meta, Status: v1.PersistentVolumeStatus{Phase: v1.VolumeBound}, Spec: v1.PersistentVolumeSpec{
		Capacity: v1.ResourceList{v1.ResourceStorage: *size}, AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
	}}
}

func (g *generator) csiVolume(driver string) *v1.PersistentVolume {
	pv := g.volume()
	pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: pv.Name}
	return pv
}

func tie(pv *v1.PersistentVolume, terms ...v1.NodeSelectorRequirement) {
	pv.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{}}
	for _, r := range terms {
		required := pv.Spec.NodeAffinity.Required
		required.NodeSelectorTerms = append(required.NodeSelectorTerms, v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{r}})
	}
}

func (g *generator) addSpareVolume(class string) *v1.PersistentVolume {
	pv := g.volume()
	pv.Labels = map[string]string{"speed": g.oneOf("fast", "slow")}
	pv.Spec.StorageClassName, pv.Spec.Local = class, &v1.LocalVolumeSource{Path: "/data"}
	pv.Status.Phase = pick(g, v1.VolumeAvailable, v1.VolumeAvailable, v1.VolumeAvailable, v1.VolumeReleased)
	onNode := requires(v1.LabelHostname, v1.NodeSelectorOpIn, g.someNode())
	if tie(pv, onNode); g.chance(10) {
		tie(pv, onNode, requires("rack", v1.NodeSelectorOpIn, "3"))
	}
	g.add(pv)
	return pv
}

func (g *generator) attach(pv *v1.PersistentVolume, node string) {
	g.add(&storagev1.VolumeAttachment{ObjectMeta: g.meta("", "attachment"), Spec: storagev1.VolumeAttachmentSpec{
		Attacher: pv.Spec.CSI.Driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &pv.Name},
	}})
}

// addVolume gives pod a disk, an ephemeral volume, or a claim that is new, shared or missing.
func (g *generator) addVolume(pod *v1.Pod) {
	v := v1.Volume{Name: fmt.Sprint("data-", len(pod.Spec.Volumes))}
	shared := g.claims[pod.Namespace]
	switch {
	// The scheduler counts nominated pods against a ReadWriteOncePod claim only for
	// a pod that has a disk too. The model never does, so no pod gets both.
	case slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim == nil && v.Ephemeral == nil }),
		len(pod.Spec.Volumes) == 0 && g.chance(15):
		v.VolumeSource = g.disk()
	case g.chance(15):
		claim := g.claim(pod)
		v.Ephemeral = &v1.EphemeralVolumeSource{VolumeClaimTemplate: &v1.PersistentVolumeClaimTemplate{Spec: claim.Spec}}
		v.Ephemeral.VolumeClaimTemplate.Spec.VolumeName = ""
		claim.Name = ephemeral.VolumeClaimName(pod, &v)
		// The scheduler fails on a node that has a pod with another's ephemeral claim.
		if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" || g.chance(90) {
			claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}}
		}
		if g.chance(90) {
			g.add(claim)
		}
	case g.chance(3):
		v.PersistentVolumeClaim = &v1.PersistentVolumeClaimVolumeSource{ClaimName: "missing"}
	case len(shared) > 0 && g.chance(30):
		v.PersistentVolumeClaim = &v1.PersistentVolumeClaimVolumeSource{ClaimName: g.oneOf(shared...)}
	default:
		claim := g.claim(pod)
		g.add(claim)
		g.claims[pod.Namespace] = append(shared, claim.Name)
		v.PersistentVolumeClaim = &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, v)
}

func (g *generator) disk() v1.VolumeSource {
	name, readOnly := g.oneOf("vol-1", "vol-2"), g.chance(50)
	iscsi := v1.VolumeSource{ISCSI: &v1.ISCSIVolumeSource{TargetPortal: "192.0.2.1", IQN: "iqn.2026-01.com.example:" + name, ReadOnly: readOnly}}
	if g.Minor < 31 { // The scheduler of 1.25.3 crashes on the others, which can migrate to CSI, if a node has no CSINode.
		return iscsi
	}
	return pick(g,
		v1.VolumeSource{AWSElasticBlockStore: &v1.AWSElasticBlockStoreVolumeSource{VolumeID: name, ReadOnly: readOnly}},
		v1.VolumeSource{GCEPersistentDisk: &v1.GCEPersistentDiskVolumeSource{PDName: name, ReadOnly: readOnly}},
		iscsi,
		v1.VolumeSource{RBD: &v1.RBDVolumeSource{CephMonitors: []string{g.oneOf("a", "b"), "c"}, RBDImage: name, ReadOnly: readOnly}},
	)
}

// claim returns a claim for pod, and adds the volume that it leads to, if any.
func (g *generator) claim(pod *v1.Pod) *v1.PersistentVolumeClaim {
	claim := &v1.PersistentVolumeClaim{ObjectMeta: g.meta(pod.Namespace, "claim"), Spec: v1.PersistentVolumeClaimSpec{
		AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
		Resources:   v1.VolumeResourceRequirements{Requests: v1.ResourceList{v1.ResourceStorage: g.quantity("1Gi", "8Gi", "15Gi")}},
	}}
	claim.Status.Phase = v1.ClaimPending
	switch {
	case g.chance(50):
		g.bind(claim, pod.Spec.NodeName)
	case g.chance(12):
		claim.Spec.StorageClassName = pick(g, nil, new("immediate"), new("absent"))
	default:
		g.bindLate(claim)
	}
	if g.chance(2) {
		claim.DeletionTimestamp, claim.Finalizers = new(metav1.Unix(1, 0)), []string{"example.com/hold"}
	}
	return claim
}

func (g *generator) bindLate(claim *v1.PersistentVolumeClaim) {
	class := g.oneOf("late", "zonal", "zonal", "local", "local", "in-tree", "metered", "metered", "metered")
	claim.Spec.StorageClassName = &class
	switch {
	case g.chance(10):
		claim.Annotations = map[string]string{volume.AnnSelectedNode: g.someNode()}
	case g.chance(12):
		g.addSpareVolume(class).Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
	case g.chance(20):
		claim.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"speed": "fast"}}
	}
}

// bind gives claim a volume, which may be attached to node.
func (g *generator) bind(claim *v1.PersistentVolumeClaim, node string) {
	pv := g.csiVolume(g.oneOf(plainDriver, plainDriver, strictDriver, awsDriver))
	switch {
	case g.chance(10):
		pv.Spec.CSI, pv.Spec.AWSElasticBlockStore = nil, &v1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-" + pv.Name}
	case g.Minor >= 32 && node != "" && g.chance(50):
		defer g.attach(pv, node)
	}
	switch {
	case g.chance(35):
		tie(pv, requires(v1.LabelTopologyZone, v1.NodeSelectorOpIn, g.zone(), g.zone()))
	case g.chance(40):
		pv.Labels = map[string]string{g.oneOf(v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone): g.oneOf(g.zone(), "a__b")}
	}
	if g.chance(20) && g.Minor >= 27 {
		claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOncePod}
	}
	pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
	claim.Spec.VolumeName = pv.Name
	if g.chance(97) {
		claim.Annotations = map[string]string{volume.AnnBindCompleted: "yes"}
		claim.Status.Phase = v1.ClaimBound
	}
	switch {
	case g.chance(2):
		claim.Status.Phase = v1.ClaimLost
		g.add(pv)
	case g.chance(98):
		g.add(pv)
	}
}
