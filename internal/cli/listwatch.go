package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// healthInterval is how often a watch is checked. A brief error is normal, so it takes two in a row to be told.
const healthInterval = 2 * time.Second

// watch prints the pods in some states, and then each change to them, until ctx ends.
func (c *listCommand) watch(ctx context.Context, src *openSource, policy reset.Policy, states []conditions.State) error {
	pods, err := lister.New(src.Facts().Client, listerOptions(src.selection))
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	running.Go(func() { _ = pods.Run(ctx) }) // It fails only if it is run twice.
	if err := pods.WaitForSync(ctx); err != nil {
		return err
	}
	running.Go(func() { c.noteOutages(ctx, pods) })

	// Changes are queued, because a slow reader of stdout must not hold up the lister.
	var mu sync.Mutex
	var queue []lister.Change
	defer pods.Subscribe(func(change lister.Change) {
		mu.Lock()
		defer mu.Unlock()
		if isWorthARow(change, states) {
			queue = append(queue, change)
		}
	})()
	for isFirst := true; ctx.Err() == nil; isFirst = false {
		changed := pods.Changed()
		mu.Lock()
		changes := queue
		queue = nil
		mu.Unlock()
		if isFirst && len(changes) == 0 {
			c.notef("No %s %s yet.", c.describeWanted(), src.selection.Scope())
		}
		if isFirst || len(changes) > 0 {
			if err := c.printChanges(changes, policy, isFirst); err != nil {
				return err
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// isWorthARow reports whether a pod came into one of states, left them, or got another condition within them.
func isWorthARow(change lister.Change, states []conditions.State) bool {
	state, previous := conditions.StateOf(change.Pod), conditions.StateOf(change.Previous)
	if change.Departure != "" {
		return slices.Contains(states, previous)
	}
	now, _ := conditions.Get(change.Pod, v1.PodScheduled)
	before, _ := conditions.Get(change.Previous, v1.PodScheduled)
	isNew := state != previous || now.Reason != before.Reason || now.Message != before.Message || !now.LastTransitionTime.Equal(&before.LastTransitionTime)
	return isNew && (slices.Contains(states, state) || slices.Contains(states, previous))
}

func (c *listCommand) printChanges(changes []lister.Change, policy reset.Policy, isFirst bool) error {
	pods := make([]*v1.Pod, len(changes))
	for i, change := range changes {
		if pods[i] = change.Pod; change.Departure != "" {
			pods[i] = change.Previous
		}
	}
	now := time.Now()
	items := report.NewList(pods, policy, now).Items
	for i, change := range changes {
		items[i].Departure = change.Departure
	}
	if isFirst {
		items, pods = c.view.sort(items, pods)
	}
	return c.view.print(c.stdout, items, pods, now)
}

func (c *listCommand) noteOutages(ctx context.Context, pods *lister.Lister) {
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		switch err := pods.Err(); {
		case err != nil:
			if failures++; failures == 2 {
				c.notef("Changes are not seen until the watch is back: %v", err)
			}
		case failures >= 2:
			c.notef("The watch is back.")
			fallthrough
		default:
			failures = 0
		}
	}
}
