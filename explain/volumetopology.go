package explain

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// volumeRequirements returns what a volume asks of a node, or nil if it has several alternatives.
func volumeRequirements(pv *v1.PersistentVolume) []requirement {
	if pv == nil {
		return nil
	}
	if a := pv.Spec.NodeAffinity; a != nil && a.Required != nil {
		if len(a.Required.NodeSelectorTerms) != 1 {
			return nil
		}
		return requirementsIn(a.Required.NodeSelectorTerms[0], 0)
	}
	for _, key := range []string{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone} {
		if zones := pv.Labels[key]; zones != "" {
			in := v1.NodeSelectorRequirement{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: strings.Split(zones, "__")}
			return []requirement{{NodeSelectorRequirement: in}}
		}
	}
	return nil
}

func describeRequirements(all []requirement) string {
	texts := make([]string, len(all))
	for i, r := range all {
		texts[i] = r.String()
	}
	return listOf(texts)
}

func (u claimUse) describeVolume() string {
	return "the volume " + u.Volume.Name + " of the claim " + u.Name
}

// isLocal reports whether a volume is tied to nodes by their names, under whatever key.
func (view *clusterView) isLocal(pv *v1.PersistentVolume) bool {
	return slices.ContainsFunc(volumeRequirements(pv), func(r requirement) bool {
		return r.namesNodes() || (r.isOneLabel() && slices.ContainsFunc(view.samples(nodeset.Traits{Labels: []string{r.Key}}), func(node *v1.Node) bool {
			return r.isMetBy(node) && view.index.Identifies(node, r.Key)
		}))
	})
}

// noteVolumeTies says where the pod's volumes tie it, since that is why other nodes do not count.
func noteVolumeTies(facts *podFacts, rep *report) {
	for _, u := range facts.view.claimsOf(facts.pod) {
		if tied := volumeRequirements(u.Volume); len(tied) > 0 {
			rep.note(u.tie())
		}
		if facts.view.isLocal(u.Volume) {
			rep.newNode.ruleOut()
		}
	}
}

func (u claimUse) tie() string {
	return u.describeVolume() + " is tied to " + describeRequirements(volumeRequirements(u.Volume))
}

// hasNodeFor reports whether any node meets all of some requirements.
func (view *clusterView) hasNodeFor(all []requirement) bool {
	var keys []string
	for _, r := range all {
		keys = append(keys, r.Key)
	}
	return slices.ContainsFunc(view.samples(nodeset.Traits{Labels: keys}), func(node *v1.Node) bool {
		return !slices.ContainsFunc(all, func(r requirement) bool { return !r.isMetBy(node) })
	})
}

// rivalVolume returns another of the pod's volumes that no node can reach together with u's.
func rivalVolume(view *clusterView, pod *v1.Pod, u claimUse) (claimUse, bool) {
	for _, other := range view.claimsOf(pod) {
		if !canAllHold(slices.Concat(volumeRequirements(u.Volume), volumeRequirements(other.Volume))) {
			return other, true
		}
	}
	return claimUse{}, false
}

func describeVolumeTopology(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	u := facts.view.claimBehind(t.pod, b)
	tied := volumeRequirements(u.Volume)
	if len(tied) == 0 {
		describePlainly(facts, rep, t, b)
		return
	}
	text := u.tie()
	rep.dropFinding(text)
	hasNode := facts.view.hasNodeFor(tied)
	switch rival, hasRival := rivalVolume(facts.view, t.pod, u); {
	case hasRival:
		rep.newNode.ruleOut()
		rep.dropFinding(rival.tie())
		text += ", but " + rival.tie()
	case contradict(t.pod, tied):
		rep.newNode.ruleOut()
		text += ", which its own node selector or affinity rules out"
	case hasNode:
		text += ", and it may use no node there"
	case facts.view.isLocal(u.Volume):
		text += ", and that node no longer exists"
	default:
		text += ", and the cluster has no node there"
	}
	if hasNode {
		rep.found(VolumeTopology, u.Name, text)
	} else { // What else is wrong with the nodes that exist matters less, since it can use none.
		rep.foundFirst(VolumeTopology, u.Name, text)
	}
}

func volumeTopologyRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	u := facts.view.claimBehind(t.pod, b)
	tied := volumeRequirements(u.Volume)
	_, hasRival := rivalVolume(facts.view, t.pod, u)
	switch local := facts.view.isLocal(u.Volume); {
	case t.isOnNewNode() && len(tied) > 0 && !local && !hasRival && !contradict(t.pod, tied):
		return []trial{t.onOtherKind(b, fmt.Sprintf("add a node of %s's pool that has %s", t.origin.Name, describeRequirements(tied)))}
	case t.isOnNewNode():
		return nil
	case local && !facts.view.hasNodeFor(tied):
		return []trial{t.waiving(b).with(FixVolume, costUnblock, "bring that node back; or, if its data can be lost, delete the claim "+u.Name+" and the pod, so that a new volume is made")}
	default:
		return []trial{t.waiving(b).with(FixVolume, costLastResort, "restore the data of the claim "+u.Name+" into a volume that the pod's nodes can reach")}
	}
}
