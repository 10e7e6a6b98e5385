package clustergen

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gpu       v1.ResourceName = "example.com/gpu"
	hugePages v1.ResourceName = "hugepages-2Mi"
	// unlisted is a resource that no node has.
	unlisted v1.ResourceName = "example.com/fpga"
)

func nodeName(i int) string { return fmt.Sprint("node-", i) }

func (g *generator) someNode() string { return nodeName(g.IntN(g.Nodes)) }

func (g *generator) zone() string { return g.oneOf("a", "b", "c") }

func (g *generator) pool() string { return g.oneOf("general", "general", "spot") }

func (g *generator) addNode(i int) {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName(i), Labels: map[string]string{}}}
	label := func(percent float64, key, value string) {
		if g.chance(percent) {
			node.Labels[key] = value
		}
	}
	label(97, v1.LabelHostname, node.Name)
	label(90, v1.LabelTopologyZone, g.zone())
	label(10, v1.LabelFailureDomainBetaZone, g.zone())
	label(50, v1.LabelTopologyRegion, "north")
	label(95, "pool", g.pool())
	label(85, "rack", g.oneOf("1", "2", "3", "4", "5", ""))
	label(80, "generation", strconv.Itoa(g.IntN(6)))

	node.Spec.Unschedulable = g.chance(5)
	for _, key := range []string{"dedicated", v1.TaintNodeNotReady} {
		if g.chance(10) {
			node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: key, Value: g.oneOf("", "db"), Effect: g.effect()})
		}
	}

	size := v1.ResourceList{
		v1.ResourceCPU: g.quantity("4", "7910m", "16"), v1.ResourceMemory: g.quantity("8Gi", "16119000Ki", "32Gi"),
		v1.ResourceEphemeralStorage: g.quantity("20Gi", "100G"), v1.ResourcePods: g.quantity("4", "110", "110", "110"),
	}
	if i == 0 || g.chance(60) {
		size[gpu] = g.quantity("0", "2", "4")
	}
	if g.chance(25) {
		size[tpu] = g.quantity("0", "1", "2")
	}
	if g.chance(60) {
		size[hugePages] = g.quantity("4Mi", "16Mi")
	}
	node.Status = v1.NodeStatus{Capacity: size, Allocatable: size}
	if g.Minor >= 37 && g.chance(60) {
		node.Status.DeclaredFeatures = []string{"RestartAllContainersOnContainerExits"}
	}
	g.add(node)
	if g.chance(90) {
		g.addCSINode(node.Name)
	}
}

func (g *generator) effect() v1.TaintEffect {
	return pick(g, v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute, v1.TaintEffectPreferNoSchedule)
}

func (g *generator) addCSINode(name string) {
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, driver := range []string{plainDriver, strictDriver, awsDriver} {
		if g.chance(15) {
			continue
		}
		d := storagev1.CSINodeDriver{Name: driver, NodeID: name}
		if g.chance(80) {
			d.Allocatable = &storagev1.VolumeNodeResources{Count: new(pick[int32](g, 1, 1, 2, 3))}
		}
		csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, d)
	}
	g.add(csiNode)
}
