// Package lister lists the pods that the scheduler cannot place.
//
// A [Lister] keeps them in memory, fed by a watch of its own or by an informer
// that the host program already runs. [Fetch] reads them once.
//
// Pods that a Lister hands out are shared and must not be modified.
package lister

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
)

// ErrNotSynced means that the first list has not arrived, so nothing is known
// about the pods. It never means that there are none.
var ErrNotSynced = errors.New("the pod cache has not synced yet")

var (
	errNotRun  = errors.New("the lister has not been run")
	errStopped = errors.New("the lister has stopped")
)

// Lister is a cache of the pods that wait for a node. Like any informer it can
// lag behind the API server. It is safe for concurrent use.
type Lister struct {
	selection    podset.Selection
	own          *feed.Feed[*v1.Pod] // Nil on a host's informer.
	informer     Informer
	registration cache.ResourceEventHandlerRegistration
	synced       func() bool
	started      atomic.Bool
	stopped      atomic.Bool

	// delivery is held from a change until its subscribers have returned. It
	// is taken before mu, so that subscribers can list.
	delivery    sync.Mutex
	subscribers []*subscriber

	mu      sync.RWMutex
	byName  map[types.NamespacedName]*item
	byAge   podset.Ordered[*item]
	changed chan struct{} // Nil while nobody waits.
}

type item struct {
	pod   *v1.Pod
	state conditions.State
	key   podset.Key
}

func (i *item) SortKey() podset.Key { return i.key }

// New returns a Lister. With [Options.Informer], client may be nil and the
// Lister follows that informer at once. Otherwise it needs [Lister.Run].
func New(client kubernetes.Interface, options Options) (*Lister, error) {
	if err := options.validate(client); err != nil {
		return nil, err
	}
	l := &Lister{selection: options.selection(), informer: options.Informer, byName: map[types.NamespacedName]*item{}}
	handler := feed.Handler[*v1.Pod]{Set: l.set, Delete: l.delete}
	if l.informer == nil {
		l.own = feed.New(options.source(client), handler)
		l.synced = l.own.HasSynced
		return l, nil
	}
	var err error
	if l.registration, err = l.informer.AddEventHandler(handler); err != nil {
		return nil, fmt.Errorf("follow the pod informer: %w", err)
	}
	l.synced = feed.SyncState(l.informer, l.registration)
	return l, nil
}

// Run keeps the cache current until ctx ends, and then returns nil. It retries
// every API error, after at most 6 seconds: see [Lister.Err]. It may be called once.
//
// On a host's informer Run is optional. It only detaches the Lister from that
// informer when ctx ends.
func (l *Lister) Run(ctx context.Context) error {
	if l.started.Swap(true) {
		return errors.New("the lister has already been run")
	}
	defer l.stopped.Store(true)
	if l.own != nil {
		l.own.Serve(ctx)
		return nil
	}
	<-ctx.Done()
	return l.informer.RemoveEventHandler(l.registration)
}

// WaitForSync blocks until the first list has arrived. It fails with
// [ErrNotSynced] and the cause if ctx ends first, or if the API server answers
// the Lister's own watch with 401 or 403.
func (l *Lister) WaitForSync(ctx context.Context) error {
	var err error
	if l.own != nil {
		err = l.own.WaitForSync(ctx)
	} else {
		err = feed.Poll(ctx, l.synced)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotSynced, err)
	}
	return nil
}

// Err returns nil while the cache is synced and its watch is open, and
// otherwise why it may be out of date, as it is once Run has returned.
//
// A healthy watch is reopened now and then, so a brief error is normal. A
// watch that dies silently goes unnoticed for 90 seconds, and is then replaced.
// Err cannot see the health of a host's informer.
func (l *Lister) Err() error {
	var problems []error
	if !l.synced() {
		problems = append(problems, ErrNotSynced)
	}
	if l.stopped.Load() {
		problems = append(problems, errStopped)
	}
	switch {
	case l.own != nil && l.started.Load():
		problems = append(problems, l.own.Err())
	case l.own != nil:
		problems = append(problems, errNotRun)
	}
	return errors.Join(problems...)
}

// List returns the Unschedulable and Nominated pods, oldest verdict first and
// then by namespace and name. Before the first sync it returns [ErrNotSynced].
// During an outage it returns the last known pods.
func (l *Lister) List() ([]*v1.Pod, error) { return l.ListByState(verdictStates()...) }

// ListByState is like [Lister.List] for the given states. Its cost depends on
// the number of waiting pods, and not on that of running ones.
func (l *Lister) ListByState(states ...conditions.State) ([]*v1.Pod, error) {
	if !l.synced() {
		return nil, ErrNotSynced
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	pods := make([]*v1.Pod, 0, len(l.byAge))
	for _, it := range l.byAge {
		if slices.Contains(states, it.state) {
			pods = append(pods, it.pod)
		}
	}
	return pods, nil
}

// Changed returns a channel that is closed when a waiting pod next appears,
// changes or leaves, and every subscriber has heard of it. To miss nothing, take
// the channel before listing.
func (l *Lister) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.changed
}

// store replaces old by pod. Either may be nil.
func (l *Lister) store(old *item, pod *v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old != nil {
		delete(l.byName, nameOf(old.pod))
		l.byAge.Delete(old)
	}
	if pod != nil {
		it := &item{pod, conditions.StateOf(pod), podset.KeyOf(pod, conditions.TransitionTime(pod))}
		l.byName[nameOf(pod)] = it
		l.byAge.Insert(it)
	}
}

func (l *Lister) signalChanged() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

func nameOf(pod *v1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}
