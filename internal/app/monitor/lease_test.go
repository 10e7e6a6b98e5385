package monitor

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/conditions"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/reset"
)

var errDenied = apierrors.NewForbidden(coordinationv1.Resource("leases"), "lease", errors.New("no"))

// replica is a monitor that resets one stale pod under a Lease, on a fake clientset.
type replica struct {
	t      *testing.T
	client *fake.Clientset
	// failure, while set, is the answer to the Lease requests of failVerb.
	failure atomic.Pointer[error]
	stop    context.CancelFunc
	exited  chan error
}

func newReplica(t *testing.T, failVerb string) *replica {
	r := &replica{t: t, client: fake.NewClientset(pt.Pod("pod", pt.Verdict(time.Now().Add(-time.Hour)))), exited: make(chan error, 1)}
	r.client.PrependReactor(failVerb, "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
		if err := r.failure.Load(); err != nil {
			return true, nil, *err
		}
		return false, nil, nil
	})
	return r
}

func (r *replica) fail(err error) { r.failure.Store(&err) }

func (r *replica) start() {
	ctx, stop := context.WithCancel(klog.NewContext(r.t.Context(), klog.Logger{}))
	r.stop = stop
	go func() {
		r.exited <- Run(ctx, r.client, Options{
			Reset: reset.Options{Policy: reset.OlderThan(time.Minute), RestoreAfter: time.Hour, Clock: clock.RealClock{}},
			Write: true,
			Lease: &Lease{Namespace: "default", Name: "lease", Duration: 15 * time.Second},
			Probe: func(context.Context) error { return nil },
		})
	}()
	r.after(time.Second)
}

// after lets time pass, and returns the pod's state.
func (r *replica) after(d time.Duration) conditions.State {
	time.Sleep(d)
	synctest.Wait()
	pod, err := r.client.CoreV1().Pods("default").Get(r.t.Context(), "pod", metav1.GetOptions{})
	require.NoError(r.t, err)
	return conditions.StateOf(pod)
}

func (r *replica) lease() *coordinationv1.Lease {
	lease, err := r.client.Tracker().Get(coordinationv1.SchemeGroupVersion.WithResource("leases"), "default", "lease")
	require.NoError(r.t, err)
	return lease.(*coordinationv1.Lease)
}

func TestLeaderRestoresAndThenReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, "*")
		r.start()
		assert.Equal(t, conditions.Reset, r.after(time.Minute))
		assert.NotEmpty(t, *r.lease().Spec.HolderIdentity)
		r.stop()
		require.NoError(t, <-r.exited)
		assert.Equal(t, conditions.Unschedulable, r.after(0))
		assert.Empty(t, *r.lease().Spec.HolderIdentity)
	})
}

func TestMissingRightToTheLeaseEndsTheMonitorBeforeItWrites(t *testing.T) {
	for _, verb := range []string{"get", "create", "update"} {
		synctest.Test(t, func(t *testing.T) {
			r := newReplica(t, verb)
			r.fail(errDenied)
			r.start()
			require.Len(t, r.exited, 1, verb)
			err := <-r.exited
			assert.ErrorIs(t, err, errDenied)
			assert.ErrorContains(t, err, verb+" the Lease default/lease")
			for _, action := range r.client.Actions() {
				assert.NotEqual(t, "patch", action.GetVerb())
			}
		})
	}
}

func TestMissingNamespaceOfTheLeaseEndsTheMonitor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, "create")
		r.fail(apierrors.NewNotFound(coordinationv1.Resource("namespaces"), "default"))
		r.start()
		require.Len(t, r.exited, 1)
		assert.ErrorContains(t, <-r.exited, `"default" not found`)
	})
}

func TestBriefRefusalIsWaitedOutAndALastingOneRestoresAndExits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, "*")
		r.start()
		r.fail(errDenied)
		r.after(30 * time.Second)
		r.fail(apierrors.NewServiceUnavailable("down"))
		r.after(2 * time.Minute)
		r.fail(errDenied)
		r.after(30 * time.Second)
		r.failure.Store(nil)
		assert.Equal(t, conditions.Reset, r.after(5*time.Minute))
		require.Empty(t, r.exited)

		r.fail(errDenied)
		assert.Equal(t, conditions.Unschedulable, r.after(2*time.Minute))
		require.Len(t, r.exited, 1)
		assert.ErrorIs(t, <-r.exited, errDenied)
	})
}

func TestStopAfterALostTermRestoresUnlessAnotherLeads(t *testing.T) {
	for want, lose := range map[conditions.State]func(*replica){
		conditions.Unschedulable: func(r *replica) { r.fail(apierrors.NewServiceUnavailable("down")) },
		conditions.Reset: func(r *replica) {
			lease := r.lease()
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("another"), new(int32(3600))
			require.NoError(t, r.client.Tracker().Update(coordinationv1.SchemeGroupVersion.WithResource("leases"), lease, "default"))
			r.fail(apierrors.NewConflict(coordinationv1.Resource("leases"), "lease", nil))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newReplica(t, "update")
			r.start()
			lose(r)
			assert.Equal(t, conditions.Reset, r.after(time.Minute))
			r.stop()
			require.NoError(t, <-r.exited)
			assert.Equal(t, want, r.after(0))
		})
	}
}

func TestStopDuringAnOutageRestoresIfTheServerIsBackInTime(t *testing.T) {
	for _, outageBeforeStop := range []time.Duration{time.Second, 9 * time.Second, 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r := newReplica(t, "*")
			var down atomic.Bool
			r.client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
				return down.Load(), nil, apierrors.NewServiceUnavailable("down")
			})
			r.start()
			down.Store(true)
			time.Sleep(outageBeforeStop)
			r.stop()
			time.Sleep(6 * time.Second)
			down.Store(false)
			require.NoError(t, <-r.exited, outageBeforeStop)
			assert.Equal(t, conditions.Unschedulable, r.after(0), outageBeforeStop)
		})
	}
}
