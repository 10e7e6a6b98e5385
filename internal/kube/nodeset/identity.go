package nodeset

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// This file finds the labels that identify a node. Such a label says nothing of the
// node's kind, and a new node would have a value of its own.

// leastNumbered is how many nodes must differ in nothing but a short number, such as "slot=3", before that is taken to identify them.
const leastNumbered = 3

// Identifiers has the keys of the labels that were seen to differ from node to node.
type Identifiers sets.Set[string]

// Identifies reports whether no other node can be expected to have the value of one of node's labels.
// A value that happens to be the node's name counts only under a key that speaks of
// nodes or hosts, since a pool may be called as its only node is.
func (found Identifiers) Identifies(node *v1.Node, key string) bool {
	if _, isFound := found[key]; isFound {
		return true
	}
	_, name, _ := strings.Cut(strings.ToLower(key), "/")
	switch {
	case key == v1.LabelHostname, key == "k8s.io/cloud-provider-aws", key == "rke.cattle.io/machine":
		return true
	case name == "instance-id", name == "node-id", name == "gfd.timestamp":
		return true
	case NamesPool(key):
		return false
	default:
		return node.Labels[key] == node.Name && (strings.Contains(name, "node") || strings.Contains(name, "host"))
	}
}

// Identifies is like [Identifiers.Identifies], for one of the index's nodes. For most keys it needs no pass over the nodes.
func (x *Index) Identifies(node *v1.Node, key string) bool {
	if Identifiers(nil).Identifies(node, key) {
		return true
	}
	p := x.By(Traits{Labels: []string{key}})
	values, labelled := 0, 0
	for i, class := range p.Classes {
		if class.Size > 0 && int32(i) != p.Unlabelled {
			values++
			labelled += class.Size
		}
	}
	return areDistinct(values, labelled) && x.Identifiers().Identifies(node, key)
}

// Identifiers returns those of the index's nodes. The result must not be modified.
func (x *Index) Identifiers() Identifiers { return x.identifiers() }

// areDistinct allows for a few nodes that share a value by chance, as they do a timestamp.
func areDistinct(values, nodes int) bool { return nodes > 1 && 10*values >= 9*nodes }

func (x *Index) findIdentifiers() Identifiers {
	nodes := slices.DeleteFunc(slices.Clone(x.nodes), func(node *v1.Node) bool { return node == nil })
	labelled := map[string][]*v1.Node{}
	for _, node := range nodes {
		for key := range node.Labels {
			labelled[key] = append(labelled[key], node)
		}
	}
	maps.DeleteFunc(labelled, func(key string, nodes []*v1.Node) bool {
		values := sets.New[string]()
		for _, node := range nodes {
			values.Insert(node.Labels[key])
		}
		return describesNodes(key) || !areDistinct(len(values), len(nodes))
	})

	found := sets.New[string]()
	for key, nodes := range labelled {
		hasWord := func(node *v1.Node) bool { return !strings.ContainsAny(node.Labels[key], "0123456789") }
		hasShortValue := func(node *v1.Node) bool {
			return !IsSerial(node.Labels[key]) && !strings.Contains(node.Labels[key], node.Name)
		}
		if !slices.ContainsFunc(nodes, hasShortValue) || (!slices.ContainsFunc(nodes, hasWord) && mostAlike(nodes, labelled) >= leastNumbered) {
			found.Insert(key)
		}
	}
	return Identifiers(found)
}

// mostAlike returns the most of some nodes that agree in their cpu, and in all labels but their zone and some others.
func mostAlike(nodes []*v1.Node, others map[string][]*v1.Node) (most int) {
	counts := map[string]int{}
	for _, node := range nodes {
		shared := maps.Clone(node.Labels)
		maps.DeleteFunc(shared, func(key, _ string) bool { return others[key] != nil || strings.HasSuffix(key, "zone") })
		signature := fmt.Sprint(node.Status.Allocatable.Cpu(), shared)
		counts[signature]++
		most = max(most, counts[signature])
	}
	return most
}

// describesNodes reports whether a key speaks of a place or of a sort of machine. In a small cluster, each node may differ in that.
func describesNodes(key string) bool {
	name := strings.ToLower(key[strings.LastIndex(key, "/")+1:])
	words := []string{"zone", "region", "rack", "domain", "type", "family", "product", "model", "generation", "version", "image", "hash"}
	return NamesPool(key) || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// IsSerial reports whether a text looks as if a machine had made it up, like a UUID, a timestamp or an IP address.
func IsSerial(text string) bool { return theSerial().MatchString(text) }

var theSerial = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)[0-9a-f]{8}|\d{1,3}(?:[.-]\d{1,3}){3}`) })
