package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// isBeyondModel reports whether a cause is one that the model has no rule for.
func isBeyondModel(c clause) bool {
	return c.Code == Gang || c.Code == Quota || c.Code == DeviceClaim || (c.Code == Other && c.rank != notNamed)
}

// isUnchecked reports whether the model could not have found a cause, for want of a rule or of objects.
func (d *diagnosis) isUnchecked(c clause) bool {
	if c.Code != VolumeUnbound && c.Code != VolumeTopology && c.Code != VolumeLimit {
		return isBeyondModel(c)
	}
	for _, node := range d.result.Closest(1) {
		if slices.ContainsFunc(node.Blockers, func(b fit.Blocker) bool { return Code(b.Code) == c.Code }) {
			return false
		}
	}
	return !d.knows(fit.PersistentVolumeClaims) || slices.ContainsFunc(d.cluster.Lacks([]*v1.Pod{d.pod}), func(kind fit.Kind) bool {
		return kind == fit.PersistentVolumeClaims || kind == fit.PersistentVolumes || kind == fit.StorageClasses || (kind == fit.CSINodes && c.Code == VolumeLimit)
	})
}

// addCausesBeyondModel puts first what the scheduler says and the model cannot check,
// since no finding of the model shows it to be less important.
func (d *diagnosis) addCausesBeyondModel() {
	for _, c := range d.clauses {
		if d.isUnchecked(c) {
			d.beyondModel = true
			d.doubtNewNode()
			d.addSaidCause(c)
		}
	}
}

// explainFromMessage is for a pod that the model does not refuse, or cannot judge.
func (d *diagnosis) explainFromMessage() {
	d.addCausesBeyondModel()
	main := d.clauses[0]
	for i, c := range d.clauses {
		// Nodes that the pod does not select or tolerate are beside the point, unless they are all there is.
		if i == 0 || (c.rank < unknown && c.rank != heading && main.rank != wholePod) {
			d.addSaidCause(c)
		}
	}
	if len(d.nodes) == 0 {
		return
	}
	if d.result.State() == fit.Fits {
		d.explainDisagreement()
		return
	}

	if isAboutRoom(main) {
		generic := slices.Clone(d.candidates)
		d.candidates = slices.DeleteFunc(d.candidates, func(c candidate) bool { return c.isOnly(AddNode) })
		if !d.offerNewNode(d.newTrial()) {
			d.candidates = generic
		}
	}
	// What is certain about the pod's other nodes is still worth saying.
	for _, answer := range d.examine(d.result) {
		if site, ok := d.repairedSite(d.newTrial(), answer); ok && !slices.ContainsFunc(answer.Blockers, func(b fit.Blocker) bool { return !isAilment(b) }) {
			describeAilment(d, site, answer.Blockers[0])
			d.candidates = append(d.candidates, site.candidate(fit.Unknown))
			return
		}
	}
}

// isAboutRoom reports whether a cause is one that an empty node may not have.
func isAboutRoom(c clause) bool {
	return slices.Contains([]Code{InsufficientResource, TooManyPods, HostPort, PodAntiAffinity, TopologySpread}, c.Code)
}

// addSaidCause records a cause in the scheduler's words, which may name a claim or a class, with the usual remedy.
func (d *diagnosis) addSaidCause(c clause) {
	text := "the scheduler says " + quoted(c.text)
	switch {
	case c.text == "":
		text = "the scheduler gives no message"
	case c.Nodes > 0:
		text += " of " + units.Count(c.Nodes, "node")
	}
	if own := d.ownPartIn(c); own != "" {
		text += "; " + own
	}
	if !d.addCause(RootCause{Code: c.Code, Detail: c.Detail, Text: text}) {
		return
	}
	usual, helps := d.usualRemedy(c)
	if helps == No {
		d.ruleOutNewNode()
	}
	d.candidates = append(d.candidates, newCandidate(usual))
}

// ownPartIn says what in the pod's spec a cause is about.
func (d *diagnosis) ownPartIn(c clause) string {
	var names []string
	switch c.Code {
	case InsufficientResource:
		name := v1.ResourceName(c.Detail)
		if asked, ok := needs.Requests(d.pod)[name]; ok {
			return "a pod asks for " + units.For(name, asked).Up(asked) + " " + c.Detail
		}
	case NodeAffinity:
		if all := requirementsOf(d.pod); len(all) == 1 && len(all[0]) > 0 {
			return "it asks for " + describeRequirements(all[0])
		}
	case TopologySpread:
		for _, key := range topologyKeys(&d.pod.Spec, fit.TopologySpread) {
			names = append(names, *key)
		}
		return withList("it is spread over ", names)
	case VolumeUnbound, VolumeTopology, VolumeLimit:
		for _, u := range d.claimsOf(d.pod) {
			names = append(names, u.Name)
		}
		return withList("it uses the claim ", names)
	}
	return ""
}

func withList(start string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return start + listOf(names)
}

// usualRemedy is what a cause alone suggests. Without the nodes it cannot show that a new one helps.
func (d *diagnosis) usualRemedy(c clause) (step, Answer) {
	if pins := pinnedNames(d.pod); len(pins) > 0 && isAboutRoom(c) {
		return step{FreeNode, costAddNode, "make room for it on " + listOf(pins) + ", or give it a higher priority"}, No
	}
	switch c.Code {
	case InsufficientResource:
		return step{AddNode, costAddNode, fmt.Sprintf("add a node with enough free %s, or lower the request", cmp.Or(c.Detail, "resources"))}, Unknown
	case TooManyPods:
		return step{AddNode, costAddNode, "add a node, or raise the kubelet's maxPods"}, Unknown
	case UntoleratedTaint:
		return usualRemedyForTaint(c.Detail), Unknown
	case NodeAffinity:
		return step{ChangeSelector, costAddNode, "correct the node selector or affinity, or add a node that matches"}, Unknown
	case NodeFeature:
		return step{FixNode, costAddNode, "upgrade the kubelets, or stop using the feature that they lack"}, Unknown
	case PodAffinity:
		return step{ChangePodAffinity, costAddNode, "start the pods that it must run beside, or relax the affinity"}, Unknown
	case PodAntiAffinity:
		return step{ChangePodAffinity, costShrink, "relax the anti-affinity, or add a node in a topology domain of its own"}, Unknown
	case TopologySpread:
		if c.rank == misplaced {
			return step{ChangeSpread, costAddNode, "correct the topologyKey, or give the nodes that label"}, Unknown
		}
		return step{ChangeSpread, costShrink, "relax the spread constraint, or add a node in its emptiest domain"}, Unknown
	case HostPort:
		return step{AddNode, costAddNode, "add a node, or drop the hostPort"}, Unknown
	case NodeUnschedulable:
		return step{FixNode, costAddNode, "uncordon a node, if the work on it is done"}, Unknown
	case NodeNotReady:
		return step{FixNode, costAddNode, "repair the nodes that are not ready"}, Unknown
	case NodePressure:
		return step{FixNode, costAddNode, "free disk, memory or process IDs on the nodes"}, Unknown
	case VolumeUnbound:
		return step{FixVolume, costUnblock, "check the pod's claims, their StorageClass and its provisioner"}, noIf(c.rank == wholePod)
	case VolumeTopology:
		return step{AddNode, costNewKind, "add a node where the volume is, unless it is a local one"}, Unknown
	case VolumeLimit:
		return step{FixVolume, costShrink, "release the volume or free storage, or add a node that can attach it"}, noIf(strings.Contains(c.text, "ReadWriteOncePod"))
	case DeviceClaim:
		if strings.Contains(c.text, "class") {
			return step{FixDevice, costUnblock, "install the DRA driver that provides that class, or correct its name in the claim"}, No
		}
		return step{FixDevice, costUnblock, "check the pod's ResourceClaims, and that their driver publishes enough free devices"}, noIf(c.Nodes == 0)
	case Gang:
		return step{OtherAction, costLastResort, "see that the whole pod group exists, and that there is room for all of it"}, Unknown
	case Quota:
		return step{RaiseQuota, costUnblock, "raise the queue's quota, or wait for other work to finish"}, No
	case NoNodes:
		return step{AddNode, costAddNode, "add a node"}, Unknown
	default:
		return step{OtherAction, costUnblock, fmt.Sprintf("look that reason up in the documentation of %q and its plugins", needs.Scheduler(d.pod))}, Unknown
	}
}

func noIf(certain bool) Answer {
	if certain {
		return No
	}
	return Unknown
}

func usualRemedyForTaint(key string) step {
	switch meaning := taints.MeaningOf(key); {
	case meaning == taints.Fargate:
		return step{RecreatePod, costUnblock, fargateCure}
	case meaning >= taints.Cordoned:
		return step{FixNode, costAddNode, ailmentOf(&v1.Node{}, "the nodes", fit.Blocker{Code: fit.UntoleratedTaint, Detail: key}).cure}
	default:
		return step{AddToleration, costAddNode, "tolerate the taint if the pod is meant for those nodes, or add a node without it"}
	}
}
