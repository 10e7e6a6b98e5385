// Package mirror keeps a model of a cluster current, and the objects that help to
// explain its pods. It watches every kind in all namespaces, and of a running pod
// keeps only what the model does.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	"github.com/unschedwatch/unschedwatch/internal/source"
)

// tolerance is how long a kind is still used after its watch has broken.
const tolerance = 30 * time.Second

// Options configure a [Mirror].
type Options struct {
	Model fit.Options
	// ForChecks has it follow all that scenarios need. No role may then lack a built-in kind of those unnoticed.
	ForChecks bool
}

// Uses returns those of the kinds that are followed.
func (o Options) Uses() catalog.Use {
	uses := catalog.ForModel | catalog.ForExplain | catalog.ForFixes
	if o.ForChecks {
		uses |= catalog.ForChecks
	}
	return uses
}

// Mirror follows one cluster. It is safe for concurrent use.
type Mirror struct {
	options Options
	cluster *fit.Cluster
	changes Changes
	kinds   []followed
	// seconds are the streams of [catalog.Entry.SecondSelector]. No status depends on them.
	seconds []*feed.Stream
}

// followed is one kind of object.
type followed struct {
	*catalog.Entry
	stream *feed.Stream
}

// New returns a mirror that has not started.
func New(client kubernetes.Interface, options Options) *Mirror {
	options.Model.KeepSpecs = options.Model.KeepSpecs || options.ForChecks
	m := &Mirror{options: options, cluster: fit.New(options.Model)}
	for _, entry := range catalog.Used(options.Uses()) {
		stream := feed.NewOptionalStream(feed.Trimmed(client, entry.Kind, metav1.NamespaceAll), newObjectSink(entry, m.cluster, &m.changes))
		if entry.Kind == catalog.Pods {
			stream = feed.NewOptionalStream(feed.RunningPods(client, options.Model.KeepSpecs), &podSink{cluster: m.cluster, changes: &m.changes})
		}
		m.kinds = append(m.kinds, followed{entry, stream})
		if entry.SecondSelector != "" {
			collection, sink := feed.Trimmed(client, entry.Kind, metav1.NamespaceAll), newObjectSink(entry, m.cluster, &m.changes)
			collection.FieldSelector, sink.isPart = entry.SecondSelector, true
			m.seconds = append(m.seconds, feed.NewOptionalStream(collection, sink))
		}
	}
	return m
}

// Run follows the cluster until ctx ends. It retries a kind that cannot be read.
func (m *Mirror) Run(ctx context.Context) {
	var streams sync.WaitGroup
	for _, f := range m.kinds {
		streams.Go(func() { f.stream.Run(ctx) })
	}
	for _, stream := range m.seconds {
		streams.Go(func() { stream.Run(ctx) })
	}
	streams.Wait()
}

// TakeChanges returns the urgency of what has changed since the last call.
func (m *Mirror) TakeChanges() catalog.Urgency { return m.changes.Take() }

// Phase says what a mirror is good for.
type Phase string

// The phases.
const (
	// Loading means that a first list is still under way.
	Loading Phase = "loading"
	// Current means that all is followed.
	Current Phase = "current"
	// Partial means that some kinds are missing, so that answers which need them are unknown.
	Partial Phase = "partial"
	// Unusable means that the model lacks the nodes, or has objects that may no longer exist.
	Unusable Phase = "unusable"
)

// HasModel reports whether [Mirror.Cluster] may be used.
func (p Phase) HasModel() bool { return p == Current || p == Partial }

// Status is a mirror's phase, and the reasons for it.
type Status struct {
	Phase Phase
	// Unread has the kinds that are missing or out of date, by their names in RBAC.
	Unread []string
	// Err is the error of the first of those.
	Err error
	// Custom has the custom resources that are followed, which changes as their CRDs come and go.
	Custom []catalog.Kind
	// HasStalePools is set if Karpenter's objects were followed, and no longer are. The model still has them.
	HasStalePools bool
}

// Status returns the status at present.
func (m *Mirror) Status() Status {
	status := Status{Phase: Current}
	for _, f := range m.kinds {
		state := f.stream.State()
		switch {
		case errors.Is(state.Err, feed.ErrNotListed):
			return Status{Phase: Loading}
		case f.IsCustom && isCurrent(state):
			status.Custom = append(status.Custom, f.Kind)
			continue
		case (f.Kind == catalog.NodePools || f.Kind == catalog.NodeClaims) && !state.LastCurrent.IsZero():
			status.HasStalePools = true
			continue
		case isCurrent(state), !f.Has(catalog.ForFit) && apierrors.IsNotFound(state.Err): // Older servers have no DRA kinds.
			continue
		case f.Has(catalog.ForFixes) && (f.IsCustom || !m.options.ForChecks), f.Has(catalog.IfAllowed) && state.LastCurrent.IsZero():
			// The role of an earlier release lacks them.
			continue
		case f.Has(catalog.ForModel) && (f.Kind == catalog.Nodes || !state.LastCurrent.IsZero()):
			status.Phase = Unusable
		case status.Phase == Current:
			status.Phase = Partial
		}
		if status.Unread = append(status.Unread, string(f.Kind)); status.Err == nil {
			status.Err = cmp.Or(state.Err, feed.ErrNotOpen) // A watch that has just opened may yet fail.
		}
	}
	return status
}

func isCurrent(state feed.StreamState) bool {
	return time.Since(state.LastCurrent) < tolerance
}

// Cluster returns the model, which goes on changing and must not be changed by the caller.
func (m *Mirror) Cluster() *fit.Cluster {
	for _, f := range m.kinds {
		if f.IsEmptyIfNotServed && apierrors.IsNotFound(f.stream.State().Err) {
			m.cluster.MarkComplete(fit.Kind(f.Kind))
		}
	}
	return m.cluster
}

// Related returns what helps to explain pods at present. It leaves out a kind that is out of date.
func (m *Mirror) Related(pods []*v1.Pod) *explain.Related {
	related := source.RelatedTo(m.cluster, pods)
	for _, f := range m.kinds {
		if !isCurrent(f.stream.State()) {
			(*store.Store)(related).Forget(f.Kind)
		}
	}
	return related
}

func nameOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
