package explain

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/nearmiss"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// topologyKeys returns the keys that a node must have for the blockers of a code.
func topologyKeys(spec *v1.PodSpec, code fit.Code) []*string {
	var keys []*string
	if code == fit.PodAffinity {
		terms := needs.AffinityTerms(spec)
		for i := range terms {
			keys = append(keys, &terms[i].TopologyKey)
		}
		return keys
	}
	for _, i := range needs.HardSpreads(spec) {
		keys = append(keys, &spec.TopologySpreadConstraints[i].TopologyKey)
	}
	return keys
}

// correctTopologyKey finds a typo in the key of a spread constraint or of a pod affinity.
func correctTopologyKey(facts *podFacts, rep *report, _ *fixList, t trial, b fit.Blocker) (trial, bool) {
	action := ChangeSpread
	if b.Code == fit.PodAffinity {
		action = ChangePodAffinity
	}
	for i, written := range topologyKeys(&t.pod.Spec, b.Code) {
		if intended, ok := nearmiss.Of(*written, maps.Keys(facts.view.labelKeys())); ok {
			rep.foundTypo(Code(b.Code), *written, "no node has the label "+*written+", which is its topologyKey"+didYouMean(intended))
			corrected := t.editing(func(spec *v1.PodSpec) { *topologyKeys(spec, b.Code)[i] = intended })
			return corrected.with(action, costTypo, "change the topologyKey "+*written+" to "+intended), true
		}
	}
	return t, false
}

func describeMissingKey(facts *podFacts, rep *report, code Code, t trial, key string) {
	if facts.view.labelKeys().Has(key) {
		rep.found(code, key, oneAndOthers(t.origin.Name, len(facts.eligible))+" lacks the label "+key+", which is its topologyKey")
	} else {
		rep.found(code, key, "no node has the label "+key+", which is its topologyKey")
	}
}

func labelNodes(t trial, b fit.Blocker, key string) trial {
	return t.waiving(b).with(FixNode, costRelax+costTypo, "give the nodes the label "+key)
}

// editingSpread returns t with one of its constraints changed.
func editingSpread(t trial, i int, edit func(*v1.TopologySpreadConstraint)) editedTrial {
	return t.editing(func(spec *v1.PodSpec) { edit(&spec.TopologySpreadConstraints[i]) })
}

func soften(c *v1.TopologySpreadConstraint) {
	c.WhenUnsatisfiable, c.MinDomains = v1.ScheduleAnyway, nil
}

func honorTaints(c *v1.TopologySpreadConstraint) {
	c.NodeTaintsPolicy = new(v1.NodeInclusionPolicyHonor)
}

// reservedDomain returns a node that makes a domain for a constraint, though the pod
// may use no node in it because of a lasting taint.
func reservedDomain(facts *podFacts, pod *v1.Pod, key string) (*v1.Node, bool) {
	usable := map[string]bool{}
	for _, node := range facts.eligible {
		usable[node.Labels[key]] = true
	}
	asks := needs.Of(pod)
	for _, node := range facts.view.nodes {
		domain, labelled := node.Labels[key]
		if labelled && !usable[domain] && asks.Selects(node) && slices.ContainsFunc(asks.Untolerated(node), taints.IsLasting) {
			return node, true
		}
	}
	return nil, false
}

// isSpreadMet reports whether no spread constraint blocks the trial's node any more.
func isSpreadMet(t trial) bool {
	return !slices.ContainsFunc(t.runFilters().Blockers, func(b fit.Blocker) bool { return b.Code == fit.TopologySpread })
}

func describeSpread(facts *podFacts, rep *report, t trial, b fit.Blocker) {
	i := termIndex(b)
	key := t.pod.Spec.TopologySpreadConstraints[i].TopologyKey
	if !metav1.HasLabel(t.origin.ObjectMeta, key) {
		describeMissingKey(facts, rep, TopologySpread, t, key)
		return
	}
	node, ok := reservedDomain(facts, t.pod, key)
	if !ok || !isSpreadMet(editingSpread(t, i, honorTaints).trial) {
		rep.found(TopologySpread, key, "on "+t.origin.Name+", "+b.Detail)
		return
	}
	rep.found(TopologySpread, key, fmt.Sprintf("%s has a taint that it does not tolerate, yet counts as a domain of its spread, since nodeTaintsPolicy is Ignore; so on %s, %s",
		node.Name, t.origin.Name, b.Detail))
	if rep.newNode.kindFits {
		rep.newNode.doubt()
		rep.newNode.hidesCause = true
		rep.note("a new node would only hide this, as that domain never fills: each further replica would be stuck again")
	}
}

func spreadRemedies(facts *podFacts, t trial, b fit.Blocker) []trial {
	if t.isOnNewNode() {
		return nil
	}
	i := termIndex(b)
	c := t.pod.Spec.TopologySpreadConstraints[i]
	of := " in its spread constraint for " + c.TopologyKey
	softened := editingSpread(t, i, soften).with(ChangeSpread, costRelax, "set whenUnsatisfiable: ScheduleAnyway"+of)
	if !metav1.HasLabel(t.origin.ObjectMeta, c.TopologyKey) {
		return []trial{softened, labelNodes(t, b, c.TopologyKey)}
	}

	honorCost := costRelax - costTypo
	if _, ok := reservedDomain(facts, t.pod, c.TopologyKey); ok {
		honorCost = costUnblock
	}
	honorAffinity := func(c *v1.TopologySpreadConstraint) { c.NodeAffinityPolicy = new(v1.NodeInclusionPolicyHonor) }
	gentler := []trial{
		editingSpread(t, i, honorTaints).with(ChangeSpread, honorCost, "set nodeTaintsPolicy: Honor"+of),
		editingSpread(t, i, honorAffinity).with(ChangeSpread, costUnblock, "set nodeAffinityPolicy: Honor"+of),
		editingSpread(t, i, func(c *v1.TopologySpreadConstraint) { c.MinDomains = nil }).with(ChangeSpread, costRelax-costTypo, "remove minDomains"+of),
	}
	return append(slices.DeleteFunc(gentler, func(next trial) bool { return !isSpreadMet(next) }), softened)
}
