package cli

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/reset"
)

// policyFlags say which verdicts are stale.
type policyFlags struct {
	olderThan  time.Duration
	before     timeValue
	onNewNodes bool
	settle     time.Duration
}

func (f *policyFlags) bind(cmd *cobra.Command) {
	durationVar(cmd, &f.olderThan, "older-than", reset.DefaultOlderThan, "policy: a verdict is stale at this age")
	cmd.Flags().Var(&f.before, "before", "policy: a verdict is stale if it is not after this RFC 3339 time")
	cmd.Flags().BoolVar(&f.onNewNodes, "on-new-nodes", false, "policy: a verdict is stale if the pod fits a node that came after the scheduler last wrote it")
	durationVar(cmd, &f.settle, "settle", reset.DefaultSettle, "with --on-new-nodes, how long to leave a working scheduler alone")
}

// policy says which verdicts are stale.
type policy struct {
	reset.Policy
	// nodes is set under --on-new-nodes, and has yet to be fed.
	nodes *reset.NodeTracker
}

// policy returns the one policy that is chosen.
func (f *policyFlags) policy(cmd *cobra.Command, clk clock.PassiveClock) (policy, error) {
	var chosen []string
	for _, name := range []string{"older-than", "before", "on-new-nodes"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() != "false" {
			chosen = append(chosen, "--"+name)
		}
	}
	switch {
	case len(chosen) > 1:
		return policy{}, badInputf("%s are different policies: choose one", strings.Join(chosen, " and "))
	case f.onNewNodes:
		nodes, err := reset.NewNodeTracker(reset.NodesOptions{Settle: orOff(f.settle), Fit: new(fitOptions())}, clk)
		return policy{nodes, nodes}, err
	case cmd.Flags().Changed("settle"):
		return policy{}, badInputf("--settle goes with --on-new-nodes")
	case f.before.After(clk.Now()):
		return policy{}, badInputf("--before %s is in the future: give a time that has passed", &f.before)
	case cmd.Flags().Changed("before"):
		return policy{Policy: reset.Before(f.before.Time)}, nil
	default:
		return policy{Policy: reset.OlderThan(f.olderThan)}, nil
	}
}

// kindsNeeded returns the kinds that the policy may read.
func (p policy) kindsNeeded() []catalog.Kind {
	if p.nodes == nil {
		return nil
	}
	return source.KindsFor(catalog.ForFit)
}

// loadNodes gives the nodes policy what it needs. Other policies have no tracker.
func (s *openSource) loadNodes(ctx context.Context, tracker *reset.NodeTracker, pods []*v1.Pod) error {
	if tracker == nil {
		return nil
	}
	return s.Feed(ctx, tracker, pods)
}

// noteUnchecked says what the nodes policy could not see, once it has judged the pods.
func (a *app) noteUnchecked(src *openSource, tracker *reset.NodeTracker) {
	if tracker == nil || len(tracker.Unchecked()) == 0 {
		return
	}
	a.notef("A pod whose fit is unknown does not count as stale. Not known: %s.", strings.Join(tracker.Unchecked(), "; "))
	if advice := src.Facts().Advice; advice != "" {
		a.notef("%s", advice)
	}
}

// writeFlags are the brakes on writing. On the command line 0 turns one off.
type writeFlags struct {
	restoreAfter, cooldown  time.Duration
	maxOutstanding, workers int
	writeQPS                float32
	dryRun, nudge           bool
}

func (f *writeFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	durationVar(cmd, &f.restoreAfter, "restore-after", reset.DefaultRestoreAfter, "put a verdict back if its reset has no answer by then; 0 is never")
	durationVar(cmd, &f.cooldown, "cooldown", reset.DefaultCooldown, "least time between a pod's resets, doubling up to 12 times this; 0 is off")
	flags.IntVar(&f.maxOutstanding, "max-outstanding", reset.DefaultMaxOutstanding, "most unanswered resets at a time; 0 is no cap")
	flags.Float32Var(&f.writeQPS, "write-qps", reset.DefaultWriteQPS, "most writes a second; 0 is no limit")
	flags.IntVar(&f.workers, "workers", reset.DefaultWorkers, "concurrent requests")
	flags.BoolVar(&f.nudge, "nudge", false, "after a batch of resets, set and clear a nominated node on one pod, so that kube-scheduler 1.33+ answers at once")
	flags.BoolVar(&f.dryRun, "dry-run", false, "report what would be written, and write nothing")
}

func (f *writeFlags) options(chosen policy, clk clock.WithTicker) (reset.Options, error) {
	const maxWorkers = 1000
	switch {
	case f.maxOutstanding < 0:
		return reset.Options{}, badInputf("--max-outstanding must not be negative; 0 turns it off")
	case f.writeQPS < 0 || math.IsNaN(float64(f.writeQPS)) || math.IsInf(float64(f.writeQPS), 0):
		return reset.Options{}, badInputf("--write-qps must be a number that is not negative; 0 turns it off")
	case f.workers < 1 || f.workers > maxWorkers:
		return reset.Options{}, badInputf("--workers must be from 1 to %d", maxWorkers)
	}
	return reset.Options{
		Policy: chosen.Policy, Nodes: chosen.nodes, Clock: clk, DryRun: f.dryRun, Nudge: f.nudge, Workers: f.workers,
		RestoreAfter: orOff(f.restoreAfter), Cooldown: orOff(f.cooldown),
		MaxOutstanding: orOff(f.maxOutstanding), WriteQPS: orOff(f.writeQPS),
	}, nil
}

func orOff[T time.Duration | int | float32](value T) T {
	if value == 0 {
		return reset.Off
	}
	return value
}
