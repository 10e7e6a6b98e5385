package fleet

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/sim"
)

type requirement = v1.NodeSelectorRequirement

// Match is what keeps a pod from the nodes of a pool, whatever their size.
type Match struct {
	Pool        *Pool
	Unmet       []Unmet
	Untolerated []v1.Taint
}

// Unmet is something that a pod asks of a label, and that no node of a pool can have.
type Unmet struct {
	Asked requirement
	// Claim is set if it is the volume of that claim that asks.
	Claim string
	// Allowed has what the pool says of that label, which may be nothing.
	Allowed []requirement
}

// IsWhole reports whether nothing keeps the pod from the pool.
func (m Match) IsWhole() bool { return len(m.Unmet)+len(m.Untolerated) == 0 }

// Matches returns one for each pool, the closest first.
func (f *Fleet) Matches(pod *v1.Pod) (matches []Match) {
	if len(f.pools) == 0 {
		return nil
	}
	alternatives, asks := f.askedBy(pod), needs.Of(pod)
	for _, p := range f.pools {
		m := Match{Pool: p, Untolerated: asks.Untolerated(p.Sample())}
		for i, asked := range alternatives {
			if unmet := p.unmetOf(asked); i == 0 || len(unmet) < len(m.Unmet) {
				m.Unmet = unmet
			}
		}
		matches = append(matches, m)
	}
	distance := func(m Match) []int {
		undefined := len(slices.DeleteFunc(slices.Clone(m.Unmet), func(u Unmet) bool { return len(u.Allowed) > 0 && isWellKnown(u.Asked.Key) }))
		return []int{undefined, len(m.Unmet), len(m.Untolerated)}
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return slices.Compare(distance(a), distance(b)) })
	return matches
}

// ObstacleFor returns nil unless some of the nodes are Karpenter's, and it would not launch them for a pod whose siblings are placed as they are now.
func (f *Fleet) ObstacleFor(pod *v1.Pod, additions []sim.Addition) *Obstacle {
	if o := f.mismatchWith(pod, additions); o != nil || !f.hasPoolNodes(additions) {
		return o
	}
	return f.skewAgainst(pod)
}

func (f *Fleet) hasPoolNodes(additions []sim.Addition) bool {
	return slices.ContainsFunc(additions, func(added sim.Addition) bool { return f.PoolOf(added.Kind.Nodes[0]) != nil })
}

// mismatchWith returns nil unless some of the nodes are of a pool that would not launch them for a pod. A
// node can have a label that its pool does not know of, and Karpenter then adds none for a pod that selects it.
func (f *Fleet) mismatchWith(pod *v1.Pod, additions []sim.Addition) *Obstacle {
	if !f.hasPoolNodes(additions) {
		return nil
	}
	for _, m := range f.Matches(pod) {
		if !m.IsWhole() && slices.ContainsFunc(additions, func(added sim.Addition) bool { return f.PoolOf(added.Kind.Nodes[0]) == m.Pool }) {
			return mismatchOf(m)
		}
	}
	return nil
}

// askedBy returns the alternatives of a pod and its volumes, of which a node must meet one whole. Their Allowed is not set.
func (f *Fleet) askedBy(pod *v1.Pod) (alternatives [][]Unmet) {
	asks := func(claim string, requirements []requirement) (asked []Unmet) {
		for _, r := range requirements {
			asked = append(asked, Unmet{Asked: r, Claim: claim})
		}
		return asked
	}
	always := asks("", asRequirements(pod.Spec.NodeSelector))
	for _, use := range podclaims.Resolve((*store.Store)(f.world.Cluster().Objects()), pod) {
		if use.Volume == nil || use.Volume.Spec.NodeAffinity == nil || use.Volume.Spec.NodeAffinity.Required == nil {
			continue
		}
		if terms := use.Volume.Spec.NodeAffinity.Required.NodeSelectorTerms; len(terms) == 1 {
			always = append(always, asks(use.Name, terms[0].MatchExpressions)...)
		}
	}
	for _, term := range needs.NodeTerms(pod) {
		alternatives = append(alternatives, slices.Concat(always, asks("", term.MatchExpressions)))
	}
	if len(alternatives) == 0 {
		return [][]Unmet{always}
	}
	return alternatives
}

func asRequirements(labels map[string]string) (requirements []requirement) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		requirements = append(requirements, requirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{labels[key]}})
	}
	return requirements
}

func (p *Pool) unmetOf(asked []Unmet) (unmet []Unmet) {
	for _, u := range asked {
		if u.Allowed = p.requirementsOn(u.Asked.Key); !canMeet(u.Asked, u.Allowed) {
			unmet = append(unmet, u)
		}
	}
	return unmet
}

// Requirements returns all that the pool says of its nodes' labels.
func (p *Pool) Requirements() []v1.NodeSelectorRequirement {
	template := p.Spec.Template
	return slices.Concat(asRequirements(map[string]string{custom.NodePoolLabel: p.Name}), asRequirements(template.Metadata.Labels), template.Spec.Requirements)
}

func (p *Pool) requirementsOn(key string) []requirement {
	return slices.DeleteFunc(p.Requirements(), func(r requirement) bool { return currentKey(r.Key) != currentKey(key) })
}

// Declares reports whether the pool says outright that its nodes can meet a requirement.
func (p *Pool) Declares(asked requirement) bool {
	allowed := p.requirementsOn(asked.Key)
	return slices.ContainsFunc(allowed, func(r requirement) bool { return r.Operator == v1.NodeSelectorOpIn }) && canMeet(asked, allowed)
}

// canMeet is false only if that is certain.
func canMeet(asked requirement, allowed []requirement) bool {
	if len(allowed) == 0 {
		return isWellKnown(asked.Key) || allowsAbsence(asked)
	}
	all := append(slices.Clip(allowed), asked)
	holdsOfAll := func(holds func(requirement) bool) bool {
		return !slices.ContainsFunc(all, func(r requirement) bool { return !holds(r) })
	}
	if holdsOfAll(allowsAbsence) {
		return true
	}
	i := slices.IndexFunc(all, func(r requirement) bool { return r.Operator == v1.NodeSelectorOpIn })
	if i < 0 {
		return holdsOfAll(func(r requirement) bool { return r.Operator != v1.NodeSelectorOpDoesNotExist })
	}
	return slices.ContainsFunc(all[i].Values, func(value string) bool {
		return holdsOfAll(func(r requirement) bool { return allowsValue(r, value) })
	})
}

func allowsAbsence(r requirement) bool {
	return r.Operator == v1.NodeSelectorOpNotIn || r.Operator == v1.NodeSelectorOpDoesNotExist
}

func allowsValue(r requirement, value string) bool {
	switch r.Operator {
	case v1.NodeSelectorOpIn:
		return slices.Contains(r.Values, value)
	case v1.NodeSelectorOpNotIn:
		return !slices.Contains(r.Values, value)
	case v1.NodeSelectorOpDoesNotExist:
		return false
	}
	bound, err := strconv.Atoi(strings.Join(r.Values, ""))
	if err != nil { // It is Exists, or of a later release.
		return true
	}
	number, err := strconv.Atoi(value)
	isWithin := map[v1.NodeSelectorOperator]bool{v1.NodeSelectorOpGt: number > bound, "Gte": number >= bound, v1.NodeSelectorOpLt: number < bound, "Lte": number <= bound}
	return err == nil && isWithin[r.Operator]
}

// currentKey returns the label that Karpenter takes an older one, or a CSI driver's, to mean.
func currentKey(key string) string {
	switch {
	case key == v1.LabelFailureDomainBetaZone, strings.HasPrefix(key, "topology.") && strings.HasSuffix(key, "/zone"):
		return v1.LabelTopologyZone
	case key == v1.LabelFailureDomainBetaRegion:
		return v1.LabelTopologyRegion
	case key == v1.LabelInstanceType:
		return v1.LabelInstanceTypeStable
	default:
		return strings.TrimPrefix(key, "beta.")
	}
}

// isWellKnown reports whether a provider may set a label that a pool does not mention. Each has a list of its own, so this errs towards true.
func isWellKnown(key string) bool {
	domain, name, _ := strings.Cut(currentKey(key), "/")
	switch {
	case nodeset.NamesPool(key):
		return false
	case domain == "kubernetes.io", domain == "node.kubernetes.io", domain == "kubernetes.azure.com", domain == "eks.amazonaws.com":
		return true
	default:
		return strings.Contains(domain, "karpenter") || strings.HasPrefix(domain, "topology.") || strings.HasPrefix(name, "instance-")
	}
}

// Sample returns a node with the labels and the taints that all of the pool's nodes have once they are in use. It has no size.
func (p *Pool) Sample() *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.Name, Labels: sureLabels(p.Requirements())}, Spec: v1.NodeSpec{Taints: p.Spec.Template.Spec.Taints}}
}

// sureLabels returns those that some requirements leave only one value for.
func sureLabels(requirements []requirement) map[string]string {
	labels := map[string]string{}
	for _, r := range requirements {
		if r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
			labels[r.Key] = r.Values[0]
		}
	}
	return labels
}

// makes reports whether the pool, as it is now, could have made a node.
func (p *Pool) makes(node *v1.Node) bool {
	isUnmet := func(r requirement) bool {
		if value, isSet := node.Labels[r.Key]; isSet {
			return !allowsValue(r, value)
		}
		return !allowsAbsence(r) && !isWellKnown(r.Key)
	}
	isLacking := func(taint v1.Taint) bool {
		return !slices.ContainsFunc(node.Spec.Taints, func(own v1.Taint) bool { return own.MatchTaint(&taint) }) && taint.Effect != v1.TaintEffectPreferNoSchedule
	}
	return !slices.ContainsFunc(p.Requirements(), isUnmet) && !slices.ContainsFunc(p.Spec.Template.Spec.Taints, isLacking)
}
