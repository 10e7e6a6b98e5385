package explain

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// stock is what one node has of a resource.
type stock struct{ size, free resource.Quantity }

// stocksOf returns a resource's stock on each of the survey's nodes, in their order.
func (s *survey) stocksOf(name v1.ResourceName) []stock {
	if s.stocks[name] == nil {
		s.stocks[name] = make([]stock, len(s.nodes))
		for i, node := range s.nodes {
			s.stocks[name][i] = stock{node.Status.Allocatable[name], s.cluster.Free(node.Name)[name]}
		}
	}
	return s.stocks[name]
}

// supply is what the nodes that a pod was meant for have of a resource.
type supply struct {
	// largest is the node that has the most when it is empty, which is size.
	largest                   *v1.Node
	size, mostFree, totalFree resource.Quantity
}

func (d *diagnosis) supplyOf(name v1.ResourceName) supply {
	var s supply
	stocks, meant := d.stocksOf(name), d.meant
	for i, node := range d.nodes { // Both lists are by name.
		if len(meant) == 0 || node != meant[0] {
			continue
		}
		meant = meant[1:]
		if s.largest == nil || stocks[i].size.Cmp(s.size) > 0 {
			s.largest, s.size = node, stocks[i].size
		}
		if stocks[i].free.Cmp(s.mostFree) > 0 {
			s.mostFree = stocks[i].free
		}
		s.totalFree.Add(stocks[i].free)
	}
	return s
}

// largestIn returns the node of the whole cluster that has the most of a resource.
func (s *survey) largestIn(name v1.ResourceName) *v1.Node {
	return slices.MaxFunc(s.samples(nodeset.Traits{Allocatable: true}), func(a, b *v1.Node) int {
		return new(a.Status.Allocatable[name]).Cmp(b.Status.Allocatable[name])
	})
}
