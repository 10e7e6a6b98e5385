// Package nodeset answers questions about many nodes at once. Most nodes of a
// cluster are alike, so a question needs to be put to only one of each class.
package nodeset

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxPartitions bounds what an Index remembers, since the authors of pods choose
// the label keys that are asked for.
const maxPartitions = 256

// maxInherited bounds the changes that a clone makes to the partitions that it starts from. Beyond that, it makes its own.
const maxInherited = 64

// Index divides a list of nodes into classes. It is safe for concurrent use, but for [Index.Set].
type Index struct {
	nodes       []*v1.Node
	byName      func() []int32
	identifiers func() Identifiers

	mu         sync.Mutex
	partitions map[partitionKey]*Partition
	// resources counts the nodes that list each resource. It is nil until it is needed.
	resources map[v1.ResourceName]int
	// base, if set, has the same nodes but for those at the positions of changed.
	base    *Index
	changed sets.Set[int]
}

// Traits says in what the nodes of a class agree.
type Traits struct {
	Labels []string
	// Taints includes the cordon.
	Name, Taints, Allocatable bool
}

type partitionKey struct {
	labels                    string
	name, taints, allocatable bool
}

// Partition is a division of an [Index]'s nodes. It must not be modified.
type Partition struct {
	// ClassAt has the class of the node at each position. It is 0 at a gap.
	ClassAt []int32
	Classes []Class
	// Unlabelled is the class of the nodes that lack the label, or -1 if none
	// does. It is for a division by one label alone.
	Unlabelled int32

	traits      Traits
	bySignature map[string]int32
}

// Class is nodes that agree in some traits.
type Class struct {
	// Sample is one of the nodes. After [Index.Set] it may be one that was there, and Size may be 0.
	Sample *v1.Node
	Size   int
}

// NewIndex indexes nodes, in which a nil is a gap.
func NewIndex(nodes []*v1.Node) *Index {
	x := &Index{nodes: nodes, partitions: map[partitionKey]*Partition{}}
	x.byName = sync.OnceValue(x.sortByName)
	x.identifiers = sync.OnceValue(x.findIdentifiers)
	return x
}

// Clone returns an index that can be changed with [Index.Set], while x no longer is. It starts from the partitions of x.
func (x *Index) Clone() *Index {
	clone := NewIndex(slices.Clone(x.nodes))
	clone.base, clone.changed = cmp.Or(x.base, x), x.changed.Clone()
	return clone
}

// Set puts node, or a gap, at a position, which may be beyond the end. It changes the
// list and the partitions in place, so nothing else may be using them.
func (x *Index) Set(position int, node *v1.Node) {
	x.nodes = append(x.nodes, make([]*v1.Node, max(0, position+1-len(x.nodes)))...)
	old := x.nodes[position]
	x.nodes[position] = node
	x.byName = sync.OnceValue(x.sortByName)
	x.identifiers = sync.OnceValue(x.findIdentifiers)
	x.countResources(old, -1)
	x.countResources(node, 1)
	if x.base != nil {
		x.changed.Insert(position)
	}
	if len(x.changed) > maxInherited {
		x.base, x.changed = nil, nil
	}
	for _, p := range x.partitions {
		p.replace(position, old, node)
	}
}

func (p *Partition) replace(position int, old, node *v1.Node) {
	p.ClassAt = append(p.ClassAt, make([]int32, max(0, position+1-len(p.ClassAt)))...)
	if old != nil {
		p.Classes[p.ClassAt[position]].Size--
		p.ClassAt[position] = 0
	}
	if node != nil {
		p.add(position, node, p.traits.appendSignature(nil, node))
	}
}

// inherit returns a partition of the base, brought up to date.
func (x *Index) inherit(traits Traits) *Partition {
	p := new(*x.base.By(traits))
	p.ClassAt, p.Classes, p.bySignature = slices.Clone(p.ClassAt), slices.Clone(p.Classes), maps.Clone(p.bySignature)
	for _, position := range sets.List(x.changed) {
		var old *v1.Node
		if position < len(x.base.nodes) {
			old = x.base.nodes[position]
		}
		p.replace(position, old, x.nodes[position])
	}
	return p
}

func (x *Index) sortByName() (positions []int32) {
	for i, node := range x.nodes {
		if node != nil {
			positions = append(positions, int32(i))
		}
	}
	slices.SortFunc(positions, func(a, b int32) int { return strings.Compare(x.nodes[a].Name, x.nodes[b].Name) })
	return positions
}

// ByName returns the positions of the nodes, in the order of their names. The
// result must not be modified.
func (x *Index) ByName() []int32 { return x.byName() }

// Lists reports whether any node lists the resource as allocatable, if only 0 of it.
func (x *Index) Lists(name v1.ResourceName) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.resources == nil {
		x.resources = map[v1.ResourceName]int{}
		for _, node := range x.nodes {
			x.countResources(node, 1)
		}
	}
	return x.resources[name] > 0
}

func (x *Index) countResources(node *v1.Node, sign int) {
	if node == nil || x.resources == nil {
		return
	}
	for name := range node.Status.Allocatable {
		x.resources[name] += sign
	}
}

// HasAt reports whether there is a node at a position.
func (x *Index) HasAt(position int32) bool {
	return int(position) < len(x.nodes) && x.nodes[position] != nil
}

// Has reports whether a node has this name.
func (x *Index) Has(name string) bool {
	_, found := slices.BinarySearchFunc(x.ByName(), name, func(i int32, name string) int { return strings.Compare(x.nodes[i].Name, name) })
	return found
}

// By returns the classes of nodes that agree in traits.
func (x *Index) By(traits Traits) *Partition {
	traits.Labels = slices.Compact(slices.Sorted(slices.Values(traits.Labels)))
	key := partitionKey{string(appendTexts(nil, traits.Labels...)), traits.Name, traits.Taints, traits.Allocatable}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.partitions[key] == nil {
		if len(x.partitions) == maxPartitions {
			clear(x.partitions)
		}
		x.partitions[key] = x.divide(traits)
	}
	return x.partitions[key]
}

func (x *Index) divide(traits Traits) *Partition {
	if x.base != nil {
		return x.inherit(traits)
	}
	p := &Partition{ClassAt: make([]int32, len(x.nodes)), Unlabelled: -1, traits: traits, bySignature: map[string]int32{}}
	var signature []byte
	for i, node := range x.nodes {
		if node != nil {
			signature = traits.appendSignature(signature[:0], node)
			p.add(i, node, signature)
		}
	}
	return p
}

func (p *Partition) add(position int, node *v1.Node, signature []byte) {
	class, seen := p.bySignature[string(signature)]
	if !seen {
		class = int32(len(p.Classes))
		p.bySignature[string(signature)] = class
		p.Classes = append(p.Classes, Class{Sample: node})
		if len(p.traits.Labels) == 1 && !metav1.HasLabel(node.ObjectMeta, p.traits.Labels[0]) {
			p.Unlabelled = class
		}
	}
	p.ClassAt[position] = class
	p.Classes[class].Size++
}

// appendSignature appends what is equal for exactly the nodes of one class.
func (t Traits) appendSignature(out []byte, node *v1.Node) []byte {
	for _, key := range t.Labels {
		value, present := node.Labels[key]
		out = appendTexts(strconv.AppendBool(out, present), value)
	}
	if t.Name {
		out = appendTexts(out, node.Name)
	}
	if t.Taints {
		out = strconv.AppendBool(out, node.Spec.Unschedulable)
		for _, taint := range node.Spec.Taints {
			out = appendTexts(out, taint.Key, taint.Value, string(taint.Effect))
		}
	}
	if t.Allocatable {
		for _, name := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
			out = appendTexts(append(out, '='), string(name), new(node.Status.Allocatable[name]).String())
		}
	}
	return out
}

// appendTexts puts each text's length before it, so that no two lists look the same.
func appendTexts(out []byte, texts ...string) []byte {
	for _, text := range texts {
		out = strconv.AppendInt(out, int64(len(text)), 10)
		out = append(append(out, ':'), text...)
	}
	return out
}

// Ask puts a question to one node of each class, and returns the answers by class.
func Ask[Answer any](p *Partition, question func(*v1.Node) Answer) []Answer {
	answers := make([]Answer, len(p.Classes))
	for i, class := range p.Classes {
		answers[i] = question(class.Sample)
	}
	return answers
}
