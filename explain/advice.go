package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/nodeset"
)

// advise fills in g's findings, answer and next step from its oldest pod.
func advise(g *Group, pod *v1.Pod, nodes *nodeset.Index) {
	g.NewNodeHelps = No
	scheduler := cmp.Or(pod.Spec.SchedulerName, v1.DefaultSchedulerName)
	switch g.State {
	case conditions.Gated:
		g.NextStep = "Check the controller that should lift the scheduling gate."
		for _, gate := range pod.Spec.SchedulingGates {
			g.Findings = append(g.Findings, "held by the scheduling gate "+gate.Name)
		}
	case conditions.Unjudged:
		g.NewNodeHelps = Unknown
		g.Findings = []string{fmt.Sprintf("the scheduler %q has not answered", scheduler)}
		g.NextStep = fmt.Sprintf("If this lasts, check that a scheduler named %q is running.", scheduler)
	case conditions.SchedulerError:
		g.NextStep = fmt.Sprintf("The scheduler retries by itself. If this lasts, read the log of %q.", scheduler)
	case conditions.Nominated:
		adviseNominated(g, pod.Status.NominatedNodeName, nodes)
	case conditions.Unschedulable:
		g.NewNodeHelps, g.NextStep = remedy(g.Causes[0])
		if nodes != nil {
			inspect(g, pod, nodes)
		}
		if name := pinnedNode(pod); name != "" {
			advisePinned(g, name, nodes)
		}
	default:
		c, _ := conditions.Get(pod, v1.PodScheduled)
		g.NewNodeHelps = Unknown
		g.Findings = []string{fmt.Sprintf("PodScheduled is %s with reason %q", c.Status, c.Reason)}
		g.NextStep = fmt.Sprintf("Look up that reason in the documentation of %q.", scheduler)
	}
}

func adviseNominated(g *Group, name string, nodes *nodeset.Index) {
	if nodes != nil && !nodes.Has(name) {
		g.NewNodeHelps, g.NextStep = remedy(g.Causes[0])
		g.Findings = []string{"nominated for the node " + name + ", which no longer exists"}
		return
	}
	g.Findings = []string{"nominated for the node " + name}
	g.NextStep = "Wait for the preempted pods on " + name + " to terminate."
}

func advisePinned(g *Group, name string, nodes *nodeset.Index) {
	g.NewNodeHelps = No
	finding := "pinned to the node " + name
	switch code := g.Causes[0].Code; {
	case nodes != nil && !nodes.Has(name):
		finding += ", which no longer exists"
		g.NextStep = "Delete the pod if its controller does not."
	case code == InsufficientResource || code == TooManyPods:
		g.NextStep = "Make room on " + name + ", or give the pod a higher priority."
	case code == HostPort:
		g.NextStep = "Free the host port on " + name + ", or use another."
	}
	g.Findings = slices.Insert(g.Findings, 0, finding)
}

// remedy is what the main cause alone suggests.
func remedy(main Cause) (Answer, string) {
	switch main.Code {
	case InsufficientResource:
		return Yes, fmt.Sprintf("Add a node with free %s, or lower the request.", cmp.Or(main.Detail, "resources"))
	case TooManyPods:
		return Yes, "Add a node, or raise the kubelet's maxPods."
	case UntoleratedTaint:
		if strings.HasPrefix(main.Detail, "node.kubernetes.io/") {
			return Yes, "Repair the nodes that have this taint, or add a healthy one."
		}
		return Unknown, "Tolerate the taint, or add a node without it."
	case NodeAffinity:
		return Unknown, "Correct the node selector or affinity, or add a node that matches."
	case NodeFeature:
		return Unknown, "Upgrade the kubelets, or stop using the feature that they lack."
	case PodAffinity:
		return Unknown, "Start the pods that it must run beside, or relax the affinity."
	case PodAntiAffinity:
		return Yes, "Add a node in a topology domain of its own, or relax the anti-affinity."
	case TopologySpread:
		return Unknown, "Add a node in the emptiest topology domain, or raise maxSkew."
	case HostPort:
		return Yes, "Add a node, or drop the hostPort."
	case NodeUnschedulable:
		return Yes, "Uncordon a node, or add one."
	case NodeNotReady:
		return Yes, "Repair the nodes that are not ready, or add one."
	case NodePressure:
		return Yes, "Free disk, memory or process IDs on the nodes, or add one."
	case VolumeUnbound:
		return No, "Check the pod's PersistentVolumeClaims, their StorageClass and its provisioner."
	case VolumeTopology:
		return Unknown, "Add a node where the volume is, or move the volume."
	case VolumeLimit:
		return Unknown, "Release the volume or free storage, or add a node that can attach it."
	case DeviceClaim:
		return Unknown, "Check the pod's ResourceClaims and their driver, or add a node with the device."
	case Gang:
		return Unknown, "Check that the whole pod group exists, and that there is room for all of it."
	case Quota:
		return No, "Raise the queue's quota, or wait for other work to finish."
	case NoNodes:
		return Yes, "Add a node."
	default:
		return Unknown, "Read the scheduler's message."
	}
}
