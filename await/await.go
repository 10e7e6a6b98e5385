// Package await waits for pods to reach a stage, and says what holds them up.
package await

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/internal/feed"
	"github.com/unschedwatch/unschedwatch/internal/podset"
)

// Status is where one pod stands.
type Status struct {
	Namespace, Name string
	// Pod is the last version seen, or nil if the pod does not exist yet. It
	// must not be modified.
	Pod *v1.Pod
	// Stage is the furthest stage that the pod is at. It is empty before [Judged].
	Stage Stage
	// Reached is whether the pod is where the wait wants it.
	Reached bool
	// Reason says what holds the pod up, if it has not Reached. It can quote
	// text from the cluster, and its wording may change.
	Reason string
}

// Pods waits until the pods that options select have reached a stage. It returns
// their last known statuses, by namespace and name, whether or not it fails. With
// [Options.Any], success returns only the first pod to get there.
//
// It uses one watch, which it reopens after any error until the time is up. A
// first list that is answered with 401 or 403 fails at once.
func Pods(ctx context.Context, client kubernetes.Interface, options Options) ([]Status, error) {
	if client == nil {
		return nil, fmt.Errorf("%w: a client is required", ErrInvalidOptions)
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	t := newTracker(options.complete())
	if options.Timeout == CheckOnce {
		return t.checkOnce(ctx, t.source(client))
	}

	pods, err := feed.New(t.source(client))
	if err != nil {
		return nil, fmt.Errorf("set up the pod watch: %w", err)
	}
	registration, err := pods.AddEventHandler(feed.Handler[*v1.Pod]{Set: t.set, Delete: t.delete})
	if err != nil {
		return nil, fmt.Errorf("set up the pod watch: %w", err)
	}
	var background sync.WaitGroup
	defer background.Wait()
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	deadline := t.Clock.NewTimer(t.Timeout)
	defer deadline.Stop()
	background.Go(func() { pods.Serve(waiting) })
	background.Go(func() {
		select {
		case <-deadline.C():
			stop(fmt.Errorf("%w after %v", ErrTimeout, t.Timeout))
		case <-waiting.Done():
		}
	})

	if err := pods.WaitForSync(waiting, registration); err != nil {
		// Nothing is known about the pods, so this must not pass for a time-out.
		if errors.Is(err, ErrTimeout) {
			return nil, errors.Join(fmt.Errorf("the pods could not be read within %v", t.Timeout), pods.Err())
		}
		return nil, errors.Join(ctx.Err(), err)
	}
	statuses, cause := t.watch(waiting)
	switch {
	case cause == nil:
		return statuses, nil
	case ctx.Err() != nil:
		cause = ctx.Err()
	case errors.Is(cause, ErrTimeout) && pods.Err() != nil:
		cause = fmt.Errorf("%w (and what follows may be out of date: %w)", cause, pods.Err())
	}
	return statuses, t.explained(cause, statuses)
}

// source narrows on the server as far as one watch can. Several names need a
// watch on their whole namespace, so other pods are cut down to their identity.
func (t *tracker) source(client kubernetes.Interface) feed.Source[*v1.Pod] {
	fieldSelector := ""
	if len(t.Names) == 1 {
		fieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, t.Names[0]).String()
	}
	return feed.Pods(client, t.Namespace, podset.Selection{Labels: t.Selector}.LabelSelector(), fieldSelector, func(pod *v1.Pod) *v1.Pod {
		if t.Selector != nil || t.wants(pod) {
			return pod
		}
		return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion}}
	})
}

func (t *tracker) checkOnce(ctx context.Context, source feed.Source[*v1.Pod]) ([]Status, error) {
	pods, err := source.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		t.set(pod)
	}
	j := t.judge(t.Clock.Now())
	t.OnChange(slices.Clone(j.statuses))
	switch {
	case j.done:
		return j.statuses, nil
	case j.err != nil:
		return j.statuses, t.explained(j.err, j.statuses)
	default:
		return j.statuses, t.explained(fmt.Errorf("%w at once", ErrTimeout), j.statuses)
	}
}

// watch judges the wait at every change and due time, until that or ctx ends it.
func (t *tracker) watch(ctx context.Context) ([]Status, error) {
	var shown []Status
	for first := true; ; first = false {
		now := t.Clock.Now()
		j := t.judge(now)
		if first || !slices.EqualFunc(shown, j.statuses, looksSame) {
			shown = j.statuses
			t.OnChange(slices.Clone(shown))
		}
		if j.done || j.err != nil {
			return j.statuses, j.err
		}
		if ctx.Err() != nil {
			return j.statuses, context.Cause(ctx)
		}
		sleep := t.Timeout
		if !j.recheck.IsZero() {
			sleep = j.recheck.Sub(t.Clock.Now())
		}
		due := t.Clock.NewTimer(sleep)
		select {
		case <-t.changed:
		case <-due.C():
		case <-ctx.Done():
		}
		due.Stop()
	}
}

func looksSame(a, b Status) bool {
	a.Pod, b.Pod = nil, nil
	return a == b
}
