package lister_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"github.com/unschedwatch/unschedwatch/conditions"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// host is an informer with handlers and sync state, and nothing else.
type host struct {
	cache.ResourceEventHandler
	synced bool
}

func (h *host) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	h.ResourceEventHandler = handler
	return nil, nil
}

func (h *host) RemoveEventHandler(cache.ResourceEventHandlerRegistration) error {
	h.ResourceEventHandler = nil
	return nil
}

func (h *host) HasSynced() bool { return h.synced }

func onHost(tb testing.TB, options lister.Options, pods ...*v1.Pod) (*lister.Lister, *host) {
	h := &host{synced: true}
	options.Informer = h
	l, err := lister.New(nil, options)
	require.NoError(tb, err)
	for _, pod := range pods {
		h.OnAdd(pod, true)
	}
	return l, h
}

func TestListOrderAndSelection(t *testing.T) {
	web, old := pt.Label("app", "web"), pt.Verdict(noon.Add(-time.Hour))
	l, h := onHost(t, lister.Options{Selector: labels.Set{"app": "web"}.AsSelector(), SchedulerName: v1.DefaultSchedulerName},
		pt.Pod("b", web, pt.Verdict(noon)), pt.Pod("a", web, pt.Verdict(noon), pt.Nominated), pt.Pod("z", web, pt.Verdict(noon), pt.In("apps")),
		pt.Pod("oldest", web, old), pt.Pod("null", web, pt.Verdict(time.Time{}), pt.Created(noon.Add(time.Hour))),
		pt.Pod("gated", web, pt.Gated), pt.Pod("bound", web, old, pt.Bound), pt.Pod("unlabelled", old),
		pt.Pod("elsewhere", web, old, func(p *v1.Pod) { p.Spec.SchedulerName = "volcano" }))
	pods, err := l.List()
	require.NoError(t, err)
	assert.Equal(t, []string{"oldest", "z", "a", "b", "null"}, pt.Names(pods))
	pods, err = l.ListByState(conditions.Gated, conditions.None)
	require.NoError(t, err)
	assert.Equal(t, []string{"gated"}, pt.Names(pods))

	h.synced = false
	_, err = l.List()
	assert.ErrorIs(t, err, lister.ErrNotSynced)
	assert.ErrorIs(t, l.Err(), lister.ErrNotSynced)
}

func TestChanges(t *testing.T) {
	pod := pt.Pod("pod", pt.Verdict(noon))
	for want, act := range map[string]func(*host){
		"[]": func(h *host) {
			h.OnUpdate(pod, pod)
			h.OnAdd(pt.Pod("running", pt.Bound), false)
			h.OnDelete(pt.Pod("unknown"))
		},
		"[updated]":  func(h *host) { h.OnUpdate(pod, pt.With(pod, pt.Message("new"))) },
		"[Placed]":   func(h *host) { h.OnDelete(pod) },
		"[Gone]":     func(h *host) { h.OnDelete(pt.With(pod, pt.Terminating)) },
		"[Lost]":     func(h *host) { h.OnDelete(cache.DeletedFinalStateUnknown{Obj: pod}) },
		"[Lost new]": func(h *host) { h.OnUpdate(pod, pt.With(pod, func(p *v1.Pod) { p.UID = "namesake" })) },
		"[Placed new Gone]": func(h *host) {
			h.OnUpdate(pod, pt.With(pod, pt.Bound))
			h.OnAdd(pod, false)
			h.OnUpdate(pod, pt.With(pod, pt.Phase(v1.PodFailed)))
		},
	} {
		l, h := onHost(t, lister.Options{}, pod)
		var heard []string
		cancel := l.Subscribe(func(c lister.Change) {
			_, err := l.List()
			require.NoError(t, err)
			switch {
			case c.Departure != "":
				heard = append(heard, string(c.Departure))
			case c.Previous == nil:
				heard = append(heard, "new")
			default:
				heard = append(heard, "updated")
			}
		})
		changed := l.Changed()
		act(h)
		select {
		case <-changed:
			assert.NotEqual(t, "[]", want)
		default:
			assert.Equal(t, "[]", want)
		}
		cancel()
		h.OnAdd(pt.Pod("unheard"), false)
		assert.Equal(t, "new", heard[0])
		assert.Equal(t, want, fmt.Sprint(heard[1:]))
	}
}

func TestOwnWatchOnAFake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(pt.Pod("first", pt.Verdict(noon)), pt.Pod("bound", pt.Verdict(noon), pt.Bound))
		l, err := lister.New(client, lister.Options{Trim: true})
		require.NoError(t, err)
		_, err = l.List()
		require.ErrorIs(t, err, lister.ErrNotSynced)
		go func() { assert.NoError(t, l.Run(t.Context())) }()
		require.NoError(t, l.WaitForSync(t.Context()))
		synctest.Wait()

		changed := l.Changed()
		_, err = client.CoreV1().Pods("default").Create(t.Context(), pt.Pod("second", pt.Verdict(noon)), metav1.CreateOptions{})
		require.NoError(t, err)
		<-changed
		pods, err := l.List()
		require.NoError(t, err)
		assert.Equal(t, []string{"first", "second"}, pt.Names(pods))
		assert.Empty(t, pods[1].Spec.Containers[0].Image)
		assert.NoError(t, l.Err())
		assert.Error(t, l.Run(t.Context()))
	})
}

func TestStopIsPromptWhileBackingOff(t *testing.T) {
	for _, cause := range []error{syscall.ECONNREFUSED, apierrors.NewTooManyRequests("busy", 1)} {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewClientset()
			client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) { return true, nil, cause })
			l, err := lister.New(client, lister.Options{})
			require.NoError(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
			defer cancel()
			start := time.Now()
			require.NoError(t, l.Run(ctx))
			assert.Equal(t, 5*time.Minute, time.Since(start))
			assert.ErrorIs(t, l.Err(), cause)
			for _, action := range client.Actions()[1:] {
				assert.Equal(t, "watch", action.GetVerb(), "a busy server is not sent another list")
			}
		})
	}
}

func TestTheRightToListIsNotEnough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, denied := fake.NewClientset(), apierrors.NewForbidden(v1.Resource("pods"), "", nil)
		client.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) { return true, nil, denied })
		l, err := lister.New(client, lister.Options{})
		require.NoError(t, err)
		go func() { assert.NoError(t, l.Run(t.Context())) }()
		assert.ErrorIs(t, l.WaitForSync(t.Context()), denied)
	})
}

// silence answers the second list, and no other request.
type silence struct{ watches, lists atomic.Int64 }

func (s *silence) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("watch") {
		s.watches.Add(1)
	} else if s.lists.Add(1) == 2 {
		return &http.Response{
			StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}},
			Body: io.NopCloser(strings.NewReader(`{"apiVersion":"v1","kind":"PodList"}`)),
		}, nil
	}
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestARequestThatGetsNoAnswerIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &silence{}
		client, err := kubernetes.NewForConfig(&rest.Config{Host: "http://silent.invalid", Transport: server})
		require.NoError(t, err)
		l, err := lister.New(client, lister.Options{})
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		require.NoError(t, l.Run(ctx))
		assert.EqualValues(t, 3, server.watches.Load(), "each is given a minute")
		assert.EqualValues(t, 2, server.lists.Load(), "one that hangs, and one from which every watch resumes")
		assert.Error(t, l.Err())
	})
}

func TestInvalidOptions(t *testing.T) {
	for _, options := range []lister.Options{{Namespace: "a/b"}, {Informer: &host{}, Trim: true}} {
		_, err := lister.New(fake.NewClientset(), options)
		assert.ErrorIs(t, err, lister.ErrInvalidOptions)
	}
	_, err := lister.Fetch(t.Context(), nil, lister.Options{})
	assert.ErrorIs(t, err, lister.ErrInvalidOptions)
}

func BenchmarkLister(b *testing.B) {
	for _, pending := range []int{1_000, 50_000} {
		var pods []*v1.Pod
		for i := range pending {
			pods = append(pods, pt.Pod(fmt.Sprint(i), pt.Verdict(noon.Add(time.Duration(i%600)*time.Second))))
		}
		l, h := onHost(b, lister.Options{}, pods...)
		b.Run(fmt.Sprint("List/", pending), func(b *testing.B) {
			for b.Loop() {
				_, _ = l.List()
			}
		})
		b.Run(fmt.Sprint("Change/", pending), func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				h.OnUpdate(nil, new(*pods[i%pending]))
			}
		})
	}
}

func TestChangedFiresAfterSubscribersHaveHeard(t *testing.T) {
	l, h := onHost(t, lister.Options{})
	changed := l.Changed()
	isClosed := func() bool {
		select {
		case <-changed:
			return true
		default:
			return false
		}
	}
	defer l.Subscribe(func(lister.Change) { assert.False(t, isClosed()) })()
	h.OnAdd(pt.Pod("pod"), false)
	assert.True(t, isClosed())
}

func TestErrSaysThatTheListerIsNotRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own, err := lister.New(fake.NewClientset(), lister.Options{})
		require.NoError(t, err)
		assert.ErrorContains(t, own.Err(), "has not been run")
		hosted, _ := onHost(t, lister.Options{})
		assert.NoError(t, hosted.Err(), "on a host's informer Run is optional")

		for _, l := range []*lister.Lister{own, hosted} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			require.NoError(t, l.Run(ctx))
			cancel()
			assert.ErrorContains(t, l.Err(), "has stopped")
		}
	})
}
