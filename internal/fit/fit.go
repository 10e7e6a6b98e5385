// Package fit tells whether a node could hold a pod if the node were empty.
//
// It checks the node selector, required node affinity, taints and allocatable
// resources. It does not check what depends on other pods or on volumes, so a
// pod that fits here may still be rejected by the scheduler.
package fit

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Requests returns what pod asks for as the scheduler counts it: with init
// containers, sidecars, pod-level resources and overhead.
func Requests(pod *v1.Pod) v1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// Pod is a pod's needs, parsed once so that many nodes can be checked.
type Pod struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []v1.Toleration
	requests    []request
}

type request struct {
	name   v1.ResourceName
	amount resource.Quantity
}

// For parses pod's needs.
func For(pod *v1.Pod) *Pod {
	p := &Pod{affinity: nodeaffinity.GetRequiredNodeAffinity(pod), tolerations: pod.Spec.Tolerations}
	for name, amount := range Requests(pod) {
		p.requests = append(p.requests, request{name, amount})
	}
	return p
}

// Fits reports whether node could hold the pod if it were empty.
func (p *Pod) Fits(node *v1.Node) bool { return p.HasRoom(node) && p.MayUse(node) }

// MayUse reports whether the pod selects node and tolerates its taints.
func (p *Pod) MayUse(node *v1.Node) bool { return p.Selects(node) && len(p.Untolerated(node)) == 0 }

// Selects reports whether node matches the pod's selector and required
// affinity. A term that cannot be parsed matches nothing, as in the scheduler.
func (p *Pod) Selects(node *v1.Node) bool {
	ok, _ := p.affinity.Match(node)
	return ok
}

// Untolerated returns the keys of the taints that keep the pod off node.
func (p *Pod) Untolerated(node *v1.Node) []string {
	var keys []string
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		// A pod can carry a comparison operator only where the cluster allows
		// them, so they are always honoured. The zero logger discards.
		if taint.Effect != v1.TaintEffectPreferNoSchedule &&
			!corev1helper.TolerationsTolerateTaint(klog.Logger{}, p.tolerations, taint, true) {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}

// HasRoom reports whether node's allocatable resources cover the pod's requests.
func (p *Pod) HasRoom(node *v1.Node) bool {
	for _, r := range p.requests {
		if has := node.Status.Allocatable[r.name]; has.Cmp(r.amount) < 0 {
			return false
		}
	}
	slots, known := node.Status.Allocatable[v1.ResourcePods]
	return !known || slots.Sign() > 0
}

// UsableSince reports whether node is Ready, uncordoned, not being deleted and
// has its network. The time is the latest of its creation and the transitions
// of those two conditions.
func UsableSince(node *v1.Node) (since time.Time, usable bool) {
	since = node.CreationTimestamp.Time
	ready, offline := false, false
	for _, c := range node.Status.Conditions {
		switch c.Type {
		case v1.NodeReady:
			ready = c.Status == v1.ConditionTrue
		case v1.NodeNetworkUnavailable:
			offline = c.Status == v1.ConditionTrue
		default:
			continue
		}
		if c.LastTransitionTime.After(since) {
			since = c.LastTransitionTime.Time
		}
	}
	return since, ready && !offline && !node.Spec.Unschedulable && node.DeletionTimestamp == nil
}
