package monitor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/internal/app/web"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/lister"
)

const (
	// tolerance is how long an outage may last before the data counts as out of date.
	tolerance = 30 * time.Second
	// reopenTime is how long a watch may be closed before that counts as an outage. A healthy one is reopened now and then.
	reopenTime = 5 * time.Second
	// probeEvery paces the only request that an idle monitor makes. It finds a
	// server that has gone silent with the watch still open.
	probeEvery = 10 * time.Second
	checkEvery = time.Second
)

// health tracks whether the cache can be trusted.
type health struct {
	clock clock.WithTicker
	probe func(context.Context) error

	mu       sync.Mutex
	watchErr func() error // Nil until the first sync.
	probeErr error
	// lastProbed and lastWatched are when each was last known to be well.
	lastProbed, lastWatched time.Time
}

func (h *health) markSynced(watchErr func() error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watchErr, h.probeErr = watchErr, nil
	h.lastProbed, h.lastWatched = h.clock.Now(), h.clock.Now()
}

// ready returns why the data is not to be trusted, or nil.
func (h *health) ready() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchErr == nil {
		return errors.Join(lister.ErrNotSynced, h.probeErr)
	}
	switch now, watchErr := h.clock.Now(), h.lookAtWatch(); {
	case now.Sub(h.lastWatched) >= tolerance:
		return fmt.Errorf("out of date since %s: %w", h.lastWatched.UTC().Format(time.RFC3339), watchErr)
	case h.probeErr != nil && now.Sub(h.lastProbed) >= tolerance:
		return fmt.Errorf("out of date since %s: %w", h.lastProbed.UTC().Format(time.RFC3339), h.probeErr)
	default:
		return nil
	}
}

// lookAtWatch returns the watch's error. The caller holds the lock, and the first sync is over.
func (h *health) lookAtWatch() error {
	err := h.watchErr()
	if err == nil {
		h.lastWatched = h.clock.Now()
	}
	return err
}

func (h *health) isSynced() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.watchErr != nil
}

// outage tells of one as soon as it is known, and not only once it has outlasted the tolerance. The log has the errors.
func (h *health) outage() web.Outage {
	const unanswered = "The API server does not answer."
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.watchErr == nil && h.probeErr != nil:
		return web.Outage{Cause: unanswered}
	case h.watchErr == nil:
		return web.Outage{Cause: "The monitor is starting."}
	}
	switch watchErr := h.lookAtWatch(); {
	case h.probeErr != nil && h.lastWatched.Before(h.lastProbed):
		return web.Outage{Cause: unanswered, Since: h.lastWatched}
	case h.probeErr != nil:
		return web.Outage{Cause: unanswered, Since: h.lastProbed}
	case watchErr == nil || h.clock.Since(h.lastWatched) < reopenTime:
		return web.Outage{}
	case feed.IsDenied(watchErr):
		return web.Outage{Cause: "The API server refuses the monitor's requests.", Since: h.lastWatched}
	default:
		return web.Outage{Cause: "The monitor has lost its connection to the API server.", Since: h.lastWatched}
	}
}

// reachable reports whether the last probe was answered and the data is current.
func (h *health) reachable() bool {
	ready := h.ready() == nil
	h.mu.Lock()
	defer h.mu.Unlock()
	return ready && h.probeErr == nil
}

// run probes and checks until ctx ends, and logs each change.
func (h *health) run(ctx context.Context, podWatchErr func() error) {
	logger := klog.FromContext(ctx)
	var probing sync.WaitGroup
	defer probing.Wait()
	probing.Go(func() {
		h.every(ctx, probeEvery, func() { h.probeOnce(ctx) })
	})
	start, complained := h.clock.Now(), false
	h.every(ctx, checkEvery, func() {
		switch err := h.ready(); {
		case err == nil && complained:
			complained = false
			logger.Info("Ready")
		case err != nil && !complained && h.clock.Since(start) >= probeEvery:
			complained = true
			logger.Error(nil, "Not ready; retrying", "err", escape.Line(err.Error()), "podWatch", podWatchErr())
		}
	})
}

func (h *health) probeOnce(ctx context.Context) {
	err := h.probe(ctx)
	if ctx.Err() != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch logger := klog.FromContext(ctx); {
	case err != nil && h.probeErr == nil:
		logger.Error(err, "The API server does not answer; retrying")
	case err == nil && h.probeErr != nil:
		logger.Info("The API server answers again")
	}
	if h.probeErr = err; err == nil {
		h.lastProbed = h.clock.Now()
	}
}

func (h *health) every(ctx context.Context, period time.Duration, do func()) {
	ticker := h.clock.NewTicker(period)
	defer ticker.Stop()
	for {
		do()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
		}
	}
}
