package lister

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// ClusterOptions configure [FetchCluster]. The zero value is valid.
type ClusterOptions struct {
	// Fit configures the model.
	Fit fit.Options
	// Only, if set, has the kinds that may be read. The others stay incomplete.
	Only []fit.Kind
	// Also has kinds to read even if the pods do not call for them.
	Also []fit.Kind
	// Nodes, if not nil, are all of the cluster's nodes, which then are not listed.
	Nodes []*v1.Node
	// Progress, if set, is called as the read of a kind starts, and after each
	// object with the number so far. It must be quick.
	Progress func(kind fit.Kind, count int)
}

// FetchCluster reads, once and from all namespaces, what a model needs to check
// pods. It reads only the kinds that those pods call for, and nothing if there are
// none. The lists are made one after another, so they are not of one instant.
// Nodes come without their images, and no object has its managedFields.
//
// A kind that cannot be read, for want of the right to list it or for any other
// reason, stays incomplete and has its error in unread. Answers that need it are
// then unknown. If that kind is nodes, nothing more is read. FetchCluster itself
// fails only if ctx ends, or if client is nil.
func FetchCluster(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod, options ClusterOptions) (cluster *fit.Cluster, unread map[fit.Kind]error, err error) {
	if client == nil {
		return nil, nil, fmt.Errorf("%w: a client is required", ErrInvalidOptions)
	}
	if options.Progress == nil {
		options.Progress = func(fit.Kind, int) {}
	}
	cluster, unread = fit.New(options.Fit), map[fit.Kind]error{}
	if options.Nodes != nil {
		for _, node := range options.Nodes {
			cluster.Set(node)
		}
		cluster.MarkComplete(fit.Nodes)
	}
	mayTry := func(kind fit.Kind) bool {
		return unread[kind] == nil && slices.Contains(fit.Kinds(), kind) && (len(options.Only) == 0 || slices.Contains(options.Only, kind))
	}
	for unread[fit.Nodes] == nil {
		lacking := append(cluster.Lacks(pods), slices.DeleteFunc(slices.Clone(options.Also), cluster.IsComplete)...)
		if !slices.ContainsFunc(lacking, mayTry) && namesWhatIsMissing(cluster, pods) {
			lacking = slices.DeleteFunc(fit.Kinds(), func(kind fit.Kind) bool { return kind == fit.Namespaces || cluster.IsComplete(kind) })
		}
		next := slices.IndexFunc(lacking, mayTry)
		if next < 0 {
			break
		}
		fuller, err := withKind(ctx, client, cluster, lacking[next], options.Progress)
		switch {
		case err == nil:
			cluster = fuller
		case ctx.Err() != nil:
			return nil, nil, err
		default:
			unread[lacking[next]] = err
		}
	}
	return cluster, unread, nil
}

// namesWhatIsMissing reports whether a pod names a claim, or its claim a class, that is
// missing while others exist. One of those may have been meant, and to try it takes all of the storage.
func namesWhatIsMissing(cluster *fit.Cluster, pods []*v1.Pod) bool {
	missing, classes := sets.New[types.NamespacedName](), sets.New[string]()
	for _, pod := range pods {
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim != nil {
				missing.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName})
			}
		}
	}
	for class := range cluster.StorageClasses() {
		classes.Insert(class.Name)
	}
	hasClaims := false
	for claim := range cluster.Claims() {
		name := types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		if missing.Has(name) && claim.Spec.VolumeName == "" && classes.Len() > 0 && !classes.Has(volume.GetPersistentVolumeClaimClass(claim)) {
			return true
		}
		missing.Delete(name)
		hasClaims = true
	}
	return hasClaims && missing.Len() > 0
}

// withKind returns a clone of cluster that has every object of a kind.
func withKind(ctx context.Context, client kubernetes.Interface, cluster *fit.Cluster, kind fit.Kind, progress func(fit.Kind, int)) (*fit.Cluster, error) {
	for _, collection := range collectionsOf(client, kind) {
		before, count := cluster, 0
		begin := func() {
			cluster, count = before.Clone(), 0
			progress(kind, count)
		}
		_, err := collection.Each(ctx, begin, func(object runtime.Object) {
			cluster.Set(object)
			count++
			progress(kind, count)
		})
		if err != nil {
			return nil, err
		}
	}
	cluster.MarkComplete(kind)
	return cluster, nil
}

func collectionsOf(client kubernetes.Interface, kind fit.Kind) []feed.Collection {
	if kind == fit.Pods {
		// In this order, a nominated pod that is bound meanwhile is not missed.
		return []feed.Collection{feed.RunningPods(client, "spec.nodeName=,status.nominatedNodeName!="), feed.RunningPods(client, "spec.nodeName!=")}
	}
	return []feed.Collection{feed.ForModel(client, kind)}
}
