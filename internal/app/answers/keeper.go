package answers

import (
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

// checkEvery is how often Run looks whether a pass is due.
const checkEvery = 500 * time.Millisecond

var errNoPassYet = errors.New("the first answers are being worked out")

// Keeper holds the latest answers. It is safe for concurrent use.
//
// With a mirror, [Keeper.Run] makes the passes, so that no reader waits for one.
// Without, a reader makes the pass that is due, so that answers which nobody reads cost nothing.
type Keeper struct {
	pods        *lister.Lister
	selection   podset.Selection
	mirror      *mirror.Mirror
	kubeContext string

	podChanges mirror.Changes
	waiting    atomic.Int64
	latest     atomic.Pointer[outcome]
	lags       atomic.Bool

	// passing is held during a pass, and guards the rest.
	passing sync.Mutex
	// pending is the most urgent change that latest does not show.
	pending catalog.Urgency
	// ended is when the last pass did, and cost how long it took.
	ended time.Time
	cost  time.Duration
}

// outcome is that of a pass. One of the two is set.
type outcome struct {
	answers *Answers
	err     error
}

// NewKeeper returns a keeper of the answers for pods, which are those of selection. The mirror may be nil.
// The commands of a fix name kubeContext, unless that is empty.
func NewKeeper(pods *lister.Lister, selection podset.Selection, cluster *mirror.Mirror, kubeContext string) *Keeper {
	k := &Keeper{pods: pods, selection: selection, mirror: cluster, kubeContext: kubeContext, pending: catalog.Prompt}
	k.latest.Store(&outcome{err: errNoPassYet})
	pods.Subscribe(func(change lister.Change) {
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
	if k.mirror == nil {
		return
	}
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() { k.mirror.Run(ctx) })
	go func() { // A pass cannot be cancelled, and must not hold up a stop.
		ticker := time.NewTicker(checkEvery)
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
	if k.mirror == nil {
		k.renewIfDue(klog.FromContext(ctx))
	}
	latest := k.latest.Load()
	return latest.answers, latest.err
}

// Lags reports whether a change was waiting for the next pass, when that was last looked at.
func (k *Keeper) Lags() bool { return k.lags.Load() }

func (k *Keeper) renewIfDue(logger klog.Logger) {
	k.passing.Lock()
	defer k.passing.Unlock()
	var model mirror.Status
	if k.mirror != nil {
		changes := k.mirror.TakeChanges()
		if model = k.mirror.Status(); model.Phase.HasModel() { // Otherwise no answer depends on them.
			k.pending = max(k.pending, changes)
		}
	}
	k.pending = max(k.pending, k.podChanges.Take())

	now, last := time.Now(), k.latest.Load().answers
	modelHasChanged := last != nil && (last.Model.Phase != model.Phase || !slices.Equal(last.Model.Unread, model.Unread) || !slices.Equal(last.Model.Custom, model.Custom))
	switch {
	case last == nil, modelHasChanged, last.hasExpired(now):
		k.pending = catalog.Prompt
	case k.pending == catalog.Routine && len(last.Groups) == 0 && k.waiting.Load() == 0:
		k.pending = catalog.Irrelevant
	}
	k.lags.Store(k.pending != catalog.Irrelevant)
	// Answers from a model that has just become usable, or unusable, replace the others at once.
	isOverdue := modelHasChanged && last.Model.Phase.HasModel() != model.Phase.HasModel()
	if k.pending == catalog.Irrelevant || (now.Sub(k.ended) < pauseAfter(k.cost, k.pending) && !isOverdue) {
		return
	}

	pods, err := k.pods.ListByState(conditions.States()...)
	if err != nil {
		k.latest.Store(&outcome{err: err})
		return
	}
	if modelHasChanged || (last == nil && k.mirror != nil) {
		logStatus(logger, model)
	}
	q := question{now: now, pods: pods, selection: k.selection, model: model, kubeContext: k.kubeContext}
	if model.Phase.HasModel() {
		q.cluster, q.related = k.mirror.Cluster(), k.mirror.Related(pods)
	}
	result := pass(logger, q)
	k.latest.Store(&result)
	k.lags.Store(false)
	k.pending, k.ended, k.cost = catalog.Irrelevant, time.Now(), time.Since(now)
	if result.err != nil { // The next pass would fail too, so it can wait.
		k.ended = k.ended.Add(longestPause)
	}
	logger.V(2).Info("Worked out the answers", "pods", len(pods), "took", k.cost)
}

// pass survives a bug that some pod brings out, because the process may have resets to restore.
func pass(logger klog.Logger, q question) (result outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			result.err = fmt.Errorf("the answers could not be worked out: %v", cause)
			logger.Error(result.err, "This is a bug in unschedwatch", "stack", string(debug.Stack()))
		}
	}()
	return outcome{answers: q.answer()}
}

func logStatus(logger klog.Logger, status mirror.Status) {
	if status.Err != nil {
		logger.Error(nil, "Cannot list and watch all that --fit needs; retrying", "model", status.Phase, "unread", status.Unread, "err", escape.Line(status.Err.Error()))
		return
	}
	logger.Info("Following the cluster", "model", status.Phase)
}
