package monitor

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

const (
	releaseTimeout = 3 * time.Second
	// refusalTolerance is how long a request that once worked may be refused. An
	// API server that has just started answers 403 until it has loaded its roles.
	refusalTolerance = time.Minute
)

// watchfulLock ends an election early in two cases where client-go's elector
// would go on: the Lease shows another holder, or we have no right to it.
//
// One elector uses it at a time, and its fields are read only between elections.
type watchfulLock struct {
	resourcelock.Interface
	resign func()
	// held is set from our write until another holder is seen.
	held bool
	// refusal is why standing again is of no use.
	refusal error
	// refusedSince has a key for each verb that has ever worked. The value is when
	// its current run of refusals began, or zero if there is none.
	refusedSince map[string]time.Time
}

func newWatchfulLock(lock resourcelock.Interface) *watchfulLock {
	return &watchfulLock{Interface: lock, refusedSince: map[string]time.Time{}}
}

func (l *watchfulLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	l.check("get", err)
	if err == nil && l.held && record.HolderIdentity != l.Identity() {
		l.held = false
		l.refusedSince["update"] = time.Time{} // A standby makes none for a long time.
		l.resign()
	}
	return record, raw, err
}

// Create also renews at once, so that a replica that could not renew never leads.
func (l *watchfulLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.Interface.Create(ctx, record)
	l.check("create", err)
	if err != nil {
		return err
	}
	return l.Update(ctx, record)
}

func (l *watchfulLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.Interface.Update(ctx, record)
	l.check("update", err)
	l.held = l.held || err == nil
	return err
}

// check resigns for good if verb is refused and has never worked, or has been
// refused for too long. For create, NotFound means that the namespace is missing.
func (l *watchfulLock) check(verb string, err error) {
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || verb == "create" && apierrors.IsNotFound(err)
	since, hasWorked := l.refusedSince[verb]
	switch {
	case !refused && (hasWorked || err == nil || apierrors.IsNotFound(err)):
		l.refusedSince[verb] = time.Time{}
	case !refused:
	case hasWorked && since.IsZero():
		l.refusedSince[verb] = time.Now()
	case !hasWorked || time.Since(since) >= refusalTolerance:
		l.refusal = fmt.Errorf("%s the Lease %s (--leader-elect needs get, create and update on leases): %w", verb, l.Describe(), err)
		l.resign()
	}
}

// release lets the next leader start without waiting for the Lease to expire.
func (l *watchfulLock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	record, _, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity == l.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		err = l.Interface.Update(ctx, *record)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not release the Lease, which will expire", "lease", l.Describe())
	}
}
