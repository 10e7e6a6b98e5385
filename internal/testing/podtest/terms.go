package podtest

import v1 "k8s.io/api/core/v1"

// Term selects the pods with the label app.
func Term(app, topologyKey string) v1.PodAffinityTerm {
	return v1.PodAffinityTerm{LabelSelector: ofApp(app), TopologyKey: topologyKey}
}

// JoinsAll gives the pod a required affinity with these terms.
func JoinsAll(terms ...v1.PodAffinityTerm) Option {
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
}

// AvoidsAll gives the pod a required anti-affinity with these terms.
func AvoidsAll(terms ...v1.PodAffinityTerm) Option {
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	}
}
