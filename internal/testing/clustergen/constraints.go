package clustergen

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// constrainNodes may give pod tolerations, a node selector and node affinity.
func (g *generator) constrainNodes(pod *v1.Pod) {
	for i := 0; i < 3 && g.chance(40); i++ {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, pick(g,
			v1.Toleration{Operator: v1.TolerationOpExists},
			v1.Toleration{Operator: v1.TolerationOpExists, Effect: g.effect()},
			v1.Toleration{Key: "dedicated", Operator: v1.TolerationOpEqual, Value: "db"},
			v1.Toleration{Key: "dedicated", Operator: v1.TolerationOpExists, Effect: g.effect()},
			v1.Toleration{Key: v1.TaintNodeUnschedulable, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule},
		))
	}
	if g.chance(15) {
		pod.Spec.NodeSelector = pick(g, map[string]string{"pool": g.pool()}, map[string]string{"pool": g.pool(), v1.LabelTopologyZone: g.zone()})
	}
	if g.chance(15) {
		pod.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{}}
		required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		for range 1 + g.IntN(2) {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, g.nodeTerm())
		}
	}
}

func requires(key string, operator v1.NodeSelectorOperator, values ...string) v1.NodeSelectorRequirement {
	return v1.NodeSelectorRequirement{Key: key, Operator: operator, Values: values}
}

func (g *generator) nodeTerm() (term v1.NodeSelectorTerm) {
	if g.chance(20) {
		term.MatchFields = append(term.MatchFields, requires(metav1.ObjectNameField, pick(g, v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn), g.someNode()))
	}
	for range g.IntN(3) {
		term.MatchExpressions = append(term.MatchExpressions, pick(g,
			requires(v1.LabelTopologyZone, v1.NodeSelectorOpIn, g.zone(), g.zone()),
			requires("pool", v1.NodeSelectorOpNotIn, g.pool()),
			requires("rack", pick(g, v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist)),
			requires("generation", pick(g, v1.NodeSelectorOpGt, v1.NodeSelectorOpLt), "3"),
		))
	}
	return term
}

// constrainPods may give pod topology spread, pod affinity and anti-affinity.
func (g *generator) constrainPods(pod *v1.Pod) {
	policy := func() *v1.NodeInclusionPolicy {
		return pick(g, nil, new(v1.NodeInclusionPolicyHonor), new(v1.NodeInclusionPolicyIgnore))
	}
	for _, key := range []string{v1.LabelTopologyZone, v1.LabelHostname, "rack"} {
		if !g.chance(14) {
			continue
		}
		c := v1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: pick[int32](g, 1, 1, 2), WhenUnsatisfiable: v1.DoNotSchedule,
			LabelSelector: g.podSelector(pod), NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
		}
		switch {
		case g.chance(10):
			c.WhenUnsatisfiable = v1.ScheduleAnyway
		case g.chance(25):
			c.MinDomains = new(pick[int32](g, 2, 3, 4, 7))
		}
		if c.LabelSelector != nil && g.chance(25) {
			c.MatchLabelKeys = []string{"revision", "absent"}
		}
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, c)
	}
	if g.chance(15) {
		pod.Spec.Affinity.PodAffinity = &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	}
	if g.chance(15) {
		pod.Spec.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.podTerms(pod)}
	}
	if g.chance(5) { // The first of its kind.
		pod.Labels["app"] = pod.Name
		pod.Spec.Affinity.PodAffinity = &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Name}}},
		}}
	}
}

func (g *generator) podSelector(pod *v1.Pod) *metav1.LabelSelector {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	switch {
	case g.chance(6):
		return pick(g, nil, &metav1.LabelSelector{})
	case g.chance(50):
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
	default:
		return pick(g,
			&metav1.LabelSelector{MatchLabels: map[string]string{"app": g.app(), "tier": "back"}},
			expression("app", metav1.LabelSelectorOpIn, g.app(), g.app()),
			expression("tier", metav1.LabelSelectorOpNotIn, "front"),
			expression("tier", metav1.LabelSelectorOpExists),
		)
	}
}

func (g *generator) podTerms(pod *v1.Pod) (terms []v1.PodAffinityTerm) {
	for range pick(g, 1, 1, 1, 2) {
		t := v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: g.podSelector(pod)}
		// In a large cluster, wide terms of the running pods would soon rule out every node.
		if g.chance(50) && (pod.Spec.NodeName == "" || g.IntN(g.Nodes) < 12) {
			t.TopologyKey = g.oneOf(v1.LabelTopologyZone, "rack", "rack")
		}
		if g.chance(20) {
			t.Namespaces = []string{g.oneOf(namespaces()...)}
		}
		if g.chance(30) {
			t.NamespaceSelector = pick(g, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"env": g.oneOf("prod", "dev")}})
		}
		terms = append(terms, t)
	}
	return terms
}
