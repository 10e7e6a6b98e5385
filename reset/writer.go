package reset

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/internal/record"
)

const (
	// fieldManager keeps our writes apart from the scheduler's in managedFields.
	fieldManager = "unschedwatch"
	// requestTimeout frees a worker from a server that never answers.
	requestTimeout = 30 * time.Second
	// stopGrace is how long work may go on after its context has ended.
	stopGrace = 10 * time.Second
	// maxTries bounds the failed requests for one pod in a pass, or at a stop.
	maxTries = 5
	// firstBackoff is the wait after a first failure. It then doubles.
	firstBackoff = 100 * time.Millisecond
)

// target is one pod, and what the requests so far have shown about it.
type target struct {
	pod *v1.Pod
	// direct is set if pod came in a reply, and not from a cache.
	direct bool
	// outdated is set if pod must be read again before it is judged.
	outdated bool
	// deleted is set if the pod no longer exists. A namesake is another pod.
	deleted bool
	// unsure holds the writes that got no clear answer and may yet have landed.
	unsure []write
}

// writer makes the requests of both the pass and the loop.
type writer struct {
	*config
	client  kubernetes.Interface
	limiter flowcontrol.RateLimiter
}

func newWriter(client kubernetes.Interface, options Options) (*writer, error) {
	c, err := newConfig(client, options)
	if err != nil {
		return nil, err
	}
	w := &writer{config: c, client: client, limiter: flowcontrol.NewFakeAlwaysRateLimiter()}
	if c.WriteQPS > 0 && !c.DryRun {
		w.limiter = flowcontrol.NewTokenBucketRateLimiter(c.WriteQPS, max(1, int(min(c.WriteQPS/10, 1000))))
	}
	return w, nil
}

// mustRead reports whether t has to be read before a can be done to it.
func (w *writer) mustRead(t *target, a action) bool {
	switch {
	case t.outdated:
		return true
	case w.DryRun || t.direct || a == leave:
		return false
	case t.pod.ResourceVersion == "": // The write would have no guard.
		return true
	case a == resetVerdict && w.rules.nodes != nil: // The cache may have dropped managedFields.
		_, known := record.VerdictWrittenAt(t.pod)
		return !known
	default:
		return false
	}
}

// step reads t if it must, and otherwise does a. It returns the action that is
// now known to have been done, if any.
func (w *writer) step(ctx context.Context, t *target, a action) (action, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch {
	case w.mustRead(t, a):
		return w.read(ctx, t)
	case w.DryRun || a == leave:
		return a, nil
	default:
		return w.write(ctx, t, newWrite(a, t.pod, w.Clock.Now()))
	}
}

func (w *writer) read(ctx context.Context, t *target) (action, error) {
	pod, err := w.client.CoreV1().Pods(t.pod.Namespace).Get(ctx, t.pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || (err == nil && pod.UID != t.pod.UID) {
		*t = target{pod: t.pod, deleted: true}
		return leave, nil
	}
	if err != nil {
		return leave, fmt.Errorf("get pod: %w", err)
	}
	unsure := t.unsure
	*t = target{pod: pod, direct: true}
	for _, sent := range unsure {
		if sent.landedOn(pod) {
			return sent.action, nil
		}
	}
	if len(unsure) > 0 {
		t.unsure = unsure[max(0, len(unsure)-maxTries):] // One may still be on its way.
	}
	return leave, nil
}

func (w *writer) write(ctx context.Context, t *target, planned write) (action, error) {
	body, err := planned.encode(t.pod.ResourceVersion)
	if err != nil {
		return leave, err
	}
	pod, err := w.client.CoreV1().Pods(t.pod.Namespace).Patch(ctx, t.pod.Name, types.StrategicMergePatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager}, "status")
	switch {
	case err == nil:
		klog.FromContext(ctx).V(4).Info("Patched pod status", "pod", klog.KObj(pod), "outcome", planned.action.outcome())
		*t = target{pod: pod, direct: true}
		return planned.action, nil
	case apierrors.IsNotFound(err):
		*t = target{pod: t.pod, deleted: true}
		return leave, nil
	case apierrors.IsConflict(err):
		t.outdated = true
	case !isRefusal(err):
		t.outdated, t.unsure = true, append(t.unsure, planned)
	}
	return leave, fmt.Errorf("patch pods/status: %w", err)
}

// isRefusal reports whether the server answered that it did not apply a request.
func isRefusal(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}

// isTransient reports whether trying again soon could cure err.
func isTransient(err error) bool {
	return !isRefusal(err) || apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err)
}

// outlive returns a context that ends stopGrace after ctx does. A request that
// is cut off leaves its outcome unknown, so requests in flight get this one.
func (w *writer) outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-longer.Done():
			return
		case <-ctx.Done():
		}
		grace := w.Clock.NewTimer(stopGrace)
		defer grace.Stop()
		select {
		case <-longer.Done():
		case <-grace.C():
			cancel()
		}
	}()
	return longer, func() { cancel(); <-done }
}
