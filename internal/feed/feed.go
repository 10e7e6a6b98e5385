package feed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// The reflector would wait for ever on a server, or a proxy, that takes a
// request and never answers. The API server gives up on a list after a minute.
const (
	openTimeout = time.Minute
	pageTimeout = 2 * time.Minute
)

var (
	errNoAnswer = errors.New("no answer within " + openTimeout.String())
	errNotOpen  = errors.New("the watch is not open")
	errDeferred = errors.New("streamed list put off")
)

// Feed is an informer on a [Source].
type Feed[T Object] struct {
	cache.SharedInformer
	source Source[T]
	relays sync.WaitGroup

	mu       sync.Mutex
	err      error
	deferred error // Why a streamed list failed, for the list that follows it.
	denied   chan error
}

// New returns a feed that has not started.
func New[T Object](source Source[T]) (*Feed[T], error) {
	f := &Feed[T]{source: source.withPageTimeout(pageTimeout), err: errNotOpen, denied: make(chan error, 1)}
	// The reflector needs the whole clientset to see that a fake cannot stream.
	lw := cache.ToListWatcherWithWatchListSemantics(
		&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}, source.client)
	f.SharedInformer = cache.NewSharedInformer(lw, source.example, 0)
	return f, f.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		klog.FromContext(ctx).V(2).Info("Watch failed and will be retried", "resource", source.resource, "err", err)
	})
}

// Serve lists and watches until ctx ends, and leaves no goroutine behind.
func (f *Feed[T]) Serve(ctx context.Context) {
	f.RunWithContext(ctx)
	f.relays.Wait()
}

// Err returns nil while the watch is open, and otherwise why it is not.
func (f *Feed[T]) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// WaitForSync blocks until the handler behind registration has seen the first
// list. It fails early if the server answers 401 or 403, which a retry is
// unlikely to cure.
func (f *Feed[T]) WaitForSync(ctx context.Context, registration cache.ResourceEventHandlerRegistration) error {
	synced := registration.HasSyncedChecker().Done()
	select {
	case <-synced:
		return nil
	case err := <-f.denied:
		if registration.HasSynced() {
			return nil
		}
		return err
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), f.Err())
	}
}

// IsDenied reports whether err is a 401 or a 403.
func IsDenied(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

func (f *Feed[T]) setErr(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = err
	select {
	case <-f.denied:
	default:
	}
	if IsDenied(err) {
		f.denied <- err
	}
}

func (f *Feed[T]) swapDeferred(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err, f.deferred = f.deferred, err
	return err
}

func (f *Feed[T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if err := f.swapDeferred(nil); err != nil {
		return nil, err
	}
	items, resourceVersion, err := f.source.listPages(ctx)
	if err != nil {
		f.setErr(err)
		return nil, err
	}
	list := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: resourceVersion}}
	for _, item := range items {
		list.Items = append(list.Items, item)
	}
	return list, nil
}

func (f *Feed[T]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	streamed := ptr.Deref(options.SendInitialEvents, false)
	ctx, cancel := context.WithCancel(ctx)
	opening := time.AfterFunc(openTimeout, cancel)
	upstream, err := f.source.watch(ctx, options)
	if inTime := opening.Stop(); err != nil {
		cancel()
		if !inTime {
			err = errNoAnswer
		}
		return nil, f.watchFailed(err, streamed)
	}
	if !streamed {
		f.setErr(nil)
	}
	events := make(chan watch.Event)
	downstream := watch.NewProxyWatcher(events)
	f.relays.Go(func() {
		defer cancel()
		defer close(events)
		defer upstream.Stop()
		f.relay(upstream.ResultChan(), events, downstream.StopChan(), streamed)
	})
	return downstream, nil
}

// watchFailed notes err and returns what the reflector should see.
//
// When a streamed list is refused or throttled, the reflector sleeps without
// heeding its context. Hiding the cause makes it fall back to a plain list.
// That then fails without a request, which leads to the reflector's outer
// backoff, and that one can be cancelled.
func (f *Feed[T]) watchFailed(err error, streamed bool) error {
	busy := utilnet.IsConnectionRefused(err) || apierrors.IsTooManyRequests(err)
	if streamed && !busy && !IsDenied(err) {
		return err // Most likely the server cannot stream. The plain list will tell.
	}
	err = fmt.Errorf("watch %s: %w", f.source.resource, err)
	f.setErr(err)
	if streamed {
		_ = f.swapDeferred(err)
		return errDeferred
	}
	return err
}

// relay passes events on, reduced, and notes when the watch catches up and ends.
func (f *Feed[T]) relay(in <-chan watch.Event, out chan<- watch.Event, stop <-chan struct{}, streaming bool) {
	for {
		var event watch.Event
		var open bool
		select {
		case event, open = <-in:
		case <-stop:
			return
		}
		switch object, isObject := event.Object.(T); {
		case !open:
			f.setErr(errNotOpen)
			return
		case event.Type == watch.Error:
			if errors.Is(f.watchFailed(apierrors.FromObject(event.Object), streaming), errDeferred) {
				event.Object = &metav1.Status{Status: metav1.StatusFailure, Message: errDeferred.Error()}
			}
		case event.Type == watch.Bookmark:
			if streaming && endsInitialEvents(event.Object) {
				streaming = false
				f.setErr(nil)
			}
		case isObject:
			event.Object = f.source.reduce(object)
		}
		select {
		case out <- event:
		case <-stop:
			return
		}
		if event.Type == watch.Error {
			return
		}
	}
}

func endsInitialEvents(bookmark runtime.Object) bool {
	object, ok := bookmark.(metav1.Object)
	return ok && object.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true"
}
