package answers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/escape"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
	"github.com/unschedwatch/unschedwatch/lister"
)

const (
	// pollEvery is how often Run looks whether a pass is due.
	pollEvery = 500 * time.Millisecond
	// recoveryTime is how long the mirror gets to catch up after an outage, before the answers do without what it lacks.
	recoveryTime = time.Minute
)

var errNoPassYet = errors.New("the first answers are being worked out")

// Options configure a [Keeper].
type Options struct {
	// Pods has the waiting pods of Selection.
	Pods      *lister.Lister
	Selection podset.Selection
	// Mirror may be nil.
	Mirror *mirror.Mirror
	// Context, if set, is that of the kubeconfig, for the commands of a fix to name.
	Context string
	// LostAt returns when contact with the API server was lost, or zero if it is not lost.
	LostAt func() time.Time
}

// Freshness says how the latest answers relate to the cluster.
type Freshness int32

// The degrees of freshness.
const (
	// UpToDate answers would be the same if they were worked out now.
	UpToDate Freshness = iota
	// Lagging answers do not show a change that waits for the next pass.
	Lagging
	// Outdated answers are from before an outage. They are kept, since new ones would rest on less.
	Outdated
)

// Keeper holds the latest answers. It is safe for concurrent use.
//
// With a mirror, [Keeper.Run] makes the passes, so that no reader waits for one.
// Without, a reader makes the pass that is due, so that answers which nobody reads cost nothing.
type Keeper struct {
	Options

	podChanges mirror.Changes
	waiting    atomic.Int64
	latest     atomic.Pointer[outcome[Answers]]
	freshness  atomic.Int32
	// passDone is closed once the latest pass has ended.
	passDone atomic.Pointer[chan struct{}]

	// passing is held during a pass, and guards the rest.
	passing sync.Mutex
	// pending is the most urgent change that latest does not show.
	pending catalog.Urgency
	// ended is when the last pass did, and cost how long it took.
	ended time.Time
	cost  time.Duration
	// lastOutage is when contact was last seen to be lost.
	lastOutage time.Time
}

// outcome is that of a pass or a simulation. One of the two is set.
type outcome[T Answers | Risks | Drain] struct {
	value *T
	err   error
}

// NewKeeper returns a keeper that has no answers yet.
func NewKeeper(options Options) *Keeper {
	k := &Keeper{Options: options, pending: catalog.Prompt}
	k.latest.Store(&outcome[Answers]{err: errNoPassYet})
	k.Pods.Subscribe(func(change lister.Change) {
		switch {
		case change.Departure != "":
			k.waiting.Add(-1)
		case change.Previous == nil:
			k.waiting.Add(1)
		}
		k.podChanges.Note(urgencyOf(change))
	})
	return k
}

// Run runs the mirror, if there is one, and renews the answers until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	if k.Mirror == nil {
		return
	}
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { k.Mirror.Run(ctx) })
	go func() { // A pass cannot be cancelled, and must not hold up a stop.
		ticker := time.NewTicker(pollEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				k.renewIfDue(klog.FromContext(ctx))
			}
		}
	}()
}

// Latest returns the answers of the last pass, or why there are none.
func (k *Keeper) Latest(ctx context.Context) (*Answers, error) {
	if k.Mirror == nil {
		k.renewIfDue(klog.FromContext(ctx))
	}
	latest := k.latest.Load()
	return latest.value, latest.err
}

// RefusedPods is [Answers.Refused] of the last pass. It never causes one.
func (k *Keeper) RefusedPods() (pods int, since time.Time) { return k.latest.Load().value.Refused() }

// Freshness is as of the last look at whether a pass was due.
func (k *Keeper) Freshness() Freshness { return Freshness(k.freshness.Load()) }

func (k *Keeper) renewIfDue(logger klog.Logger) {
	k.passing.Lock()
	defer k.passing.Unlock()
	var model mirror.Status
	if k.Mirror != nil {
		changes := k.Mirror.TakeChanges()
		if model = k.Mirror.Status(); hasLoaded(model) { // Until then no answer depends on them.
			k.pending = max(k.pending, changes)
		}
	}
	k.pending = max(k.pending, k.podChanges.Take())

	start, lostAt, last := time.Now(), k.LostAt(), k.latest.Load().value
	if !lostAt.IsZero() {
		k.lastOutage = start
	}
	isRecovering := last != nil && start.Sub(k.lastOutage) < recoveryTime && len(model.Unread) > len(last.Model.Unread)
	if last != nil && hasLoaded(last.Model) && (!lostAt.IsZero() || isRecovering) {
		k.freshness.Store(int32(Outdated))
		return
	}
	now := cmp.Or(lostAt, start) // Answers are no newer than what they rest on.
	modelHasChanged := last != nil && (last.Model.Phase != model.Phase || !slices.Equal(last.Model.Unread, model.Unread) || !slices.Equal(last.Model.Custom, model.Custom))
	switch {
	case last == nil, modelHasChanged, last.hasExpired(now):
		k.pending = catalog.Prompt
	case k.pending == catalog.Routine && len(last.Groups) == 0 && k.waiting.Load() == 0:
		k.pending = catalog.Irrelevant
	}
	if k.pending == catalog.Irrelevant {
		k.freshness.Store(int32(UpToDate))
		return
	}
	k.freshness.Store(int32(Lagging))
	// Answers from a model that has just become usable, or unusable, replace the others at once.
	isOverdue := modelHasChanged && last.Model.Phase.HasModel() != model.Phase.HasModel()
	if start.Sub(k.ended) < pauseAfter(k.cost, k.pending) && !isOverdue {
		return
	}
	if modelHasChanged || (last == nil && k.Mirror != nil) {
		logStatus(logger, model)
	}
	k.pass(logger, model, now)
}

// pass works out the answers, as of now.
func (k *Keeper) pass(logger klog.Logger, model mirror.Status, now time.Time) {
	start, done := time.Now(), make(chan struct{})
	k.passDone.Store(&done)
	defer close(done)
	pods, err := k.Pods.ListByState(conditions.States()...)
	if err != nil {
		k.latest.Store(&outcome[Answers]{err: err})
		return
	}
	q := question{now: now, pods: pods, selection: k.Selection, model: model, kubeContext: k.Context}
	if hasLoaded(model) {
		q.related = k.Mirror.Related(pods)
	}
	if model.Phase.HasModel() {
		q.cluster = k.Mirror.Cluster()
	}
	result := survive(logger, func() (*Answers, error) { return q.answer(), nil })
	k.latest.Store(&result)
	k.freshness.Store(int32(UpToDate))
	k.pending, k.ended, k.cost = catalog.Irrelevant, time.Now(), time.Since(start)
	if result.err != nil { // The next pass would fail too, so it can wait.
		k.ended = k.ended.Add(longestPause)
	}
	logger.V(2).Info("Worked out the answers", "pods", len(pods), "took", k.cost)
}

// survive outlives a bug that some pod brings out in work, because the process may have resets to restore.
func survive[T Answers | Risks | Drain](logger klog.Logger, work func() (*T, error)) (result outcome[T]) {
	defer func() {
		if cause := recover(); cause != nil {
			result.err = fmt.Errorf("the answers could not be worked out: %v", cause)
			logger.Error(result.err, "This is a bug in unschedwatch", "stack", string(debug.Stack()))
		}
	}()
	result.value, result.err = work()
	return result
}

func logStatus(logger klog.Logger, status mirror.Status) {
	if status.Err != nil {
		logger.Error(nil, "Cannot list and watch all that --fit needs; retrying", "model", status.Phase, "unread", status.Unread, "err", escape.Line(status.Err.Error()))
		return
	}
	logger.Info("Following the cluster", "model", status.Phase)
}
