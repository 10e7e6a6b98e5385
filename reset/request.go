package reset

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
)

const (
	// fieldManager keeps our writes apart from the scheduler's in managedFields.
	fieldManager = "unschedwatch"
	// requestTimeout frees a worker from a server that never answers.
	requestTimeout = 30 * time.Second
	// replyPatience is how much longer a request may take once the watch has shown
	// a later version of its pod, or, unless it is for a reset, once a stop begins.
	replyPatience = stopGrace / 2
)

// reply is what came of one request.
type reply struct {
	write write // For a read, its action is readPod.
	pod   *v1.Pod
	err   error
	// mayHaveLanded is set for a write unless it is known not to have been applied.
	mayHaveLanded bool
	// resends counts the times that client-go sent the write again.
	resends int
}

// mustRead reports whether en's pod has to be read before a can be done to it.
func (e *engine) mustRead(en *entry, a action) bool {
	switch {
	case en.source != fromCache:
		return en.source == outdated
	case en.pod.ResourceVersion == "": // The write would have no guard.
		return true
	case a == resetVerdict && e.Nodes != nil: // The cache may have dropped managedFields.
		_, known := record.VerdictWrittenAt(en.pod)
		return !known
	default:
		return false
	}
}

// request makes the write or the read that w stands for. It runs without the lock.
func (e *engine) request(ctx context.Context, pod *v1.Pod, w write) reply {
	if w.action == readPod {
		current, err := e.client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return reply{write: w, err: fmt.Errorf("get pod: %w", err)}
		}
		return reply{write: w, pod: current}
	}
	if w.action == setNomination && serverIgnoresNudges(ctx, e.client) {
		return reply{write: w, err: errNudgeUnsupported}
	}
	r := e.patch(ctx, pod, w)
	if w.action == restoreVerdict && apierrors.HasStatusCause(r.err, metav1.CauseTypeTooLong) {
		// A restore makes the record longer. The verdict goes back even if the
		// pod's annotations have no room for that.
		w.omitRecord = true
		r = e.patch(ctx, pod, w)
	}
	return r
}

func (e *engine) patch(ctx context.Context, pod *v1.Pod, w write) reply {
	body, err := w.encode()
	if err != nil {
		return reply{write: w, err: err}
	}
	var sends atomic.Int64
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sends.Add(1) }})
	patched, err := e.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager}, "status")
	resends := max(0, int(sends.Load())-1)
	if err == nil {
		klog.FromContext(ctx).V(4).Info("Patched pod status", "pod", klog.KObj(pod), "patch", string(body))
		return reply{write: w, pod: patched, mayHaveLanded: true, resends: resends}
	}
	// After a reply with Retry-After, client-go sends the patch again, so an error
	// is about the last send only. With a custom transport the sends cannot be
	// counted, and then any conflict may be with our own first send.
	resent := resends > 0 || sends.Load() == 0 && apierrors.IsConflict(err)
	neverSent := sends.Load() == 0 && utilnet.IsConnectionRefused(err)
	return reply{write: w, err: fmt.Errorf("patch pods/status: %w", err), mayHaveLanded: resent || !neverSent && !isRefusal(err), resends: resends}
}

// isDeletion reports whether err is a 404 from the API server, and not from a proxy.
func isDeletion(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// isRefusal reports whether the server answered that it did not apply a request.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	code := status.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}
