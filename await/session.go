package await

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// denialGrace is how long a 401 or 403 must last to be believed. An API server that
// is starting denies all until it has loaded its roles.
const denialGrace = 2 * time.Second

// lastReadLimit is how long a wait may overrun its time-out, to read what it waits for once more.
const lastReadLimit = 5 * time.Second

// session is the I/O of one wait: its watches and its deadline. Under [CheckOnce] it
// lists in place of each watch, and starts no goroutine.
type session struct {
	clock   clock.Clock
	timeout time.Duration
	// ctx ends with caller, or at the deadline.
	caller, ctx context.Context
	stop        context.CancelCauseFunc
	background  sync.WaitGroup
	changed     chan struct{}

	// mu is held by each handler and each judgement, which so need no lock of their own.
	mu      sync.Mutex
	watches []watcher
}

// watcher is a [feed.Feed] of any kind.
type watcher interface {
	Err() error
	Refresh(context.Context) error
}

func newSession(ctx context.Context, clk clock.Clock, timeout time.Duration) *session {
	s := &session{clock: clk, timeout: timeout, caller: ctx, changed: make(chan struct{}, 1)}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	if timeout == CheckOnce {
		return s
	}
	deadline := clk.NewTimer(timeout)
	s.background.Go(func() {
		defer deadline.Stop()
		select {
		case <-deadline.C():
			s.stop(fmt.Errorf("%w after %v", ErrTimeout, timeout))
		case <-s.ctx.Done():
		}
	})
	return s
}

func (s *session) close() {
	s.stop(nil)
	s.background.Wait()
}

// update makes a change to what is judged.
func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// aside runs work that the wait should not be held up by.
func (s *session) aside(work func()) {
	if s.timeout == CheckOnce {
		work()
		return
	}
	s.background.Go(work)
}

// follow shows observe each version of the objects of source, until the session is closed.
// It returns once those that exist have been shown.
func follow[T catalog.Object](s *session, source feed.Source[T], observe func(object T, deleted bool)) error {
	objects := feed.New(source, feed.Handler[T]{
		Set:    func(object T) { s.update(func() { observe(object, false) }) },
		Delete: func(object T, _ bool) { s.update(func() { observe(object, true) }) },
	})
	if s.timeout == CheckOnce {
		return objects.Refresh(s.ctx)
	}

	serving, stopServing := context.WithCancel(s.ctx)
	s.background.Go(func() {
		defer stopServing()
		objects.Serve(serving)
	})
	err := objects.WaitForSync(s.ctx)
	for firstDenial := time.Now(); feed.IsDenied(err) && s.ctx.Err() == nil && time.Since(firstDenial) < denialGrace; {
		err = objects.WaitForSync(s.ctx)
	}
	switch {
	case errors.Is(err, ErrTimeout): // Nothing is known of the objects, so this must not pass for a time-out.
		return errors.Join(fmt.Errorf("the %s could not be read within %v", source.Entry.Kind, s.timeout), objects.Err())
	case err != nil:
		stopServing()
		return errors.Join(s.caller.Err(), err)
	}
	s.update(func() { s.watches = append(s.watches, objects) })
	return nil
}

// judgement is the state of a wait at one moment.
type judgement struct {
	done bool
	err  error
	// recheck, if set, is when time alone could change it.
	recheck time.Time
}

// hasPassed reports whether limit is not after now, and otherwise has the wait judged again then.
func (j *judgement) hasPassed(limit, now time.Time) bool {
	if !limit.After(now) {
		return true
	}
	if j.recheck.IsZero() || limit.Before(j.recheck) {
		j.recheck = limit
	}
	return false
}

// run calls judge and then report, at every change and due time, until the wait is over.
func (s *session) run(judge func(now time.Time) judgement, report func()) error {
	var trustedFrom time.Time
	for {
		s.mu.Lock()
		now := s.clock.Now()
		j := judge(now)
		if errors.Is(j.err, ErrUnschedulable) { // What was last seen before an outage may have been mended since.
			if s.outage() != nil {
				trustedFrom = now.Add(settleTime)
			}
			if !j.hasPassed(trustedFrom, now) {
				j.err = nil
			}
		}
		s.mu.Unlock()
		report()
		switch {
		case j.done, j.err != nil:
			return j.err
		case s.timeout == CheckOnce:
			return fmt.Errorf("%w at once", ErrTimeout)
		case s.caller.Err() != nil:
			return s.caller.Err()
		case s.ctx.Err() != nil:
			return s.judgeAfresh(judge, report)
		}
		sleep := s.timeout
		if !j.recheck.IsZero() {
			sleep = j.recheck.Sub(s.clock.Now())
		}
		due := s.clock.NewTimer(sleep)
		select {
		case <-s.changed:
		case <-due.C():
		case <-s.ctx.Done():
		}
		due.Stop()
	}
}

// judgeAfresh ends a wait whose time is up. A watch may be behind, or dead with no sign
// of it, so a time-out is reported only on what a new list shows.
func (s *session) judgeAfresh(judge func(now time.Time) judgement, report func()) error {
	s.background.Wait() // Nothing else uses the watches now.
	ctx, cancel := context.WithTimeout(s.caller, lastReadLimit)
	defer cancel()
	errs := make([]error, len(s.watches))
	var reading sync.WaitGroup
	for i, watch := range s.watches {
		reading.Go(func() { errs[i] = watch.Refresh(ctx) })
	}
	reading.Wait()

	j := judge(s.clock.Now())
	report()
	switch readErr := cmp.Or(errs...); {
	case j.done:
		return j.err
	case s.caller.Err() != nil:
		return s.caller.Err()
	case readErr != nil:
		// readErr may be that of our own time limit, which must not pass for the caller's.
		return fmt.Errorf("%w (and what follows may be out of date: %w)", context.Cause(s.ctx), cmp.Or(s.outage(), errors.New(readErr.Error())))
	default:
		return cmp.Or(j.err, context.Cause(s.ctx))
	}
}

// outage returns the error of a watch that is down, if one is. The caller holds mu.
func (s *session) outage() error {
	for _, watch := range s.watches {
		// Any watch is reopened now and then, and may have expired meanwhile. Neither is a fault.
		if err := watch.Err(); err != nil && !errors.Is(err, feed.ErrNotOpen) && !apierrors.IsResourceExpired(err) {
			return err
		}
	}
	return nil
}
