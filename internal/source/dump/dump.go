// Package dump reads objects from the files that people save.
//
// It streams, and keeps only what is read of the kinds that are asked for. Memory
// follows those and not the size of the input.
//
// An input passes through input.go, and a file within a folder or an archive also
// through member.go and bundle.go. text.go makes lines of it, and json.go or yaml.go
// objects. list.go and object.go take those in, and keep.go stores them. At the end,
// coverage.go and namespaces.go work out which kinds the inputs have in full.
package dump

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/trim"
	"github.com/unschedwatch/unschedwatch/internal/source/snapshot"
)

// Options say what a [Reader] keeps, besides the pods that wait for a node.
type Options struct {
	// Cluster gets the objects of Kinds. It may be nil if there are none.
	Cluster *fit.Cluster
	Kinds   []catalog.Kind
	// PodNames has the names of pods to keep even if they are bound.
	PodNames []string
	// Untrimmed, if set, picks the objects to keep with all of their fields.
	Untrimmed func(catalog.Kind, types.NamespacedName) bool
}

// Reader has what has been read so far. If an object appears twice, the last counts.
type Reader struct {
	options Options
	trimmer *trim.Pods
	pods    map[types.NamespacedName]*v1.Pod
	// kept counts the objects that the cluster was given.
	kept int

	// visit, if set, is shown each object, and nothing is kept.
	visit func(Object) error

	file       file
	pages      pages
	bundle     bundle
	coverage   coverage
	namespaces namespaces
	// snapshots has the summary of each input that is one.
	snapshots []snapshot.Summary
	// manifests names each file that has a pod or a workload which no API server has stored.
	manifests []string
	notes     []string
}

// New returns a Reader that has read nothing.
func New(options Options) *Reader {
	options.Cluster = cmp.Or(options.Cluster, fit.New(fit.Options{}))
	return &Reader{
		options: options, trimmer: trim.NewPods(), pods: map[types.NamespacedName]*v1.Pod{}, pages: pages{},
		bundle: newBundle(), coverage: newCoverage(), namespaces: newNamespaces(),
	}
}

// Object is one object of an input. Its JSON must not be kept.
type Object struct {
	Kind string
	JSON []byte
}

// NewVisitor returns a Reader that keeps nothing, and only shows visit each object. It is for manifests.
func NewVisitor(visit func(Object) error) *Reader {
	s := New(Options{})
	s.visit = visit
	return s
}

func (s *Reader) visitsOnly() bool { return s.visit != nil }

// Pods returns the pods in the lister's order.
func (s *Reader) Pods() []*v1.Pod {
	pods := slices.Collect(maps.Values(s.pods))
	podset.Sort(pods, conditions.TransitionTime)
	return pods
}

// Snapshots returns the summaries of those inputs that are snapshots.
func (s *Reader) Snapshots() []snapshot.Summary { return s.snapshots }

// Manifests names the files that have a pod or a workload which does not come from a cluster.
func (s *Reader) Manifests() []string { return s.manifests }
