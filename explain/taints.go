package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

const fargateRemedy = "see that a Fargate profile selects the pod, and then delete it so that it is created again"

// taintedAlike returns those of the pod's eligible nodes that have a taint with this key.
func (f *podFacts) taintedAlike(key string) []*v1.Node {
	return slices.DeleteFunc(slices.Clone(f.eligible), func(node *v1.Node) bool {
		return !slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == key })
	})
}

func describeTaint(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	where := oneAndOthers(t.origin.Name, len(facts.taintedAlike(b.Detail)))
	switch meaning := meaningOf(b); {
	case meaning == taints.Fargate:
		rep.found(UntoleratedTaint, b.Detail, "it has only Fargate to go to, whose nodes take no second pod; to get a node of its own, a pod must match a Fargate profile when it is created")
	case meaning == taints.ControlPlane && !selectsPool(t.pod):
		rep.found(UntoleratedTaint, b.Detail, "the only nodes for it are kept for the cluster's own components: "+where+" has the taint "+b.Subject.Taint.ToString())
	default:
		rep.found(UntoleratedTaint, b.Detail, fmt.Sprintf("it does not tolerate the taint %s of %s, which it would otherwise use", b.Subject.Taint.ToString(), where))
		if selectsPool(t.pod) {
			rep.newNode.ruleOutSameKind()
		}
	}
}

// selectsPool reports whether pod asks for more than an operating system, or for a device.
func selectsPool(pod *v1.Pod) bool {
	for name := range needs.Requests(pod) {
		if isDevice(name) {
			return true
		}
	}
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(requirementsOf(pod)[0], requirement.picksPool)
}

func taintRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	taint := b.Subject.Taint
	tolerated := t.editing(func(spec *v1.PodSpec) { spec.Tolerations = append(spec.Tolerations, tolerationOf(taint)) })
	text := "add the toleration " + describeToleration(tolerationOf(taint))
	switch meaning := taints.MeaningOf(taint); {
	case meaning == taints.Fargate:
		return nil
	case meaning == taints.ControlPlane && !selectsPool(t.pod) && t.isOnNewNode():
		return []trial{t.onOtherKind(b, "add a worker node")}
	case meaning == taints.ControlPlane && !selectsPool(t.pod):
		return []trial{tolerated.with(AddToleration, costRelax, text+", if it may run on such a node")}
	case !facts.isEligible(t.origin) && !t.isOnNewNode() && taints.MarksSpot(taint.Key):
		c := costRelax
		if facts.view.isIdle(t.origin) {
			c = costToleration
		}
		return []trial{tolerated.with(AddToleration, c, text+", if it may run on spot nodes such as "+t.node)}
	case !facts.isEligible(t.origin) && !t.isOnNewNode() && !t.has(FixDevice):
		return []trial{tolerated.with(AddToleration, costElsewhere, text)}
	default:
		return []trial{tolerated.with(AddToleration, costToleration, text)}
	}
}

// adviseFargateProfile is for a Fargate node's taint, which no toleration gets around.
func adviseFargateProfile(_ *podFacts, _ trial, b fit.Blocker) (proposal, bool) {
	return newProposal(newStep(RecreatePod, costUnblock, fargateRemedy)), meaningOf(b) == taints.Fargate
}

// spotCandidates returns base on a node that only its cloud's taint for spot machines keeps the pod from.
// Nobody chose that taint, so the pod may well be meant for such a node. One that is idle is preferred.
func spotCandidates(facts *podFacts, base trial) []trial {
	asks := needs.Of(base.pod)
	keepsOff := func(node *v1.Node) bool {
		untolerated := asks.Untolerated(node)
		return len(untolerated) == 1 && taints.MarksSpot(untolerated[0].Key) && !node.Spec.Unschedulable
	}
	if !slices.ContainsFunc(facts.view.samples(nodeset.Traits{Taints: true}), keepsOff) {
		return nil
	}
	var candidates []*v1.Node
	for _, node := range facts.view.nodes {
		if len(candidates) < maxExamined && keepsOff(node) && asks.Selects(node) && !facts.isEligible(node) {
			candidates = append(candidates, node)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return []trial{base.on(candidates[max(0, slices.IndexFunc(candidates, facts.view.isIdle))])}
}

// isIdle reports whether a node is known to have only the pods that every node has.
func (view *clusterView) isIdle(node *v1.Node) bool {
	return view.knows(fit.Pods) && !sim.IsInUse(view.cluster, node.Name)
}

func tolerationOf(taint v1.Taint) v1.Toleration {
	if taint.Value == "" {
		return v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpExists, Effect: taint.Effect}
	}
	return v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
}

// describeToleration writes YAML that can be pasted into a pod.
func describeToleration(t v1.Toleration) string {
	text := "{key: " + t.Key
	if t.Operator == v1.TolerationOpExists {
		text += ", operator: Exists"
	} else {
		text += fmt.Sprintf(", value: %q", t.Value)
	}
	if t.Effect != "" {
		text += ", effect: " + string(t.Effect)
	}
	return text + "}"
}

// correctToleration finds a toleration that matches no taint, but nearly matches one
// that keeps the pod from its closest node.
func correctToleration(view *clusterView, rep *report, t trial) (trial, bool) {
	for i, written := range t.pod.Spec.Tolerations {
		if written.Key == "" || taints.MeaningOf(v1.Taint{Key: written.Key, Value: written.Value}) >= taints.Cordoned || view.isForPool(written) {
			continue
		}
		for _, taint := range view.taintsNearlyTolerated(written, t.origin) {
			intended := tolerationOf(taint)
			corrected := t.editing(func(spec *v1.PodSpec) { spec.Tolerations[i] = intended })
			closest := view.byName[corrected.check().Closest(1)[0].Name]
			if !slices.ContainsFunc(needs.Of(t.pod).Untolerated(closest), func(other v1.Taint) bool { return other.MatchTaint(&taint) && other.Value == taint.Value }) {
				continue
			}
			rep.foundTypo(UntoleratedTaint, taint.Key, fmt.Sprintf("its toleration %s does not match the taint %s of %s", describeToleration(written), taint.ToString(), closest.Name)+
				didYouMean(describeToleration(intended)))
			return corrected.with(AddToleration, costTypo, "change that toleration to "+describeToleration(intended)), true
		}
	}
	return t, false
}

// taintsNearlyTolerated returns nil if the toleration matches some taint as it is. A
// wholly different value counts as near only on the node that the pod is closest to.
func (view *clusterView) taintsNearlyTolerated(written v1.Toleration, closest *v1.Node) []v1.Taint {
	alone := needs.Of(&v1.Pod{Spec: v1.PodSpec{Tolerations: []v1.Toleration{written}}})
	isNear := func(written, name string) bool {
		_, ok := nearmiss.Of(written, slices.Values([]string{name}))
		return ok || written == name
	}
	var near []v1.Taint
	for _, node := range slices.Concat([]*v1.Node{closest}, view.samples(nodeset.Traits{Taints: true})) {
		for _, taint := range node.Spec.Taints {
			switch {
			case alone.Tolerates(taint):
				return nil
			case taints.IsPassing(taint) || view.isStartupTaint(node, taint) || !isNear(written.Key, taint.Key) || len(near) == maxCandidates:
			case written.Value == "" || isNear(written.Value, taint.Value) || (node == closest && written.Key == taint.Key):
				near = append(near, taint)
			}
		}
	}
	return near
}
