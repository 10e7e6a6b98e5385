package explain

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
	"github.com/unschedwatch/unschedwatch/internal/kube/taints"
)

// capacity is what one node has of a resource.
type capacity struct{ size, free resource.Quantity }

// capacitiesOf returns a resource's capacity on each of the view's nodes, in their order.
func (view *clusterView) capacitiesOf(name v1.ResourceName) []capacity {
	if view.capacities[name] == nil {
		view.capacities[name] = make([]capacity, len(view.nodes))
		for i, node := range view.nodes {
			view.capacities[name][i] = capacity{node.Status.Allocatable[name], view.cluster.Free(node.Name)[name]}
		}
	}
	return view.capacities[name]
}

// supply is what a pod's eligible nodes have of a resource.
type supply struct {
	// largest is the node that has the most when it is empty, which is size.
	largest                   *v1.Node
	size, mostFree, totalFree resource.Quantity
}

func (f *podFacts) supplyOf(name v1.ResourceName) supply {
	var s supply
	capacities, eligible := f.view.capacitiesOf(name), f.eligible
	for i, node := range f.view.nodes { // Both lists are by name.
		if len(eligible) == 0 || node != eligible[0] {
			continue
		}
		eligible = eligible[1:]
		if s.largest == nil || capacities[i].size.Cmp(s.size) > 0 {
			s.largest, s.size = node, capacities[i].size
		}
		if capacities[i].free.Cmp(s.mostFree) > 0 {
			s.mostFree = capacities[i].free
		}
		s.totalFree.Add(capacities[i].free)
	}
	return s
}

// largestIn returns the node of the whole cluster that has the most of a resource.
func (view *clusterView) largestIn(name v1.ResourceName) *v1.Node {
	return slices.MaxFunc(view.samples(nodeset.Traits{Allocatable: true}), func(a, b *v1.Node) int {
		return new(a.Status.Allocatable[name]).Cmp(b.Status.Allocatable[name])
	})
}

// largestFor returns the most of a resource that a node has which the pod is likely to be meant for. That
// leaves out the nodes that are kept for other pods, by a taint or for their devices, unless there are no others.
func (view *clusterView) largestFor(pod *v1.Pod, name v1.ResourceName) (largest resource.Quantity) {
	asks := needs.Of(pod)
	keys, _ := asks.SelectsBy()
	nodes := view.samples(nodeset.Traits{Allocatable: true, Taints: true, Labels: keys})
	hasOtherDevice := func(node *v1.Node) bool {
		for other := range node.Status.Allocatable {
			if strings.Contains(string(other), "gpu") && advertises(node, other) && !isListed(asks.Requests, other) {
				return true
			}
		}
		return false
	}
	for _, isLeftOut := range []func(*v1.Node) bool{
		func(node *v1.Node) bool { return !asks.Selects(node) },
		func(node *v1.Node) bool { return !advertises(node, name) || hasOtherDevice(node) },
		func(node *v1.Node) bool { return slices.ContainsFunc(asks.Untolerated(node), taints.IsLasting) },
	} {
		if rest := slices.DeleteFunc(slices.Clone(nodes), isLeftOut); len(rest) > 0 {
			nodes = rest
		}
	}
	for _, node := range nodes {
		if size := node.Status.Allocatable[name]; size.Cmp(largest) > 0 {
			largest = size
		}
	}
	return largest
}
