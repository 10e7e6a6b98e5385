package explain

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// newNodeModels is the cluster as it would be with new nodes.
type newNodeModels struct {
	before *fit.Cluster
	kinds  []*newKind
	// kindOf is by the names of the nodes, both old and new.
	kindOf map[string]*newKind
	// withAll has a new node of every healthy kind, so that one check covers them all.
	withAll *fit.Cluster
}

type newKind struct {
	fit.NodeKind
	// name is that of the new node. It has a space, which no real node's can.
	name string
	// isHealthy is false if no node of the kind works, so that a new one might not either.
	isHealthy bool
	// withOne has the new node of this kind alone. It is made when it is first needed.
	withOne *fit.Cluster
}

func modelNewNodes(cluster *fit.Cluster, kinds []fit.NodeKind) *newNodeModels {
	m := &newNodeModels{before: cluster, kindOf: map[string]*newKind{}, withAll: cluster.Clone()}
	for i, kind := range kinds {
		k := &newKind{NodeKind: kind, name: fmt.Sprintf("new node %06d", i), isHealthy: slices.ContainsFunc(kind.Nodes, nodeset.IsWorthCopying)}
		m.kinds = append(m.kinds, k)
		m.kindOf[k.name] = k
		for _, node := range kind.Nodes {
			m.kindOf[node.Name] = k
		}
		k.isHealthy = k.isHealthy && m.withAll.AddNode(kind, k.name) == nil
	}
	return m
}

func (m *newNodeModels) healthyKinds() (kinds []fit.NodeKind) {
	for _, kind := range m.kinds {
		if kind.isHealthy {
			kinds = append(kinds, kind.NodeKind)
		}
	}
	return kinds
}

// isSameKind takes the names of two nodes.
func (m *newNodeModels) isSameKind(a, b string) bool { return m.kindOf[a] == m.kindOf[b] }

// modelFor returns a model that has the new node of a healthy kind. New nodes of other
// kinds change nothing on it, except that they may be domains of a spread.
func (m *newNodeModels) modelFor(pod *v1.Pod, kind *newKind) *fit.Cluster {
	if len(needs.HardSpreads(&pod.Spec)) == 0 {
		return m.withAll
	}
	if kind.withOne == nil {
		kind.withOne = m.before.Clone()
		_ = kind.withOne.AddNode(kind.NodeKind, kind.name) // It was added to withAll.
	}
	return kind.withOne
}
