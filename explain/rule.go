package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// rule is what is known about the blockers of one code. In each function, the trial is
// on a node that has the blocker. Only describe is required.
type rule struct {
	// describe records the blocker as a cause, with what else there is to say about it.
	describe func(facts *podFacts, rep *report, t trial, b fit.Blocker)
	// correct looks for a fault in the pod that no choice of node gets around. It records
	// that as a cause, and returns the trial with the fault put right.
	correct func(facts *podFacts, rep *report, fixes *fixList, t trial, b fit.Blocker) (trial, bool)
	// remedies returns a trial for each way to be rid of the blocker, the best first.
	remedies func(facts *podFacts, t trial, b fit.Blocker) []trial
	// advise returns a whole fix that does not place this pod, but does away with it.
	advise func(facts *podFacts, t trial, b fit.Blocker) (proposal, bool)
	// elsewhere moves the trial to another node that is worth trying, if the blocker is a root cause.
	elsewhere func(facts *podFacts, t trial, b fit.Blocker) (trial, bool)
}

func ruleFor(view *clusterView, t trial, b fit.Blocker) rule {
	if !isBuiltIn(view, t, b) {
		return rule{describe: describePlainly, remedies: otherRemedies}
	}
	if isNodeProblem(b) {
		// The search tries the repaired node as a candidate of its own, so there is nothing to remedy.
		return rule{describe: describeNodeProblem}
	}
	if b.Code == fit.UntoleratedTaint && view.isStartupTaint(t.origin, b.Subject.Taint) {
		return rule{describe: describeStartupTaint, advise: adviseOnStartupTaint}
	}
	switch b.Code {
	case fit.NodeAffinity:
		return rule{describe: describeSelector, correct: correctSelector, remedies: selectorRemedies}
	case fit.UntoleratedTaint:
		return rule{describe: describeTaint, remedies: taintRemedies, advise: adviseFargateProfile}
	case fit.InsufficientResource:
		return rule{describe: describeShortage, correct: correctRequest, remedies: shortageRemedies, elsewhere: withDevicePluginRepaired}
	case fit.TooManyPods:
		return rule{describe: describePodLimit, remedies: podLimitRemedies}
	case fit.HostPort:
		return rule{describe: describeHostPort, remedies: hostPortRemedies, advise: adviseFewerReplicas}
	case fit.TopologySpread:
		return rule{describe: describeSpread, correct: correctTopologyKey, remedies: spreadRemedies}
	case fit.PodAffinity:
		return rule{describe: describePodAffinity, correct: correctPodAffinity, remedies: podAffinityRemedies}
	case fit.PodAntiAffinity:
		return rule{describe: describeAntiAffinity, remedies: antiAffinityRemedies, advise: adviseFewerReplicas}
	case fit.VolumeUnbound:
		return rule{describe: describeClaim, correct: correctClaim, remedies: claimRemedies}
	case fit.VolumeTopology:
		return rule{describe: describeVolumeTopology, remedies: volumeTopologyRemedies}
	case fit.VolumeLimit:
		return rule{describe: describeVolumeLimit, remedies: volumeLimitRemedies}
	case fit.VolumeCapacity:
		return rule{describe: describeCapacity, remedies: capacityRemedies}
	case fit.DeviceClaim:
		return rule{describe: describeDevices, correct: correctDeviceSelector, remedies: deviceRemedies, advise: adviseFewerReplicas, elsewhere: withDriverRepaired}
	default:
		return rule{describe: describePlainly, remedies: otherRemedies}
	}
}

// isBuiltIn reports whether a blocker has the subject that goes with its code, and the pod
// has that subject. If not, the blocker is from a rule of the embedder's that uses the same code.
func isBuiltIn(view *clusterView, t trial, b fit.Blocker) bool {
	spec := &t.pod.Spec
	switch b.Code {
	case fit.NodeAffinity:
		return t.isOnNewNode() || !needs.Of(t.pod).Selects(t.origin)
	case fit.UntoleratedTaint:
		return b.Subject.Taint.Effect != ""
	case fit.InsufficientResource:
		_, isAsked := needs.Requests(t.pod)[v1.ResourceName(b.Detail)]
		return isAsked && b.Needs != nil
	case fit.HostPort:
		return slices.ContainsFunc(needs.HostPorts(spec), func(port *v1.ContainerPort) bool { return port.HostPort == b.Subject.HostPort })
	case fit.TopologySpread:
		return slices.Contains(needs.HardSpreads(spec), termIndex(b))
	case fit.PodAffinity:
		return isAboutOneOf(needs.AffinityTerms(spec), b)
	case fit.PodAntiAffinity:
		return isAboutOneOf(needs.AntiAffinityTerms(spec), b) || (termIndex(b) < 0 && b.Subject.Pod.Name != "")
	case fit.VolumeUnbound, fit.VolumeTopology:
		return view.claimBehind(t.pod, b).Name != ""
	case fit.VolumeLimit:
		return b.Subject.Pod.Name != "" || b.Subject.Driver != ""
	case fit.VolumeCapacity:
		return view.claimBehind(t.pod, b).Claim != nil && (b.Subject.Fault == fit.NotPublished || (b.Needs != nil && b.Free != nil))
	case fit.DeviceClaim:
		return b.Subject.Fault != ""
	default:
		return true
	}
}

// termIndex returns the index of the pod's term or spread constraint that b is about, or -1.
func termIndex(b fit.Blocker) int { return b.Subject.Term - 1 }

func isAboutOneOf(terms []v1.PodAffinityTerm, b fit.Blocker) bool {
	return termIndex(b) >= 0 && termIndex(b) < len(terms)
}

func describePlainly(_ *podFacts, rep *report, t trial, b fit.Blocker) {
	rep.found(Code(b.Code), "", "on "+t.origin.Name+", "+b.String())
}

// otherRemedies is for a missing feature, and for the embedder's own rules.
func otherRemedies(_ *podFacts, t trial, b fit.Blocker) []trial {
	switch {
	case t.isOnNewNode():
		return nil
	case b.Code == fit.NodeFeature:
		return []trial{t.waiving(b).with(FixNode, costNewKind, "upgrade the kubelet of "+t.node+", or stop using the feature that it lacks")}
	default:
		return []trial{t.waiving(b).with(OtherAction, costNewKind, "resolve this on "+t.node+": "+b.String())}
	}
}
