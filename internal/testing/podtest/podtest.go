// Package podtest builds pods and nodes for tests.
package podtest

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

// NoCPU is the message of a [Verdict].
const NoCPU = "0/1 nodes are available: 1 Insufficient cpu."

// Option changes a pod.
type Option func(*v1.Pod)

// Pod returns a pending pod in the namespace "default".
func Pod(name string, options ...Option) *v1.Pod {
	return With(&v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID("uid-" + name), ResourceVersion: "1"},
		Spec:       v1.PodSpec{Containers: []v1.Container{{Name: "main", Image: "app"}}},
		Status:     v1.PodStatus{Phase: v1.PodPending},
	}, options...)
}

// With returns a changed copy of pod.
func With(pod *v1.Pod, options ...Option) *v1.Pod {
	pod = pod.DeepCopy()
	for _, option := range options {
		option(pod)
	}
	return pod
}

// Condition makes PodScheduled the pod's only condition.
func Condition(status v1.ConditionStatus, reason string, at time.Time) Option {
	return func(p *v1.Pod) {
		p.Status.Conditions = []v1.PodCondition{{
			Type: v1.PodScheduled, Status: status, Reason: reason, Message: NoCPU, LastTransitionTime: metav1.NewTime(at),
		}}
	}
}

// Verdict makes the pod Unschedulable.
func Verdict(at time.Time) Option { return Condition(v1.ConditionFalse, v1.PodReasonUnschedulable, at) }

// Message replaces the message of the pod's condition.
func Message(text string) Option { return func(p *v1.Pod) { p.Status.Conditions[0].Message = text } }

// Written dates the scheduler's entry in managedFields.
func Written(at time.Time) Option {
	return func(p *v1.Pod) {
		p.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "k3s", Time: &metav1.Time{Time: at}, FieldsV1: record.MessageFields()}}
	}
}

// Annotation sets the text of the pod's record.
func Annotation(text string) Option {
	return func(p *v1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, record.Annotation, text) }
}

// Record gives the pod r, with its version and UID filled in.
func Record(r record.Record) Option {
	return func(p *v1.Pod) {
		r.Version, r.UID = record.Version, p.UID
		text, err := r.Encode()
		if err != nil {
			panic(err)
		}
		Annotation(text)(p)
	}
}

// Outstanding gives the pod a first reset, of a verdict from since.
func Outstanding(since, resetAt time.Time) Option {
	return func(p *v1.Pod) {
		Condition(v1.ConditionUnknown, v1.PodReasonUnschedulable, resetAt)(p)
		Record(record.Record{ResetAt: metav1.NewTime(resetAt), VerdictAt: metav1.NewTime(since), Since: metav1.NewTime(since), Count: 1})(p)
	}
}

// In sets the namespace.
func In(namespace string) Option { return func(p *v1.Pod) { p.Namespace = namespace } }

// Label adds a label.
func Label(key, value string) Option {
	return func(p *v1.Pod) { metav1.SetMetaDataLabel(&p.ObjectMeta, key, value) }
}

// Owner sets the pod's controller.
func Owner(kind, name string) Option {
	return func(p *v1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	}
}

// Created sets the creation time.
func Created(at time.Time) Option {
	return func(p *v1.Pod) { p.CreationTimestamp = metav1.NewTime(at) }
}

// Bound puts the pod on a node.
func Bound(p *v1.Pod) { p.Spec.NodeName = "node" }

// Gated gives the pod a scheduling gate.
func Gated(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/gate"}} }

// Nominated nominates the node "node".
func Nominated(p *v1.Pod) { p.Status.NominatedNodeName = "node" }

// Terminating gives the pod a deletion time.
func Terminating(p *v1.Pod) {
	p.DeletionTimestamp = &metav1.Time{Time: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
}

// Phase sets the phase.
func Phase(phase v1.PodPhase) Option { return func(p *v1.Pod) { p.Status.Phase = phase } }

// CPU sets the cpu request.
func CPU(amount string) Option {
	return func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Requests = v1.ResourceList{v1.ResourceCPU: resource.MustParse(amount)}
	}
}

// Selects sets the node selector.
func Selects(key, value string) Option {
	return func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

// Claims gives the pod a volume for each claim.
func Claims(names ...string) Option {
	return func(p *v1.Pod) {
		for _, name := range names {
			source := v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
			p.Spec.Volumes = append(p.Spec.Volumes, v1.Volume{Name: name, VolumeSource: source})
		}
	}
}

// On puts the pod on a node.
func On(node string) Option { return func(p *v1.Pod) { p.Spec.NodeName = node } }

// Pinned pins the pod to a node, as a DaemonSet does.
func Pinned(node string) Option {
	return func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node}},
			}}},
		}}}
	}
}

// Names returns the names of pods, in order.
func Names(pods []*v1.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

// Node returns a node that was created and became ready at the given time.
func Node(name, cpu string, at time.Time, options ...func(*v1.Node)) *v1.Node {
	size := v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu), v1.ResourceMemory: resource.MustParse("64Gi"), v1.ResourcePods: resource.MustParse("110")}
	node := &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(at), Labels: map[string]string{v1.LabelHostname: name}},
		Status: v1.NodeStatus{Capacity: size, Allocatable: size.DeepCopy(), Conditions: []v1.NodeCondition{
			{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.NewTime(at)},
		}},
	}
	for _, option := range options {
		option(node)
	}
	return node
}

// Tainted gives a node the taint example.com/starting.
func Tainted(n *v1.Node) {
	n.Spec.Taints = []v1.Taint{{Key: "example.com/starting", Effect: v1.TaintEffectNoSchedule}}
}

// Cordoned cordons a node.
func Cordoned(n *v1.Node) { n.Spec.Unschedulable = true }
