package await_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/await"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// step is the state of a pod from one minute on. No options means deleted.
type step struct {
	name    string
	options []pt.Option
}

func is(name string, options ...pt.Option) step {
	return step{name, append(options, pt.Label("app", "a"))}
}

func ready(p *v1.Pod) {
	pt.Bound(p)
	p.Status.Phase = v1.PodRunning
	p.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue, LastTransitionTime: metav1.Now()}}
}

func crashing(p *v1.Pod) {
	pt.Bound(p)
	p.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "main", State: v1.ContainerState{Waiting: &v1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
}

// ended fails a pod at a minute.
func ended(reason string, minute time.Duration) pt.Option {
	return func(p *v1.Pod) {
		pt.Bound(p)
		state := &v1.ContainerStateTerminated{ExitCode: 1, Reason: reason, FinishedAt: metav1.NewTime(bubbleStart.Add(minute * time.Minute))}
		p.Status = v1.PodStatus{Phase: v1.PodFailed, ContainerStatuses: []v1.ContainerStatus{{Name: "main", State: v1.ContainerState{Terminated: state}}}}
	}
}

func inInit(p *v1.Pod) {
	p.Status.InitContainerStatuses, p.Status.ContainerStatuses = p.Status.ContainerStatuses, nil
}

// ofJob has a Job create the pod at a minute.
func ofJob(minute time.Duration) pt.Option {
	return func(p *v1.Pod) {
		p.OwnerReferences, p.CreationTimestamp = ownedBy("Job", "job"), metav1.NewTime(bubbleStart.Add(minute*time.Minute))
	}
}

func indexed(p *v1.Pod) { p.Annotations = map[string]string{batchv1.JobCompletionIndexAnnotation: "1"} }

// bubbleStart is where a synctest bubble's clock begins.
var bubbleStart = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func TestPods(t *testing.T) {
	a, both, app := []string{"a"}, []string{"a", "b"}, labels.Set{"app": "a"}.AsSelector()
	succeeded, failed, verdict := pt.Phase(v1.PodSucceeded), pt.Phase(v1.PodFailed), pt.Verdict(bubbleStart)
	for name, c := range map[string]struct {
		options await.Options
		steps   []step // One a minute, from minute 1.
		minutes int
		err     error
		says    string
	}{
		"appears later":             {await.Options{Names: a}, []step{is("other", ready), is("a"), is("a", ready)}, 3, nil, ""},
		"succeeded is ready":        {await.Options{Names: a, MinReady: time.Hour}, []step{is("a", pt.Bound, succeeded)}, 1, nil, ""},
		"failed has started":        {await.Options{Names: a, For: await.Started}, []step{is("a", ended("Error", 0))}, 1, nil, ""},
		"rejected has not":          {await.Options{Names: a, For: await.Started}, []step{is("a", pt.Bound, failed)}, 1, await.ErrImpossible, "a: failed"},
		"nor has given up":          {await.Options{Names: a, For: await.Started}, []step{is("a", ended("ContainerStatusUnknown", 0))}, 1, await.ErrImpossible, "a: failed"},
		"nor has a failed init":     {await.Options{Names: a, For: await.Started}, []step{is("a", ended("Error", 0), inInit)}, 1, await.ErrImpossible, "exited with 1"},
		"failed, then replaced":     {await.Options{Selector: app}, []step{is("a", ofJob(0), ended("Error", 1)), is("b", ofJob(2), ready)}, 2, nil, ""},
		"a sibling is no successor": {await.Options{Selector: app}, []step{is("b", ofJob(1)), is("a", ofJob(0), ended("Error", 2)), is("b", ofJob(1), ready)}, 10, await.ErrTimeout, "a: failed"},
		"nor is another index":      {await.Options{Selector: app}, []step{is("a", ofJob(0), ended("Error", 1)), is("b", ofJob(2), indexed, ready)}, 10, await.ErrTimeout, "a: failed"},
		"all at once":               {await.Options{Names: both}, []step{is("a", ready), is("a", crashing), is("b", ready)}, 10, await.ErrTimeout, "a: container main: CrashLoopBackOff"},
		"readiness must last":       {await.Options{Names: a, MinReady: 3 * time.Minute}, []step{is("a", ready), is("a", crashing), is("a", ready)}, 6, nil, ""},
		"a flap between events":     {await.Options{Names: a, MinReady: 3 * time.Minute}, []step{is("a", ready), is("a", ready)}, 5, nil, ""},
		"failed":                    {await.Options{Names: both}, []step{is("a", pt.Bound, failed)}, 1, await.ErrImpossible, "a: failed"},
		"deleted":                   {await.Options{Names: both}, []step{is("a", ready), {name: "a"}}, 2, await.ErrImpossible, "a: deleted"},
		"deleted once done":         {await.Options{Names: both, For: await.Succeeded}, []step{is("a", succeeded), {name: "a"}, is("b", succeeded)}, 3, nil, ""},
		"any outlasts a failure":    {await.Options{Names: both, Any: true}, []step{is("a", failed), is("b", ready)}, 2, nil, ""},
		"any, but all fail":         {await.Options{Names: both, Any: true}, []step{is("a", failed), is("b", failed)}, 2, await.ErrImpossible, ""},
		"no match is no success":    {await.Options{Selector: app}, nil, 10, await.ErrTimeout, "0 of 1 pod(s) exist"},
		"selector, replaced":        {await.Options{Selector: app, Count: 2}, []step{is("a", failed), is("b", ready), {name: "a"}, is("c", ready)}, 4, nil, ""},
		"selector, terminating":     {await.Options{Selector: app}, []step{is("a", crashing), is("b", ready), is("a", pt.Terminating)}, 3, nil, ""},
		"a reset keeps the clock": {
			await.Options{Names: a, FailUnschedulableAfter: 5 * time.Minute},
			[]step{is("a", verdict), is("a", pt.Outstanding(bubbleStart, bubbleStart.Add(2*time.Minute)))}, 5, await.ErrUnschedulable, "InsufficientResource(cpu)",
		},
		"gated time is left out": {await.Options{Names: a, FailUnschedulableAfter: 5 * time.Minute}, []step{is("a", pt.Gated), is("a", verdict)}, 7, await.ErrUnschedulable, ""},
		"cancelled":              {await.Options{Names: a, Timeout: 2 * time.Hour}, []step{is("a", verdict)}, 60, context.DeadlineExceeded, "InsufficientResource(cpu)"},
		"check once":             {await.Options{Names: a, Timeout: await.CheckOnce}, nil, 0, await.ErrTimeout, "does not exist yet"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, pods := fake.NewClientset(), v1.SchemeGroupVersion.WithResource("pods")
				for i, s := range c.steps {
					time.AfterFunc(time.Duration(i+1)*time.Minute, func() {
						if pod := pt.Pod(s.name, s.options...); s.options == nil {
							assert.NoError(t, client.Tracker().Delete(pods, pod.Namespace, pod.Name))
						} else if client.Tracker().Update(pods, pod, pod.Namespace) != nil {
							assert.NoError(t, client.Tracker().Add(pod))
						}
					})
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				c.options.Namespace = "default"
				statuses, err := await.Pods(ctx, client, c.options)

				assert.Equal(t, time.Duration(c.minutes)*time.Minute, time.Since(bubbleStart))
				require.ErrorIs(t, err, c.err)
				assert.Equal(t, errors.Is(c.err, await.ErrTimeout), errors.Is(err, await.ErrTimeout))
				if err != nil {
					assert.ErrorContains(t, err, c.says)
					return
				}
				for _, s := range statuses {
					assert.True(t, s.Reached, s.Name)
				}
			})
		})
	}
}

func TestUnreadablePodsAreNotATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, down := fake.NewClientset(), errors.New("down")
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, down })
		_, err := await.Pods(t.Context(), client, await.Options{Namespace: "default", Names: []string{"a"}})
		assert.ErrorIs(t, err, down)
		assert.NotErrorIs(t, err, await.ErrTimeout)
	})
}

func TestOnlyALastingDenialEndsTheWait(t *testing.T) {
	for lasts, isFatal := range map[time.Duration]bool{time.Second: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewClientset(pt.Pod("a", ready))
			client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
				return time.Since(bubbleStart) < lasts, nil, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("no role yet"))
			})
			_, err := await.Pods(t.Context(), client, await.Options{Namespace: "default", Names: []string{"a"}})
			assert.Equal(t, isFatal, err != nil)
			assert.Equal(t, isFatal, apierrors.IsForbidden(err))
			assert.Less(t, time.Since(bubbleStart), 6*time.Second)
		})
	}
}

func TestNoGivingUpOnWhatWasSeenBeforeAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(pt.Pod("a", pt.Verdict(bubbleStart)))
		isDown := func() bool { return time.Since(bubbleStart) > time.Minute && time.Since(bubbleStart) < 5*time.Minute }
		first := watch.NewRaceFreeFake()
		client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) {
			if isDown() {
				return true, nil, errors.New("down")
			}
			return !first.IsStopped(), first, nil
		})
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return isDown(), nil, errors.New("down") })
		time.AfterFunc(70*time.Second, func() {
			first.Stop()
			store(t, client, pt.Pod("a", ready))
		})
		_, err := await.Pods(t.Context(), client, await.Options{Namespace: "default", Names: []string{"a"}, FailUnschedulableAfter: 2 * time.Minute})
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(bubbleStart), 5*time.Minute)
	})
}

func TestInvalidOptions(t *testing.T) {
	all, a := labels.Everything(), []string{"a"}
	for i, options := range []await.Options{
		{}, {Names: a}, {Namespace: "n", Names: a, Selector: all}, {Namespace: "n", Names: []string{"A/b"}}, {Namespace: "n", Names: a, Count: 2},
		{Selector: all, For: "done"}, {Selector: all, For: await.Started, MinReady: 1}, {Selector: all, Timeout: -1},
	} {
		_, err := await.Pods(t.Context(), fake.NewClientset(), options)
		assert.ErrorIs(t, err, await.ErrInvalidOptions, "case %d", i)
	}
}

func TestTimeOutIsJudgedOnAFreshRead(t *testing.T) {
	newer := func(p *v1.Pod) { p.ResourceVersion += "0" }
	for name, c := range map[string]struct {
		becomes pt.Option
		listErr error
		says    string
	}{
		"it has got there":    {becomes: ready},
		"it is held up anew":  {becomes: crashing, says: "CrashLoopBackOff"},
		"it cannot be listed": {becomes: ready, listErr: apierrors.NewServiceUnavailable("down"), says: "may be out of date"},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewClientset(pt.Pod("a"))
			client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) { return true, watch.NewFake(), nil })
			var hasChanged atomic.Bool
			client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
				return hasChanged.Load(), &v1.PodList{Items: []v1.Pod{*pt.Pod("a", c.becomes, newer)}}, c.listErr
			})
			time.AfterFunc(time.Second, func() { hasChanged.Store(true) })
			_, err := await.Pods(t.Context(), client, await.Options{Namespace: "default", Names: []string{"a"}, Timeout: time.Minute})
			if c.says == "" {
				assert.NoError(t, err, name)
				return
			}
			assert.ErrorIs(t, err, await.ErrTimeout, name)
			assert.ErrorContains(t, err, c.says, name)
		})
	}
}
