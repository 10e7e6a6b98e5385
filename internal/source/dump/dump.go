// Package dump reads pods and nodes from the files that people save.
//
// It streams, and keeps only trimmed nodes, the pods that wait for one, and on
// request a model of the rest. Memory follows those and not the size of the input.
//
// An input passes through input.go, and a file within a folder or an archive also
// through member.go and bundle.go. text.go makes lines of it, and json.go or yaml.go
// objects. list.go and object.go take those in.
package dump

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
)

// Reader is the pods and nodes read so far. If one appears twice, the last counts.
type Reader struct {
	named   []string
	trimmer *trim.Pods
	pods    map[types.NamespacedName]*v1.Pod
	nodes   map[string]*v1.Node
	model   model
	related related
	sawPods bool
	// visit, if set, is shown each object. With visitsOnly, nothing is kept.
	visit      func(Object) error
	visitsOnly bool
	// unapplied counts the workloads that no API server has stored.
	unapplied int

	file   file
	pages  pages
	bundle bundle
	// partial has the kinds of which the inputs are known to lack some objects.
	partial sets.Set[string]
	notes   []string
}

// New returns an empty Reader. It keeps the named pods even if they are bound.
func New(named ...string) *Reader {
	s := &Reader{
		named: named, trimmer: trim.NewPods(), pods: map[types.NamespacedName]*v1.Pod{}, nodes: map[string]*v1.Node{}, related: newRelated(),
		pages: pages{}, bundle: bundle{files: sets.New[[2]string](), unlisted: sets.New[string]()}, partial: sets.New[string](),
	}
	s.Fill(nil, nil)
	return s
}

// Pods returns the pods in the lister's order.
func (s *Reader) Pods() []*v1.Pod {
	pods := slices.Collect(maps.Values(s.pods))
	podset.Sort(pods, conditions.TransitionTime)
	return pods
}

// Nodes returns the nodes by name, or nil if the input had none.
func (s *Reader) Nodes() []*v1.Node {
	return slices.SortedFunc(maps.Values(s.nodes), func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
}

// SawPods reports whether the input had any pod, or shows that there was none to save.
func (s *Reader) SawPods() bool {
	return s.sawPods || (s.isWhole() && !s.model.implied.Has(fit.Pods))
}
