package feed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
)

var (
	// ErrNotListed is the error of a [Stream] whose first list has neither ended nor failed.
	ErrNotListed = errors.New("the first list is under way")
	// ErrNotOpen is the error between two watches, while no request has failed.
	ErrNotOpen = errors.New("the watch is not open")
)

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
	backoff    backoff

	// version is where the next watch resumes. It means nothing unless isResumable.
	version     string
	isResumable bool

	// allowed is closed once a watch has been tried and not denied. denied holds the latest error, if that is a denial.
	allowed     chan struct{}
	markAllowed func()
	denied      chan error

	mu    sync.Mutex
	state StreamState
	// isProven is set while a watch is open that has shown itself to work.
	isProven bool
}

// StreamState says how far a [Stream] has kept its sink current.
type StreamState struct {
	// Err is nil while the watch is open.
	Err error
	// LastCurrent is the last time that the sink was known to be current. It is zero if no list has ended.
	LastCurrent time.Time
}

// NewStream returns a stream that has not started.
func NewStream(collection Collection, sink Sink) *Stream {
	s := &Stream{collection: collection, sink: sink, state: StreamState{Err: ErrNotListed}, allowed: make(chan struct{}), denied: make(chan error, 1)}
	s.markAllowed = sync.OnceFunc(func() { close(s.allowed) })
	return s
}

// NewOptionalStream is like [NewStream] for a kind that its reader can do without for good.
// It asks seldom while the kind is denied or not served.
func NewOptionalStream(collection Collection, sink Sink) *Stream {
	s := NewStream(collection, sink)
	s.backoff.isOptional = true
	return s
}

// State returns the stream's state.
func (s *Stream) State() StreamState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isProven {
		s.state.LastCurrent = time.Now()
	}
	return s.state
}

// setErr records that the watch has opened, if err is nil, and otherwise why it is not open.
func (s *Stream) setErr(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isProven {
		s.state.LastCurrent = time.Now()
	}
	s.state.Err, s.isProven = err, false
	select {
	case <-s.denied:
	default:
	}
	if IsDenied(err) {
		s.denied <- err
	}
}

func (s *Stream) markProven() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isProven = true
}

// Run retries every error until ctx ends. It lists again only if a watch cannot be resumed.
// The errors of a stream that is being stopped are no fault of the server, and are not recorded.
func (s *Stream) Run(ctx context.Context) {
	for ctx.Err() == nil {
		start := time.Now()
		err := s.listAndWatch(ctx)
		if ctx.Err() != nil {
			return
		}
		s.setErr(err)
		klog.FromContext(ctx).V(2).Info("Watch ended and will be retried", "resource", s.collection.Entry.Kind, "err", err)
		select {
		case <-ctx.Done():
		case <-time.After(s.backoff.next(err, s.State().LastCurrent.Sub(start))):
		}
	}
}

// listAndWatch returns why the watch is not open.
func (s *Stream) listAndWatch(ctx context.Context) error {
	if !s.isResumable {
		if err := s.list(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("watch %s: %w", s.collection.Entry.Kind, s.watch(ctx))
}

func (s *Stream) list(ctx context.Context) (err error) {
	if s.version, err = s.collection.Each(ctx, s.sink.BeginList, s.sink.Set); err != nil {
		return err
	}
	s.sink.EndList()
	s.isResumable = true
	s.markProven()
	s.setErr(ErrNotOpen)
	return nil
}
