package lister

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core"
	storageinformers "k8s.io/client-go/informers/storage"
	"k8s.io/client-go/tools/cache"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// InformerFactory is the part of client-go's SharedInformerFactory that [FollowCluster] uses.
// It must cover all namespaces, and all pods.
type InformerFactory interface {
	Core() coreinformers.Interface
	Storage() storageinformers.Interface
}

// FollowCluster returns a model that a host's informers keep current until ctx ends. It asks
// factory for one of each of [fit.Kinds], and the caller then starts the factory.
//
// It does not wait. Until a kind has synced, the answers that need it are unknown. They stay
// so without the right to list and watch it.
func FollowCluster(ctx context.Context, factory InformerFactory, options fit.Options) (*fit.Cluster, error) {
	if factory == nil {
		return nil, fmt.Errorf("%w: a factory is required", ErrInvalidOptions)
	}
	cluster := fit.New(options)
	for _, kind := range fit.Kinds() {
		if err := FollowKind(ctx, cluster, kind, catalog.Kind(kind).Entry().Informer(factory)); err != nil {
			return nil, err
		}
	}
	return cluster, nil
}

// FollowKind has one more informer keep a model current, such as for [fit.CSIStorageCapacities] or a kind of
// the package dra. It must cover all namespaces. The kind becomes complete once the informer has synced.
func FollowKind(ctx context.Context, cluster *fit.Cluster, kind fit.Kind, informer cache.SharedIndexInformer) error {
	if informer == nil {
		return fmt.Errorf("%w: an informer is required", ErrInvalidOptions)
	}
	handler := feed.Handler[runtime.Object]{Set: cluster.Set, Delete: func(object runtime.Object, _ bool) { cluster.Delete(object) }}
	registration, err := informer.AddEventHandler(handler)
	if err != nil {
		return fmt.Errorf("follow %s: %w", kind, err)
	}
	go func() {
		if feed.Poll(ctx, feed.SyncState(informer, registration)) == nil {
			cluster.MarkComplete(kind)
		}
		<-ctx.Done()
		_ = informer.RemoveEventHandler(registration) // It fails only for another informer's handle.
	}()
	return nil
}
