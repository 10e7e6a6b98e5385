package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/base/units"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// live is the [Origin] of an API server. It reads a kind when that is asked for.
type live struct {
	client kubernetes.Interface
	Options
}

// FromCluster returns a source that has read nothing yet.
func FromCluster(client kubernetes.Interface, options Options) *Source {
	if options.Progress == nil {
		options.Progress = func(catalog.Kind, int) {}
	}
	return New(&live{client, options}, fit.New(options.Fit), options)
}

func (l *live) Facts() Facts { return Facts{Client: l.client} }

func (l *live) WaitingPods(ctx context.Context, selection podset.Selection) ([]*v1.Pod, error) {
	pods, err := feed.UnboundPods(l.client, selection, true).Read(ctx)
	return Waiting(pods, selection), err
}

// Waiting leaves of pods, in place, those that are selected and wait for a node, oldest verdict first.
func Waiting(pods []*v1.Pod, selection podset.Selection) []*v1.Pod {
	pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return conditions.StateOf(pod) == conditions.None || !selection.Has(pod) })
	podset.Sort(pods, conditions.TransitionTime)
	return pods
}

func (l *live) PodsNamed(ctx context.Context, name types.NamespacedName) ([]*v1.Pod, error) {
	if name.Namespace == "" {
		return nil, BadInput(fmt.Errorf("with -A, name the pod as NAMESPACE/%s", name.Name))
	}
	switch pod, err := l.client.CoreV1().Pods(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("get pods: %w", err)
	default:
		return []*v1.Pod{pod}, nil
	}
}

func (l *live) LookUp(ctx context.Context, kind catalog.Kind, name types.NamespacedName) Presence {
	if name.Namespace == "" && !kind.Entry().ClusterScoped {
		return MayExist
	}
	switch _, err := kind.Entry().Client(l.client, name.Namespace).Get(ctx, name.Name); {
	case err == nil:
		return Exists
	case apierrors.IsNotFound(err):
		return Missing
	default:
		return MayExist
	}
}

func (l *live) DescribeMissingNamespace(ctx context.Context, name string) string {
	if name == "" || l.LookUp(ctx, catalog.Namespaces, types.NamespacedName{Name: name}) != Missing {
		return ""
	}
	return fmt.Sprintf("the namespace %q does not exist", name)
}

func (l *live) Feed(ctx context.Context, tracker NodeTracker, pods []*v1.Pod) error {
	return tracker.Fetch(ctx, l.client, pods)
}

// Load fills a clone, so that a list which fails or starts over leaves nothing behind.
func (l *live) Load(ctx context.Context, cluster *fit.Cluster, query Query) (*fit.Cluster, error) {
	for _, collection := range l.collectionsOf(query) {
		before, count := cluster, 0
		begin := func() {
			cluster, count = before.Clone(), 0
			l.Progress(query.Kind, count)
		}
		err := collection.ReadOnce(ctx, begin, func(object runtime.Object) {
			cluster.Set(object)
			count++
			l.Progress(query.Kind, count)
		})
		if err != nil && (!apierrors.IsNotFound(err) || !collection.Entry.IsEmptyIfNotServed) {
			return nil, err
		}
	}
	if query.FieldSelector == "" {
		cluster.MarkCompleteIn(query.Namespace, fit.Kind(query.Kind))
	}
	return cluster, nil
}

func (l *live) collectionsOf(query Query) []feed.Collection {
	if query.Kind == catalog.Pods {
		// In this order, a nominated pod that is bound meanwhile is not missed.
		return []feed.Collection{
			feed.RunningPods(l.client, l.Fit.KeepSpecs, "spec.nodeName=,status.nominatedNodeName!="),
			feed.RunningPods(l.client, l.Fit.KeepSpecs, "spec.nodeName!="),
		}
	}
	selecting := feed.Trimmed
	if query.Untrimmed || l.Untrimmed {
		selecting = feed.Untrimmed
	}
	collection := selecting(l.client, query.Kind, query.Namespace)
	collection.FieldSelector = cmp.Or(query.FieldSelector, collection.FieldSelector)
	return []feed.Collection{collection}
}

func (l *live) DescribeGaps(gaps map[catalog.Kind]error) (notes []string) {
	if err := gaps[catalog.Nodes]; err != nil {
		notes = append(notes, fmt.Sprintf("Nodes could not be read, so this rests on the scheduler's messages alone: %v", err))
	}
	others := maps.Clone(gaps)
	delete(others, catalog.Nodes)
	return append(notes, DescribeUnread(others, "Some answers are unknown")...)
}

// DescribeUnread says that a consequence follows from the kinds that an API server did not list, and which rights to grant.
func DescribeUnread(unread map[catalog.Kind]error, consequence string) (notes []string) {
	var denied []string
	for _, entry := range catalog.All() {
		switch err := unread[entry.Kind]; {
		case apierrors.IsForbidden(err):
			denied = append(denied, string(entry.Kind))
		case err != nil:
			notes = append(notes, fmt.Sprintf("%s, because a read failed: %v", consequence, err))
		}
	}
	if len(denied) > 0 {
		notes = append(notes, fmt.Sprintf(`%s, because this user may not read all that they need. Grant "list" on %s with a ClusterRole.`, consequence, units.List(denied)))
	}
	return notes
}
