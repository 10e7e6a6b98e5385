package answers

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/lru"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/scenario"
)

var (
	// ErrNoCheck is the answer of a nil [Checker].
	ErrNoCheck = errors.New("this monitor does not run with --check")
	// ErrLoading means that the first lists of the cluster have not ended.
	ErrLoading = errors.New("the cluster is still being read")

	errNoCheckYet = errors.New("the first check is under way")
	errNoModel    = errors.New("the monitor cannot follow the nodes, the pods or their storage")
	errOutage     = errors.New("the monitor has no current data")
)

// Risks is what the command check would have said at one moment. It is shared and must not be modified.
type Risks struct {
	// At is that moment, and Next when the next check is due.
	At, Next time.Time
	Summary  string
	report.Check
}

// IsComplete reports whether a workload that has no item is known to pass.
func (r *Risks) IsComplete() bool { return len(r.Unknown) == 0 }

// Checker says what would get stuck, from the model of a [Keeper]. It is safe for concurrent use.
//
// Its simulations can take far longer than the keeper's passes. So they run beside
// those, never hold a lock that a pass needs, and stand still while one is under way.
type Checker struct {
	keeper *Keeper
	// waiting has the pods of all namespaces, whatever is selected, since any of them may take room first.
	waiting *lister.Lister
	around  func(check func())
	latest  atomic.Pointer[outcome[Risks]]

	// draining has a token while a drain is simulated. drains has the latest, by node.
	draining chan struct{}
	drains   *lru.Cache
}

// NewChecker takes a keeper whose mirror has [mirror.Options.ForChecks]. around, unless it is nil, is given each round of the checks to call.
func NewChecker(keeper *Keeper, waiting *lister.Lister, around func(check func())) *Checker {
	if around == nil {
		around = func(check func()) { check() }
	}
	c := &Checker{keeper: keeper, waiting: waiting, around: around, draining: make(chan struct{}, 1), drains: lru.New(rememberedDrains)}
	c.latest.Store(&outcome[Risks]{err: ErrLoading})
	return c
}

// Latest returns the result of the last check, or why there is none. c may be nil.
func (c *Checker) Latest() (*Risks, error) {
	if c == nil {
		return nil, ErrNoCheck
	}
	latest := c.latest.Load()
	return latest.value, latest.err
}

// Run checks again and again until ctx ends. It does not wait for a change, since nearly every one can bear on a drain.
func (c *Checker) Run(ctx context.Context) {
	for pause := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pause, pollEvery)):
			pause = c.renew(ctx)
		}
	}
}

// renew returns the pause that its work calls for. In an outage it keeps the last result.
func (c *Checker) renew(ctx context.Context) (pause time.Duration) {
	start := time.Now()
	simulator, model, err := c.simulator(start)
	if errors.Is(err, errOutage) {
		return 0
	}
	if err != nil {
		c.latest.Store(&outcome[Risks]{err: err})
		return 0
	}
	if c.latest.Load().value == nil {
		c.latest.Store(&outcome[Risks]{err: errNoCheckYet})
	}
	logger := klog.FromContext(ctx)
	var result outcome[Risks]
	c.around(func() { result = survive(logger, func() (*Risks, error) { return c.check(ctx, simulator, model) }) })
	cost := time.Since(start)
	pause = pauseAfterCheck(cost)
	if result.err == nil {
		result.value.At, result.value.Next = start, time.Now().Add(pause)
	}
	c.latest.Store(&result)
	logger.V(2).Info("Checked the workloads", "took", cost, "pause", pause)
	return pause
}

func (c *Checker) check(ctx context.Context, simulator *scenario.Simulator, model mirror.Status) (*Risks, error) {
	selection := c.keeper.Selection
	found, err := simulator.Check(c.givingWay(ctx), scenario.CheckOptions{Namespace: selection.Namespace, Selector: selection.Labels, SchedulerName: selection.SchedulerName})
	if err != nil {
		return nil, err
	}
	found.Unknown = report.WithUnread(found.Unknown, model.Unread)
	return &Risks{Summary: report.SummarizeCheck(found), Check: report.NewCheck(found)}, nil
}

// simulator returns a simulator of the cluster as it is now, and the status of its model.
func (c *Checker) simulator(now time.Time) (*scenario.Simulator, mirror.Status, error) {
	k := c.keeper
	model, answers := k.Mirror.Status(), k.latest.Load().value
	waiting, err := c.waiting.ListByState(conditions.States()...)
	switch {
	case k.Freshness() == Outdated || !k.LostAt().IsZero():
		return nil, model, errOutage
	case model.Phase == mirror.Unusable:
		return nil, model, errNoModel
	case err != nil, answers == nil, !answers.Model.Phase.HasModel(): // The pods that are stuck now get their answers first.
		return nil, model, ErrLoading
	default:
		return scenario.New(k.Mirror.Cluster(), scenario.Options{Waiting: waiting, Now: now, Context: k.Context}), model, nil
	}
}

// givingWay returns a context for a simulation, which asks it between its steps whether to go on.
func (c *Checker) givingWay(ctx context.Context) context.Context {
	return yieldingContext{ctx, c.keeper}
}

// yieldingContext holds up whoever calls Err for as long as the keeper makes a pass.
type yieldingContext struct {
	context.Context
	keeper *Keeper
}

func (c yieldingContext) Err() error {
	if done := c.keeper.passDone.Load(); done != nil {
		select {
		case <-*done:
		case <-c.Done():
		}
	}
	return c.Context.Err()
}
