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
	return c.Code == Gang || c.Code == Quota || (c.Code == Other && c.rank != notNamed)
}

// isUnchecked reports whether the model could not have found a cause, for want of a rule or of objects.
func (f *podFacts) isUnchecked(c clause) bool {
	if needs.AddedByScheduler(f.pod, c.text) != "" { // Where the model refuses the pod too, its own causes say more.
		return !f.isBlockedEverywhere()
	}
	if !slices.Contains([]Code{VolumeUnbound, VolumeTopology, VolumeLimit, VolumeCapacity, DeviceClaim}, c.Code) {
		return isBeyondModel(c)
	}
	for _, node := range f.result.Closest(1) {
		if slices.ContainsFunc(node.Blockers, func(b fit.Blocker) bool { return Code(b.Code) == c.Code }) {
			return false
		}
	}
	switch {
	case c.Code == DeviceClaim:
		return !f.view.knows(fit.ResourceSlices) || len(f.result.Unchecked()) > 0
	case c.Code == VolumeCapacity && !f.view.knows(fit.CSIStorageCapacities):
		return true
	}
	return !f.view.knows(fit.PersistentVolumeClaims) || slices.ContainsFunc(f.view.cluster.Lacks([]*v1.Pod{f.pod}), func(kind fit.Kind) bool {
		return kind == fit.PersistentVolumeClaims || kind == fit.PersistentVolumes || kind == fit.StorageClasses || (kind == fit.CSINodes && c.Code == VolumeLimit)
	})
}

// addCausesBeyondModel puts first what the scheduler says and the model cannot check,
// since no finding of the model shows it to be less important.
func addCausesBeyondModel(facts *podFacts, rep *report, fixes *fixList) {
	for _, c := range facts.clauses {
		if facts.isUnchecked(c) {
			rep.beyondModel = true
			rep.newNode.doubt()
			addSchedulerCause(facts, rep, fixes, c)
		}
	}
}

// explainFromMessage is for a pod that the model does not refuse, or cannot judge.
func explainFromMessage(facts *podFacts, rep *report, fixes *fixList) {
	addCausesBeyondModel(facts, rep, fixes)
	main := facts.clauses[0]
	for i, c := range facts.clauses {
		// Nodes that the pod does not select or tolerate are beside the point, unless they are all there is.
		if i == 0 || (c.rank < unknown && c.rank != heading && main.rank != wholePod) {
			addSchedulerCause(facts, rep, fixes, c)
		}
	}
	if len(facts.view.nodes) == 0 {
		return
	}
	if facts.result.State() == fit.Fits {
		explainDisagreement(facts, rep, fixes)
		return
	}

	if isAboutRoom(main) {
		generic := slices.Clone(fixes.proposals)
		fixes.drop(proposal.onlyAddsNode)
		if !offerNewNode(facts, rep, fixes, facts.newTrial()) {
			fixes.proposals = generic
		}
	}
	// What is certain about the pod's other nodes is still worth saying.
	for _, answer := range examine(facts, facts.result) {
		if candidate, ok := onRepairedNode(facts, rep.newNode, facts.newTrial(), answer); ok && !slices.ContainsFunc(answer.Blockers, func(b fit.Blocker) bool { return !isNodeProblem(b) }) {
			describeNodeProblem(facts, rep, candidate, answer.Blockers[0])
			fixes.add(candidate.proposal(fit.Unknown))
			return
		}
	}
}

// isAboutRoom reports whether a cause is one that an empty node may not have.
func isAboutRoom(c clause) bool {
	return slices.Contains([]Code{InsufficientResource, TooManyPods, HostPort, PodAntiAffinity, TopologySpread}, c.Code)
}

// addSchedulerCause records a cause in the scheduler's words, which may name a claim or a class, with the usual remedy.
func addSchedulerCause(facts *podFacts, rep *report, fixes *fixList, c clause) {
	text := "the scheduler says " + units.Quote(c.text)
	switch {
	case c.text == "":
		text = "the scheduler gives no message"
	case c.Nodes > 0:
		text += " of " + units.Count(c.Nodes, "node")
	}
	if own := ownPartIn(facts, c); own != "" {
		text += "; " + own
	}
	if !rep.addCause(RootCause{Code: c.Code, Detail: c.Detail, Text: text}) {
		return
	}
	if rule := needs.AddedByScheduler(facts.pod, c.text); rule != "" {
		fixes.advise(AddNode, costNewKind, "add a node that "+rule+" allows")
		return
	}
	usual, helps := usualRemedy(facts, c)
	if helps == No {
		rep.newNode.ruleOut()
	}
	fixes.add(newProposal(usual))
}

// ownPartIn says what in the pod's spec a cause is about.
func ownPartIn(facts *podFacts, c clause) string {
	var names []string
	switch c.Code {
	case InsufficientResource:
		name := v1.ResourceName(c.Detail)
		if asked, ok := needs.Requests(facts.pod)[name]; ok {
			return "a pod asks for " + units.Up(name, asked) + " " + c.Detail
		}
	case NodeAffinity:
		if all := requirementsOf(facts.pod); len(all) == 1 && len(all[0]) > 0 {
			return "it asks for " + describeRequirements(all[0])
		}
	case TopologySpread:
		for _, key := range topologyKeys(&facts.pod.Spec, fit.TopologySpread) {
			names = append(names, *key)
		}
		return withList("it is spread over ", names)
	case VolumeCapacity:
		fact, _ := describeUnreadCapacity(facts)
		return fact
	case VolumeUnbound, VolumeTopology, VolumeLimit:
		for _, u := range facts.view.claimsOf(facts.pod) {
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
func usualRemedy(facts *podFacts, c clause) (step, Answer) {
	if pins := pinnedNames(facts.pod); len(pins) > 0 && isAboutRoom(c) {
		return newStep(FreeNode, costAddNode, "make room for it on "+listOf(pins)+", or give it a higher priority"), No
	}
	switch c.Code {
	case InsufficientResource:
		return newStep(AddNode, costAddNode, fmt.Sprintf("add a node with enough free %s, or lower the request", cmp.Or(c.Detail, "resources"))), Unknown
	case TooManyPods:
		return newStep(AddNode, costAddNode, "add a node, or raise the kubelet's maxPods"), Unknown
	case UntoleratedTaint:
		return usualRemedyForTaint(c), Unknown
	case NodeAffinity:
		return newStep(ChangeSelector, costAddNode, "correct the node selector or affinity, or add a node that matches"), Unknown
	case NodeFeature:
		return newStep(FixNode, costAddNode, "upgrade the kubelets, or stop using the feature that they lack"), Unknown
	case PodAffinity:
		return newStep(ChangePodAffinity, costAddNode, "start the pods that it must run beside, or relax the affinity"), Unknown
	case PodAntiAffinity:
		return newStep(ChangePodAffinity, costShrink, "relax the anti-affinity, or add a node in a topology domain of its own"), Unknown
	case TopologySpread:
		if c.rank == misplaced {
			return newStep(ChangeSpread, costAddNode, "correct the topologyKey, or give the nodes that label"), Unknown
		}
		return newStep(ChangeSpread, costShrink, "relax the spread constraint, or add a node in its emptiest domain"), Unknown
	case HostPort:
		return newStep(AddNode, costAddNode, "add a node, or drop the hostPort"), Unknown
	case NodeUnschedulable:
		return newStep(FixNode, costAddNode, "uncordon a node, if the work on it is done"), Unknown
	case NodeNotReady:
		return newStep(FixNode, costAddNode, "repair the nodes that are not ready"), Unknown
	case NodePressure:
		return newStep(FixNode, costAddNode, "free disk, memory or process IDs on the nodes"), Unknown
	case VolumeUnbound:
		return newStep(FixVolume, costUnblock, "check the pod's claims, their StorageClass and its provisioner"), noIf(c.rank == wholePod)
	case VolumeTopology:
		return newStep(AddNode, costNewKind, "add a node where the volume is, unless it is a local one"), Unknown
	case VolumeLimit:
		return newStep(FixVolume, costShrink, "release the volume, or add a node that can attach it"), noIf(strings.Contains(c.text, "ReadWriteOncePod"))
	case VolumeCapacity:
		_, order := describeUnreadCapacity(facts)
		return newStep(FixVolume, costUnblock, order), Unknown
	case DeviceClaim:
		if strings.Contains(c.text, "class") {
			return newStep(FixDevice, costUnblock, "install the DRA driver that provides that class, or correct its name in the claim"), No
		}
		return newStep(FixDevice, costUnblock, "check the pod's ResourceClaims, and that their driver publishes enough free devices"), noIf(c.Nodes == 0)
	case Gang:
		return newStep(OtherAction, costLastResort, "see that the whole pod group exists, and that there is room for all of it"), Unknown
	case Quota:
		return newStep(RaiseQuota, costUnblock, "raise the queue's quota, or wait for other work to finish"), No
	case NoNodes:
		return newStep(AddNode, costAddNode, "add a node"), Unknown
	default:
		return newStep(OtherAction, costUnblock, fmt.Sprintf("look that reason up in the documentation of %q and its plugins", needs.Scheduler(facts.pod))), Unknown
	}
}

func noIf(certain bool) Answer {
	if certain {
		return No
	}
	return Unknown
}

func usualRemedyForTaint(c clause) step {
	_, value, _ := strings.Cut(c.text, c.Detail+": ") // The scheduler writes "{key: value}".
	value, _, _ = strings.Cut(value, "}")
	b := fit.Blocker{Code: fit.UntoleratedTaint, Detail: c.Detail, Subject: fit.Subject{Taint: v1.Taint{Key: c.Detail, Value: value}}}
	switch meaning := meaningOf(b); {
	case meaning == taints.Fargate:
		return newStep(RecreatePod, costUnblock, fargateRemedy)
	case meaning >= taints.Cordoned:
		return newStep(FixNode, costAddNode, nodeProblemOf(&v1.Node{}, "the nodes", b).remedy)
	default:
		return newStep(AddToleration, costAddNode, "tolerate the taint if the pod is meant for those nodes, or add a node without it")
	}
}
