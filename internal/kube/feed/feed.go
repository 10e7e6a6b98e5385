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
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// The reflector would wait for ever on a server, or a proxy, that takes the
// request for a watch and never answers.
const openTimeout = time.Minute

// maxSilence is how long a watch may deliver nothing before it is replaced. The
// API server sends a bookmark every minute, so a healthy watch stays open. The
// new watch resumes from the last resourceVersion, and costs no list.
const maxSilence = 90 * time.Second

var (
	errNoAnswer = errors.New("no answer within " + openTimeout.String())
	// ErrNotOpen is what [Feed.Err] gives between two watches, while no request has failed.
	ErrNotOpen = errors.New("the watch is not open")
)

// Feed is an informer on a [Source].
type Feed[T Message] struct {
	cache.SharedInformer
	source Source[T]
	relays sync.WaitGroup
	// allowed is closed once a watch has been tried and not denied.
	allowed     chan struct{}
	markAllowed func()

	mu     sync.Mutex
	err    error
	denied chan error
}

// pagedListWatch keeps the reflector from streaming the first list. The API
// server answers a list of unbound pods from an index, but walks all pods to
// stream one. And the reflector's backoff for a stream cannot be cancelled.
type pagedListWatch struct{ *cache.ListWatch }

func (pagedListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// New returns a feed that has not started.
func New[T Message](source Source[T]) (*Feed[T], error) {
	f := &Feed[T]{source: source, err: ErrNotOpen, allowed: make(chan struct{}), denied: make(chan error, 1)}
	f.markAllowed = sync.OnceFunc(func() { close(f.allowed) })
	lw := pagedListWatch{&cache.ListWatch{ListWithContextFunc: f.list, WatchFuncWithContext: f.watch}}
	f.SharedInformer = cache.NewSharedInformer(lw, source.Example, 0)
	return f, f.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		klog.FromContext(ctx).V(2).Info("Watch failed and will be retried", "resource", source.Resource, "err", err)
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
// list, and the watch has been tried. It fails early if the server answers
// either with 401 or 403, which a retry is unlikely to cure.
func (f *Feed[T]) WaitForSync(ctx context.Context, registration cache.ResourceEventHandlerRegistration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, done := range []<-chan struct{}{syncSignal(ctx, registration), f.allowed} {
		select {
		case <-done: // This wins over a later denial.
			continue
		default:
		}
		select {
		case <-done:
		case err := <-f.denied:
			return err
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), f.Err())
		}
	}
	return nil
}

// IsDenied reports whether err is a 401 or a 403.
func IsDenied(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }

// setErr does nothing once serving has ended: the errors of a feed that is being stopped are no fault of the server.
func (f *Feed[T]) setErr(serving context.Context, err error) {
	if serving.Err() != nil {
		return
	}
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

func (f *Feed[T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	items, resourceVersion, err := f.source.read(ctx)
	if err != nil {
		f.setErr(ctx, err)
		return nil, err
	}
	list := &metainternalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: resourceVersion}}
	for _, item := range items {
		list.Items = append(list.Items, item)
	}
	return list, nil
}

func (f *Feed[T]) watch(serving context.Context, options metav1.ListOptions) (watch.Interface, error) {
	ctx, cancel := context.WithCancel(serving)
	upstream, err := openInTime(cancel, func() (watch.Interface, error) { return f.source.watchMasked(ctx, options) })
	if !IsDenied(err) {
		defer f.markAllowed()
	}
	if err != nil {
		cancel()
		return nil, f.watchFailed(serving, err)
	}
	f.setErr(serving, nil)
	events := make(chan watch.Event)
	downstream := watch.NewProxyWatcher(events)
	f.relays.Go(func() {
		defer cancel()
		defer close(events)
		defer upstream.Stop()
		f.relay(ctx, upstream.ResultChan(), events, downstream.StopChan())
	})
	return downstream, nil
}

// openInTime calls cancel, which must end open, if that takes too long.
func openInTime(cancel func(), open func() (watch.Interface, error)) (watch.Interface, error) {
	opening := time.AfterFunc(openTimeout, cancel)
	opened, err := open()
	if inTime := opening.Stop(); err != nil && !inTime {
		return nil, errNoAnswer
	}
	return opened, err
}

func (f *Feed[T]) watchFailed(serving context.Context, err error) error {
	err = fmt.Errorf("watch %s: %w", f.source.Resource, err)
	f.setErr(serving, err)
	return err
}

// relay passes events on, reduced, until the watch ends or goes silent.
func (f *Feed[T]) relay(ctx context.Context, in <-chan watch.Event, out chan<- watch.Event, stop <-chan struct{}) {
	silence := time.NewTimer(maxSilence)
	defer silence.Stop()
	for {
		var event watch.Event
		var open bool
		silence.Reset(maxSilence)
		select {
		case event, open = <-in:
		case <-silence.C:
			klog.FromContext(ctx).V(2).Info("Replacing a silent watch", "resource", f.source.Resource, "silence", maxSilence)
		case <-stop:
			return
		}
		if ctx.Err() != nil {
			return
		}
		switch {
		case !open:
			f.setErr(ctx, ErrNotOpen)
			return
		case event.Type == watch.Error:
			_ = f.watchFailed(ctx, apierrors.FromObject(event.Object))
		}
		select {
		case out <- f.source.finish(event):
		case <-stop:
			return
		}
		if event.Type == watch.Error {
			return
		}
	}
}
