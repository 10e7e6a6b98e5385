package reset_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

var (
	errForbidden   = apierrors.NewForbidden(v1.Resource("pods"), "", fmt.Errorf("no"))
	errUnavailable = apierrors.NewServiceUnavailable("down")
)

func ago(d time.Duration) time.Time { return time.Now().Add(-d) }

func stale(name string, options ...pt.Option) *v1.Pod {
	return pt.With(pt.Pod(name, pt.Verdict(ago(time.Hour))), options...)
}

// harness runs a loop on a fake clientset, within a synctest bubble. These tests
// are about order and timing; the guard is tested on a real API server.
type harness struct {
	*reset.Loop
	t      *testing.T
	client *fake.Clientset
	// server, if set, stands between the loop and client.
	server *faultyServer
	pods   *lister.Lister
	start  time.Time

	mu    sync.Mutex
	heard []string
	// blocked, if set, holds up the hooks until it is closed.
	blocked chan struct{}
}

func bubble(t *testing.T, test func(h *harness)) {
	synctest.Test(t, func(t *testing.T) { test(&harness{t: t, client: fake.NewClientset(), start: time.Now()}) })
}

func (h *harness) add(objects ...runtime.Object) {
	for _, object := range objects {
		require.NoError(h.t, h.client.Tracker().Add(object))
	}
	synctest.Wait()
}

func (h *harness) get(name string) *v1.Pod {
	pod, err := h.client.CoreV1().Pods("default").Get(h.t.Context(), name, metav1.GetOptions{})
	require.NoError(h.t, err)
	return pod
}

func (h *harness) change(name string, options ...pt.Option) {
	h.store(name, options...)
	synctest.Wait()
}

// store is change without the wait, for use within a request.
func (h *harness) store(name string, options ...pt.Option) {
	_, err := cmp.Or(h.server, &faultyServer{Clientset: h.client}).update(name, func(pod *v1.Pod) (*v1.Pod, error) { return pt.With(pod, options...), nil })
	require.NoError(h.t, err)
}

func (h *harness) withFaults(fault func(request) (*v1.Pod, error)) {
	h.server = &faultyServer{Clientset: h.client, fault: fault}
}

// failWrites fails each patch for which fail returns an error.
func (h *harness) failWrites(fail func(name string) error) {
	h.client.Lock()
	defer h.client.Unlock()
	h.client.PrependReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		err := fail(action.(clienttesting.PatchAction).GetName())
		return err != nil, nil, err
	})
}

func (h *harness) patches() (n int) {
	for _, action := range h.client.Actions() {
		if action.GetVerb() == "patch" {
			n++
		}
	}
	return n
}

func (h *harness) hear(name string, what string) {
	if h.blocked != nil {
		<-h.blocked
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.heard = append(h.heard, fmt.Sprintf("%v %s %s", time.Since(h.start).Truncate(time.Second), name, what))
}

// after lets time pass, and returns what the hooks have heard since it last did.
func (h *harness) after(d time.Duration) []string {
	time.Sleep(d)
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	heard := h.heard
	h.heard = nil
	return heard
}

func (h *harness) newLoop(from lister.Options, options reset.Options) {
	options.OnResult = func(r reset.Result) {
		if r.Outcome != reset.Restored { // Heard as an ending.
			h.hear(r.Pod.Name, string(r.Outcome))
		}
	}
	options.OnEnd = func(end reset.Ending) { h.hear(end.Pod.Name, string(end.Outcome)) }
	pods, err := lister.New(h.client, from)
	require.NoError(h.t, err)
	go func() { _ = pods.Run(h.t.Context()) }()
	var client kubernetes.Interface = h.client
	if h.server != nil {
		client = h.server
	}
	h.pods = pods
	h.Loop, err = reset.NewLoop(client, pods, options)
	require.NoError(h.t, err)
}

func (h *harness) run(options reset.Options) (stop func() error) {
	h.newLoop(lister.Options{}, options)
	return h.runLoop()
}

func (h *harness) runLoop() (stop func() error) {
	ctx, cancel := context.WithCancel(h.t.Context())
	done := make(chan error, 1)
	go func() { done <- h.Run(ctx) }()
	synctest.Wait()
	stop = sync.OnceValue(func() error { cancel(); return <-done })
	h.t.Cleanup(func() { _ = stop() })
	return stop
}

func (h *harness) demand() []string {
	pods, err := h.Demand()
	require.NoError(h.t, err)
	return pt.Names(pods)
}

func outcomes(results []reset.Result) (list []string) {
	for _, r := range results {
		list = append(list, r.Pod.Name+" "+string(r.Outcome))
	}
	return list
}
