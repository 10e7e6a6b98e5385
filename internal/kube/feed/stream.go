package feed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"
)

// The pause before a Stream's next request doubles from leastPause while its requests end early.
const (
	leastPause = 500 * time.Millisecond
	mostPause  = 20 * time.Second
	// refusedPause is the most for a kind that is denied or not served, which seldom changes.
	refusedPause = 2 * time.Minute
)

// ErrNotListed is the error of a [Stream] whose first list has neither ended nor failed.
var ErrNotListed = errors.New("the first list is under way")

// Sink receives the objects of a [Stream], one call at a time. They are its to keep or change.
type Sink interface {
	// BeginList comes before a list's objects, and again if the list has to start over.
	BeginList()
	// EndList comes after a whole list. An object that has not been set since BeginList is gone.
	EndList()
	Set(object runtime.Object)
	Delete(object runtime.Object)
}

// Stream lists and watches a [Collection] into a [Sink]. Unlike an informer it keeps no
// objects and never holds a list whole, so the sink alone decides how much memory is used.
type Stream struct {
	collection Collection
	sink       Sink
	// version is where the next watch resumes. It means nothing unless isResumable.
	version     string
	isResumable bool

	mu    sync.Mutex
	state StreamState
}

// StreamState says how far a [Stream] has kept its sink current.
type StreamState struct {
	// Err is nil while the watch is open.
	Err error
	// LastCurrent is the last time that the sink was known to be current, if Err is set.
	// It is zero if no list has ended.
	LastCurrent time.Time
}

// NewStream returns a stream that has not started.
func NewStream(collection Collection, sink Sink) *Stream {
	return &Stream{collection: collection, sink: sink, state: StreamState{Err: ErrNotListed}}
}

// State returns the stream's state.
func (s *Stream) State() StreamState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *Stream) setState(change func(*StreamState)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

// Run retries every error until ctx ends. It lists again only if a watch cannot be resumed.
func (s *Stream) Run(ctx context.Context) {
	var pause time.Duration
	for {
		start := time.Now()
		err := s.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		s.setState(func(state *StreamState) { state.Err = err })
		klog.FromContext(ctx).V(2).Info("Watch ended and will be retried", "resource", s.collection.Resource, "err", err)
		switch {
		case s.State().LastCurrent.Sub(start) > mostPause:
			pause = 0
		case IsDenied(err) || apierrors.IsNotFound(err):
			pause = min(max(2*pause, leastPause), refusedPause)
		default:
			pause = min(max(2*pause, leastPause), mostPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(pause, 0.2)):
		}
	}
}

// listAndWatch returns why the watch is not open.
func (s *Stream) listAndWatch(ctx context.Context) (err error) {
	if !s.isResumable {
		if s.version, err = s.collection.Each(ctx, s.sink.BeginList, s.sink.Set); err != nil {
			return err
		}
		s.sink.EndList()
		s.isResumable = true
		s.setState(func(state *StreamState) { *state = StreamState{ErrNotOpen, time.Now()} })
	}
	return fmt.Errorf("watch %s: %w", s.collection.Resource, s.watch(ctx))
}

func (s *Stream) watch(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options := metav1.ListOptions{ResourceVersion: s.version, AllowWatchBookmarks: true}
	opened, err := openInTime(cancel, func() (watch.Interface, error) { return s.collection.watchMasked(ctx, options) })
	if err != nil {
		s.isResumable = !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err)
		return err
	}
	defer func() {
		opened.Stop()
		for range opened.ResultChan() { //nolint:revive // Its goroutine must be done with Decode before the next request uses that.
		}
	}()

	// client-go gives a watch that ends at once, and no error, if the connection breaks as it opens.
	// So only a watch that has lasted, or has delivered something, shows that the sink is current.
	proven := time.After(time.Second)
	isProven := false
	markCurrent := func() {
		isProven, proven = true, nil
		s.setState(func(state *StreamState) { state.Err = nil })
	}
	defer func() {
		if isProven {
			s.setState(func(state *StreamState) { *state = StreamState{ErrNotOpen, time.Now()} })
		}
	}()
	silence := time.NewTimer(maxSilence)
	defer silence.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-proven:
			markCurrent()
		case <-silence.C:
			return ErrNotOpen
		case event, isOpen := <-opened.ResultChan():
			if !isOpen {
				return ErrNotOpen
			}
			if err := s.deliver(s.collection.finish(event)); err != nil {
				return err
			}
			if !isProven {
				markCurrent()
			}
			silence.Reset(maxSilence)
		}
	}
}

func (s *Stream) deliver(event watch.Event) error {
	object, isObject := event.Object.(metav1.Object)
	if event.Type == watch.Error || !isObject {
		err := apierrors.FromObject(event.Object)
		// A server that is busy or starting says so in an event. Any other error could recur at the same version.
		s.isResumable = apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err)
		return err
	}
	s.version = object.GetResourceVersion()
	switch event.Type {
	case watch.Added, watch.Modified:
		s.sink.Set(event.Object)
	case watch.Deleted:
		s.sink.Delete(event.Object)
	}
	return nil
}
