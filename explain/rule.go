package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// rule is what is known about the blockers of one code. In each function the trial is
// on a site that has the blocker.
type rule struct {
	// correct, if set, looks for a fault in the pod that no choice of node gets around.
	// It records that as a cause, and returns the trial with the fault put right.
	correct func(d *diagnosis, t trial, b fit.Blocker) (trial, bool)
	// describe records the blocker as a cause, with what else there is to say about it.
	describe func(d *diagnosis, t trial, b fit.Blocker)
	// remedies returns a trial for each way to be rid of the blocker, the best first.
	remedies func(d *diagnosis, t trial, b fit.Blocker) []trial
}

func (d *diagnosis) ruleFor(t trial, b fit.Blocker) rule {
	if !d.isBuiltIn(t, b) {
		return rule{nil, describePlainly, otherRemedies}
	}
	if isAilment(b) {
		// A node that needs a repair is a site of its own, so there is nothing left to remedy.
		return rule{nil, describeAilment, func(*diagnosis, trial, fit.Blocker) []trial { return nil }}
	}
	switch b.Code {
	case fit.NodeAffinity:
		return rule{correctSelector, describeSelector, selectorRemedies}
	case fit.UntoleratedTaint:
		return rule{nil, describeTaint, taintRemedies}
	case fit.InsufficientResource:
		return rule{correctRequest, describeShortage, shortageRemedies}
	case fit.TooManyPods:
		return rule{nil, describePodLimit, podLimitRemedies}
	case fit.HostPort:
		return rule{nil, describeHostPort, hostPortRemedies}
	case fit.TopologySpread:
		return rule{correctTopologyKey, describeSpread, spreadRemedies}
	case fit.PodAffinity:
		return rule{correctPodAffinity, describePodAffinity, podAffinityRemedies}
	case fit.PodAntiAffinity:
		return rule{nil, describeAntiAffinity, antiAffinityRemedies}
	case fit.VolumeUnbound:
		return rule{correctClaim, describeClaim, claimRemedies}
	case fit.VolumeTopology:
		return rule{nil, describeVolumePlace, volumePlaceRemedies}
	case fit.VolumeLimit:
		return rule{nil, describeVolumeLimit, volumeLimitRemedies}
	default:
		return rule{nil, describePlainly, otherRemedies}
	}
}

// isBuiltIn reports whether a blocker has the subject that goes with its code, and the pod
// has that subject. If not, the blocker is from a rule of the embedder's that uses the same code.
func (d *diagnosis) isBuiltIn(t trial, b fit.Blocker) bool {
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
		return d.claimBehind(t.pod, b).Name != ""
	case fit.VolumeLimit:
		return b.Subject.Pod.Name != "" || b.Subject.Driver != ""
	default:
		return true
	}
}

// termIndex returns the index of the pod's term or spread constraint that b is about, or -1.
func termIndex(b fit.Blocker) int { return b.Subject.Term - 1 }

func isAboutOneOf(terms []v1.PodAffinityTerm, b fit.Blocker) bool {
	return termIndex(b) >= 0 && termIndex(b) < len(terms)
}

func describePlainly(d *diagnosis, t trial, b fit.Blocker) {
	d.found(Code(b.Code), "", "on "+t.origin.Name+", "+b.String())
}

// otherRemedies is for a missing feature, and for the embedder's own rules.
func otherRemedies(_ *diagnosis, t trial, b fit.Blocker) []trial {
	switch {
	case t.isOnNewNode():
		return nil
	case b.Code == fit.NodeFeature:
		return []trial{t.waiving(b).with(FixNode, costNewKind, "upgrade the kubelet of "+t.node+", or stop using the feature that it lacks")}
	default:
		return []trial{t.waiving(b).with(OtherAction, costNewKind, "resolve this on "+t.node+": "+b.String())}
	}
}
