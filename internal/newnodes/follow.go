package newnodes

import (
	"context"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/internal/feed"
	"github.com/unschedwatch/unschedwatch/lister"
)

// Following feeds a [Tracker].
type Following struct {
	// Err returns nil while the node watch is open, and otherwise why it is not.
	Err func() error
	// Stop ends the feeding and waits for it.
	Stop func()
}

// Follow feeds t from pods and from a node informer. If informer is nil, it
// watches nodes itself. It returns once the first list of nodes has arrived.
func (t *Tracker) Follow(ctx context.Context, client kubernetes.Interface, informer feed.Informer, pods *lister.Lister) (Following, error) {
	var own *feed.Feed[*v1.Node]
	if informer == nil {
		var err error
		if own, err = feed.New(feed.Nodes(client)); err != nil {
			return Following{}, fmt.Errorf("set up the node watch: %w", err)
		}
		informer = own
	}
	registration, err := informer.AddEventHandler(feed.Handler[*v1.Node]{Set: t.SetNode, Delete: t.deleteNode})
	if err != nil {
		return Following{}, fmt.Errorf("follow the node informer: %w", err)
	}

	ctx, cancel := context.WithCancel(ctx)
	unsubscribe := pods.Subscribe(t.ObservePod)
	var watching sync.WaitGroup
	following := Following{
		Err: func() error { return nil },
		Stop: func() {
			unsubscribe()
			cancel()
			watching.Wait()
			_ = informer.RemoveEventHandler(registration) // It fails only for another informer's handle.
		},
	}
	if own != nil {
		following.Err = own.Err
		watching.Go(func() { own.Serve(ctx) })
		err = own.WaitForSync(ctx, registration)
	} else {
		err = feed.Poll(ctx, feed.SyncState(informer, registration))
	}
	if err != nil {
		following.Stop()
		return Following{}, fmt.Errorf("wait for nodes: %w", err)
	}
	return following, nil
}
