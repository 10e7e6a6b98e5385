package podtest

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func ofApp(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

// Avoids keeps the pod out of the domains that have a pod with the label app.
func Avoids(app, topologyKey string) Option {
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{LabelSelector: ofApp(app), TopologyKey: topologyKey}},
		}}
	}
}

// Joins keeps the pod in the domains that have a pod with the label app.
func Joins(app, topologyKey string) Option {
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{LabelSelector: ofApp(app), TopologyKey: topologyKey}},
		}}
	}
}

// Spreads allows the pods with the label app a skew of 1.
func Spreads(app, topologyKey string) Option {
	return func(p *v1.Pod) {
		p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints,
			v1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: topologyKey, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: ofApp(app)})
	}
}

// Tolerates adds a toleration for one value of a taint.
func Tolerates(key, value string) Option {
	return func(p *v1.Pod) {
		p.Spec.Tolerations = append(p.Spec.Tolerations, v1.Toleration{Key: key, Value: value})
	}
}

// HostPort gives the pod a host port.
func HostPort(port int32) Option {
	return func(p *v1.Pod) {
		p.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: port, HostPort: port}}
	}
}

// NodeLabel gives a node a label.
func NodeLabel(key, value string) func(*v1.Node) { return func(n *v1.Node) { n.Labels[key] = value } }

// Taint gives a node a taint that forbids scheduling.
func Taint(key, value string) func(*v1.Node) {
	return func(n *v1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, v1.Taint{Key: key, Value: value, Effect: v1.TaintEffectNoSchedule})
	}
}

// Allocatable sets how much a node has of a resource.
func Allocatable(name v1.ResourceName, amount string) func(*v1.Node) {
	return func(n *v1.Node) {
		n.Status.Capacity[name], n.Status.Allocatable[name] = resource.MustParse(amount), resource.MustParse(amount)
	}
}

// NotReady makes a node unready, with its taint and the kubelet's message.
func NotReady(message string) func(*v1.Node) {
	return func(n *v1.Node) {
		n.Status.Conditions[0].Status, n.Status.Conditions[0].Message = v1.ConditionFalse, message
		Taint(v1.TaintNodeNotReady, "")(n)
	}
}

// PriorityClass makes one that is named after its policy and its value.
func PriorityClass(value int32, policy v1.PreemptionPolicy) *schedulingv1.PriorityClass {
	name := fmt.Sprint("priority-", value)
	if policy == v1.PreemptNever {
		name = fmt.Sprint("patient-", value)
	}
	return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, PreemptionPolicy: &policy}
}

// Priority gives a pod the [PriorityClass] with a value and a policy, as admission would.
func Priority(value int32, policy v1.PreemptionPolicy) Option {
	return func(p *v1.Pod) {
		p.Spec.PriorityClassName, p.Spec.Priority, p.Spec.PreemptionPolicy = PriorityClass(value, policy).Name, &value, &policy
	}
}
