package monitor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// catchUp is how long after a lost term the cache may still lack that term's
// resets, so that a later term has not been able to take them over.
const catchUp = 5 * time.Minute

// Lease names the Lease that replicas compete for.
type Lease struct {
	Namespace, Name string
	Duration        time.Duration
}

// leader is the work that a Lease guards.
type leader interface {
	// lead works until ctx ends, and then cleans up. If term ends before ctx, it
	// returns at once.
	lead(ctx, term context.Context) error
	// cleanUp does what a lost term left undone, when no successor will.
	cleanUp(ctx context.Context) error
}

// hold has work lead in each term, until ctx ends or the Lease is refused to us.
// The Lease is renewed until lead has returned, and is then released.
func (l Lease) hold(ctx context.Context, client kubernetes.Interface, work leader) error {
	host, _ := os.Hostname()
	lock := newWatchfulLock(&resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	})
	var err error
	var halted bool
	var haltedAt time.Time
	for ctx.Err() == nil && err == nil {
		err = l.stand(ctx, lock, func(term context.Context) error {
			err := work.lead(ctx, term)
			if halted = term.Err() != nil && err == nil; halted {
				haltedAt = time.Now()
				klog.FromContext(ctx).Info("Lost the Lease and stopped writing", "lease", lock.Describe())
			}
			return err
		})
	}
	if lock.held {
		if halted || err == nil && time.Since(haltedAt) < catchUp {
			err = errors.Join(err, work.cleanUp(ctx))
		}
		lock.release(ctx)
	}
	return err
}

// stand waits for the Lease, and leads for one term.
func (l Lease) stand(ctx context.Context, lock *watchfulLock, lead func(term context.Context) error) error {
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	lock.resign = resign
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
		err = lead(term)
	case <-finished:
	case <-ctx.Done():
	}
	resign()
	<-finished
	return errors.Join(err, lock.refusal)
}
