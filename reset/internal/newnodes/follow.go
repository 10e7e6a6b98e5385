package newnodes

import (
	"context"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/lister"
)

// Follow feeds t from pods and from a node informer, until stop is called. If
// informer is nil, it watches nodes itself. It returns once the first list of
// nodes has arrived, and ctx bounds only that wait.
func (t *Tracker) Follow(ctx context.Context, client kubernetes.Interface, informer feed.Informer, pods *lister.Lister) (stop func(), err error) {
	handler := feed.Handler[*v1.Node]{Set: t.SetNode, Delete: t.deleteNode}
	var registration cache.ResourceEventHandlerRegistration
	if informer != nil {
		if registration, err = informer.AddEventHandler(handler); err != nil {
			return nil, fmt.Errorf("follow the node informer: %w", err)
		}
	}

	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t.mu.Lock()
	t.client = client
	t.rely(followed, nil)
	t.mu.Unlock()
	unsubscribe := pods.Subscribe(t.ObservePod)
	var watching sync.WaitGroup
	watching.Go(func() { t.serve(following) })
	stop = func() {
		unsubscribe()
		cancel()
		watching.Wait()
		t.mu.Lock()
		t.evidence = onRequest
		t.mu.Unlock()
		if informer != nil {
			_ = informer.RemoveEventHandler(registration) // It fails only for another informer's handle.
		}
	}
	if informer == nil {
		own := feed.New(feed.Nodes(client), handler)
		t.watch.Store(own)
		watching.Go(func() { own.Serve(following) })
		err = own.WaitForSync(ctx)
	} else {
		err = feed.Poll(ctx, feed.SyncState(informer, registration))
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("wait for nodes: %w", err)
	}
	return stop, nil
}

// Err returns why the watch that Follow has opened is down, and otherwise nil.
func (t *Tracker) Err() error {
	if own := t.watch.Load(); own != nil {
		return own.Err()
	}
	return nil
}
