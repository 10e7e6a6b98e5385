package monitor

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

const releaseTimeout = 3 * time.Second

// Lease names the Lease that replicas compete for.
type Lease struct {
	Namespace, Name string
	Duration        time.Duration
}

// hold runs lead in each term as leader, until ctx ends. The Lease is renewed
// until lead has returned, and is then released.
func (l Lease) hold(ctx context.Context, client kubernetes.Interface, lead func(ctx, term context.Context) error) error {
	host, _ := os.Hostname()
	identity := host + "_" + string(uuid.NewUUID())
	for ctx.Err() == nil {
		lock := &watchfulLock{Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name},
			Client:     client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		}}
		if err := l.stand(ctx, lock, lead); err != nil {
			return err
		}
	}
	return nil
}

// stand waits for the Lease, and leads for one term.
func (l Lease) stand(ctx context.Context, lock *watchfulLock, lead func(ctx, term context.Context) error) error {
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	lock.taken = resign
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, Name: l.Name,
		// The proportions of Kubernetes' own 15s, 10s and 2s.
		LeaseDuration: l.Duration, RenewDeadline: l.Duration * 2 / 3, RetryPeriod: l.Duration * 2 / 15,
		// ReleaseOnCancel is not used: after a failed renewal it would first try
		// to release, and only then end the term.
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("set up leader election: %w", err)
	}
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		elector.Run(electing)
	}()

	select {
	case term := <-elected:
		if err = lead(ctx, term); term.Err() != nil {
			klog.FromContext(ctx).Info("Lost the Lease and stopped writing", "lease", lock.Describe())
		}
	case <-ctx.Done():
	}
	resign()
	<-finished
	if ctx.Err() != nil && lock.held.Load() {
		lock.release(ctx)
	}
	return err
}

// watchfulLock ends a term as soon as the Lease shows another holder. The
// elector alone would go on until its renew deadline.
type watchfulLock struct {
	resourcelock.Interface
	held  atomic.Bool
	taken func()
}

func (l *watchfulLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() && l.held.Swap(false) {
		l.taken()
	}
	return record, raw, err
}

func (l *watchfulLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(l.Interface.Create(ctx, record))
}

func (l *watchfulLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.wrote(l.Interface.Update(ctx, record))
}

func (l *watchfulLock) wrote(err error) error {
	if err == nil {
		l.held.Store(true)
	}
	return err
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
