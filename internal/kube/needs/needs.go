// Package needs holds what a pod asks of a node by itself: labels, tolerable
// taints and size. What depends on other pods or on volumes is in the package fit.
package needs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Requests returns what pod asks for as the scheduler counts it: with init
// containers, sidecars, pod-level resources and overhead.
func Requests(pod *v1.Pod) v1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// ExtendedResources returns the resources that pod asks for and that are not Kubernetes' own, with repeats. A limit counts, since admission makes a request of it.
func ExtendedResources(pod *v1.Pod) (names []v1.ResourceName) {
	for _, containers := range [...][]v1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			for _, list := range [...]v1.ResourceList{containers[i].Resources.Requests, containers[i].Resources.Limits} {
				for name := range list {
					if strings.Contains(string(name), "/") {
						names = append(names, name)
					}
				}
			}
		}
	}
	return names
}

// HasExtendedResource reports whether pod has any [ExtendedResources].
func HasExtendedResource(pod *v1.Pod) bool { return len(ExtendedResources(pod)) > 0 }

// RestOfGang is how the model names, among what it has not checked, a pod's need for its group.
const RestOfGang = "the rest of its gang"

// Scheduler returns the name of pod's scheduler.
func Scheduler(pod *v1.Pod) string { return cmp.Or(pod.Spec.SchedulerName, v1.DefaultSchedulerName) }

// NodeTerms returns the terms of pod's required node affinity.
func NodeTerms(pod *v1.Pod) []v1.NodeSelectorTerm {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

// AffinityTerms returns the terms of a required pod affinity.
func AffinityTerms(spec *v1.PodSpec) []v1.PodAffinityTerm {
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		return a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// AntiAffinityTerms returns the terms of a required pod anti-affinity.
func AntiAffinityTerms(spec *v1.PodSpec) []v1.PodAffinityTerm {
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		return a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// HardSpreads returns the indexes of the topology spread constraints that can block a pod.
func HardSpreads(spec *v1.PodSpec) []int {
	var hard []int
	for i, c := range spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == v1.DoNotSchedule {
			hard = append(hard, i)
		}
	}
	return hard
}

// HostPorts returns the ports that a pod holds on its node, as the scheduler counts them:
// those of its sidecars and containers. Other init containers end before the pod runs.
func HostPorts(spec *v1.PodSpec) []*v1.ContainerPort {
	var ports []*v1.ContainerPort
	add := func(c *v1.Container) {
		for i := range c.Ports {
			if c.Ports[i].HostPort > 0 {
				ports = append(ports, &c.Ports[i])
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

// IsDisk reports whether a pod's volume names a disk that matters to the scheduler:
// one that two pods may not share, or that counts towards a node's attach limit.
func IsDisk(v *v1.VolumeSource) bool {
	return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil ||
		v.Cinder != nil || v.PortworxVolume != nil || v.ISCSI != nil || v.RBD != nil
}

// NamedNodes returns the nodes that pod lists by name or hostname, as a DaemonSet's
// does, or nil if it may also go to others.
func NamedNodes(pod *v1.Pod) []string {
	if name, ok := pod.Spec.NodeSelector[v1.LabelHostname]; ok {
		return []string{name}
	}
	return NamedIn(NodeTerms(pod), func(r v1.NodeSelectorRequirement) bool { return r.Key == v1.LabelHostname })
}

// NamedIn is like [NamedNodes] for any terms. namesNodes says which labels stand for a node's name.
func NamedIn(terms []v1.NodeSelectorTerm, namesNodes func(v1.NodeSelectorRequirement) bool) (names []string) {
	for _, term := range terms {
		byLabel := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r v1.NodeSelectorRequirement) bool { return !namesNodes(r) })
		naming := slices.Concat(term.MatchFields, byLabel)
		i := slices.IndexFunc(naming, func(r v1.NodeSelectorRequirement) bool { return r.Operator == v1.NodeSelectorOpIn })
		if i < 0 {
			return nil
		}
		names = append(names, naming[i].Values...)
	}
	return names
}

// Describe writes a requirement as "key=value", or as "key NotIn a,b".
func Describe(r v1.NodeSelectorRequirement) string {
	if r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
		return r.Key + "=" + r.Values[0]
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Key, r.Operator, strings.Join(r.Values, ",")))
}

// LabelKeys returns the keys of the labels that terms read.
func LabelKeys(terms []v1.NodeSelectorTerm) []string {
	var keys []string
	for _, term := range terms {
		for _, expression := range term.MatchExpressions {
			keys = append(keys, expression.Key)
		}
	}
	return keys
}

// Pod is a pod's needs, parsed once so that many nodes can be checked.
type Pod struct {
	// Requests is the result of [Requests]. It must not be modified.
	Requests v1.ResourceList

	pod      *v1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	requests []request
}

type request struct {
	name   v1.ResourceName
	amount resource.Quantity
}

// Of parses pod's needs.
func Of(pod *v1.Pod) *Pod {
	p := &Pod{Requests: Requests(pod), pod: pod, affinity: nodeaffinity.GetRequiredNodeAffinity(pod)}
	for name, amount := range p.Requests {
		p.requests = append(p.requests, request{name, amount})
	}
	return p
}

// Ignore makes [Pod.HasRoom] pass over a resource, as for one that a node can have without listing it.
func (p *Pod) Ignore(name v1.ResourceName) {
	p.requests = slices.DeleteFunc(p.requests, func(r request) bool { return r.name == name })
}

// Fits reports whether node could hold the pod if it were empty.
func (p *Pod) Fits(node *v1.Node) bool {
	return p.HasRoom(node) && p.MayUse(node)
}

// MayUse reports whether the pod selects node and tolerates its taints.
func (p *Pod) MayUse(node *v1.Node) bool { return p.Selects(node) && len(p.Untolerated(node)) == 0 }

// Selects reports whether node matches the pod's selector and required
// affinity. A term that cannot be parsed matches nothing, as in the scheduler.
func (p *Pod) Selects(node *v1.Node) bool {
	ok, _ := p.affinity.Match(node)
	return ok
}

// SelectsBy returns all that [Pod.Selects] reads of a node: the labels with
// these keys, and perhaps its name.
func (p *Pod) SelectsBy() (labelKeys []string, name bool) {
	terms := NodeTerms(p.pod)
	labelKeys = slices.AppendSeq(LabelKeys(terms), maps.Keys(p.pod.Spec.NodeSelector))
	return labelKeys, slices.ContainsFunc(terms, func(term v1.NodeSelectorTerm) bool { return len(term.MatchFields) > 0 })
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
