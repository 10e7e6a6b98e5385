// Package source gives a command its objects, from a cluster or from files. The code that
// answers a question cannot tell which.
//
// A [Source] fills one model, [Source.Cluster], and marks a kind as complete there only if it has
// read all of it. Any other kind is partial or unread: [Source.Gaps] says why, and answers that
// depend on it are unknown. model.go, devices.go, workloads.go, autoscalers.go and related.go decide what a question calls for.
// An [Origin] gets it: live.go from an API server, and the package dump from files.
//
// Beside dump, snapshot writes a file, and mirror keeps a model current from watches. This
// package imports none of them, because embedders compile it as a part of the package lister.
package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// Options configure a [Source].
type Options struct {
	Fit fit.Options
	// Kinds are those that may be read, besides the pods that wait.
	Kinds []catalog.Kind
	// Untrimmed is as if each query asked for all fields, but for those of pods. It is
	// for an embedder's model of a cluster, whose rules may read any field of a node or a volume.
	Untrimmed bool
	// Note, if set, is given what the user should be told, a sentence at a time.
	Note func(string)
	// Progress, if set, is called as the read of a kind starts, and after each object with the number so far.
	Progress func(kind catalog.Kind, count int)
}

// KindsFor returns the kinds that have any of some uses, for [Options.Kinds].
func KindsFor(uses catalog.Use) (kinds []catalog.Kind) {
	for _, entry := range catalog.Used(uses) {
		kinds = append(kinds, entry.Kind)
	}
	return kinds
}

// InputError is a fault in what the user gave, and not in the cluster.
type InputError struct{ error }

// BadInput marks err as an [InputError].
func BadInput(err error) error { return InputError{err} }

func (e InputError) Unwrap() error { return e.error }

// Query selects objects of one kind.
type Query struct {
	Kind catalog.Kind
	// Namespace is "" for all.
	Namespace string
	// FieldSelector, if set, narrows to some objects, so that the kind does not become complete.
	FieldSelector string
	// Untrimmed asks for all of their fields. Files need to know of it beforehand: see dump.Files.
	Untrimmed bool
}

// Presence says whether an object exists.
type Presence int

// The answers.
const (
	MayExist Presence = iota
	Exists
	Missing
)

// NodeTracker is what [Source.Feed] needs of a reset.NodeTracker.
type NodeTracker interface {
	Fetch(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod) error
	LoadCluster(cluster *fit.Cluster, pods []*v1.Pod)
}

// Origin is what differs between a cluster and files.
type Origin interface {
	// WaitingPods returns the selected pods that wait for a node, oldest verdict first.
	WaitingPods(ctx context.Context, selection podset.Selection) ([]*v1.Pod, error)
	// PodsNamed returns the pods with a name, whatever their state. Without a namespace there can be several.
	PodsNamed(ctx context.Context, name types.NamespacedName) ([]*v1.Pod, error)
	// LookUp says whether an object exists, in any namespace if none is given.
	LookUp(ctx context.Context, kind catalog.Kind, name types.NamespacedName) Presence
	// DescribeMissingNamespace returns "" for a namespace that exists, or may.
	DescribeMissingNamespace(ctx context.Context, name string) string
	// Feed gives the policy of new nodes what it needs to judge pods.
	Feed(ctx context.Context, tracker NodeTracker, pods []*v1.Pod) error
	// Facts returns what the origin says of itself.
	Facts() Facts

	// Load returns a model that has what cluster has, and the objects of a query. It fails unless those are whole.
	Load(ctx context.Context, cluster *fit.Cluster, query Query) (*fit.Cluster, error)
	// DescribeGaps says what is lacking, and how to get it.
	DescribeGaps(gaps map[catalog.Kind]error) []string
}

// Facts are what an [Origin] says of itself. For a cluster, all but Client are zero.
type Facts struct {
	// Client is nil if there is no cluster to watch or to write to.
	Client kubernetes.Interface
	// SavedAt is the time of a snapshot.
	SavedAt time.Time
	// LacksTemplateDetails is set if even an untrimmed workload may lack its images, commands and variables.
	LacksTemplateDetails bool
	// Manifests names the files that have pods or workloads which no cluster has stored.
	// HasOnlyManifests is set if they have nothing else that tells of a cluster.
	Manifests        []string
	HasOnlyManifests bool
	// Advice, if set, says how to get a source that lacks nothing.
	Advice string
}

// Source is an [Origin], and what has been read from it. It is for one goroutine.
type Source struct {
	Origin
	options             Options
	cluster             *fit.Cluster
	gaps                map[catalog.Kind]error
	triedForAutoscalers sets.Set[Query]
	hasNotedPools       bool
}

// New returns a source whose model is cluster. Its origin may have filled that already.
func New(origin Origin, cluster *fit.Cluster, options Options) *Source {
	if options.Note == nil {
		options.Note = func(string) {}
	}
	return &Source{Origin: origin, options: options, cluster: cluster, gaps: map[catalog.Kind]error{}, triedForAutoscalers: sets.New[Query]()}
}

// Cluster returns the model of what has been read so far. A later read may replace it.
func (s *Source) Cluster() *fit.Cluster { return s.cluster }

func (s *Source) objects() *store.Store { return (*store.Store)(s.cluster.Objects()) }

// Gaps has the reason for each kind that was asked for, and that is partial or unread.
func (s *Source) Gaps() map[catalog.Kind]error { return s.gaps }

// Notef tells the user something.
func (s *Source) Notef(format string, args ...any) { s.options.Note(fmt.Sprintf(format, args...)) }

// NoteGaps tells the user which answers are unknown, and what to do about that.
func (s *Source) NoteGaps() {
	for _, note := range s.DescribeGaps(s.gaps) {
		s.options.Note(note)
	}
}

// Read adds the objects of a query to the model, and reports whether it now has all of them.
// It records why not, unless the kind may not be read, or is one that older API servers do not serve.
func (s *Source) Read(ctx context.Context, query Query) (isWhole bool) {
	if !slices.Contains(s.options.Kinds, query.Kind) {
		return false
	}
	fuller, err := s.Load(ctx, s.cluster, query)
	switch {
	case err == nil:
		s.cluster = fuller
	case !apierrors.IsNotFound(err) || query.Kind.Entry().Has(catalog.ForFit):
		s.gaps[query.Kind] = err
	}
	return err == nil
}

// TryRead is like [Source.Read], but records no gap. It is for what only makes an answer more exact,
// and what the role of an earlier release may lack. It reads nothing that the model has already.
func (s *Source) TryRead(ctx context.Context, query Query) (isWhole bool) {
	query.Namespace = query.Kind.Entry().Scope(query.Namespace)
	isBeyondWhole := query.Untrimmed || (query.FieldSelector != "" && query.FieldSelector == query.Kind.Entry().SecondSelector)
	if !isBeyondWhole && s.objects().IsWhole(query.Kind, query.Namespace) {
		return true
	}
	if !slices.Contains(s.options.Kinds, query.Kind) || s.gaps[query.Kind] != nil {
		return false
	}
	fuller, err := s.Load(ctx, s.cluster, query)
	if err == nil {
		s.cluster = fuller
	}
	return err == nil
}

// TryReadIn tries to read some kinds from each of some namespaces.
func (s *Source) TryReadIn(ctx context.Context, namespaces []string, kinds ...catalog.Kind) {
	for _, kind := range kinds {
		for _, namespace := range namespaces {
			s.TryRead(ctx, Query{Kind: kind, Namespace: namespace})
		}
	}
}

// ReadIn reads a kind from some namespaces, until one fails.
func (s *Source) ReadIn(ctx context.Context, kind catalog.Kind, namespaces []string) {
	if kind.Entry().ClusterScoped {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		if !s.Read(ctx, Query{Kind: kind, Namespace: namespace}) {
			return
		}
	}
}
