package feed_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// diary is a sink that notes each call.
type diary chan string

func (d diary) BeginList()                   { d <- "begin" }
func (d diary) EndList()                     { d <- "end" }
func (d diary) Set(object runtime.Object)    { d <- "set " + object.(*v1.Pod).Name }
func (d diary) Delete(object runtime.Object) { d <- "delete " + object.(*v1.Pod).Name }

func (d diary) take() (calls []string) {
	synctest.Wait()
	for len(d) > 0 {
		calls = append(calls, <-d)
	}
	return calls
}

func (s *server) stream(t *testing.T) (*feed.Stream, diary) {
	calls := make(diary, 100)
	stream := feed.NewOptionalStream(feed.RunningPods(s, false), calls)
	assert.ErrorIs(t, stream.State().Err, feed.ErrNotListed)
	go stream.Run(t.Context())
	return stream, calls
}

func TestStreamListsAgainOnlyIfItCannotResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pt.Pod("a"))
		stream, calls := s.stream(t)
		assert.Equal(t, []string{"begin", "set a", "end"}, calls.take())
		at := func(name, version string) *v1.Pod {
			return pt.Pod(name, func(p *v1.Pod) { p.ResourceVersion = version })
		}
		s.send(watch.Added, at("b", "5"))
		s.send(watch.Deleted, at("a", "6"))
		s.send(watch.Bookmark, at("", "7"))
		assert.Equal(t, []string{"set b", "delete a"}, calls.take())
		require.NoError(t, stream.State().Err)

		time.Sleep(100 * time.Second)
		assert.Equal(t, 2, s.count("watch"), "a silent watch is replaced")
		s.send(watch.Error, &apierrors.NewTooManyRequests("busy", 1).ErrStatus)
		assert.Error(t, stream.State().Err)
		time.Sleep(5 * time.Second)
		assert.Equal(t, 3, s.count("watch"))
		assert.Equal(t, []string{"7", "7"}, s.resumedFrom[1:])
		assert.Empty(t, calls.take())

		s.send(watch.Error, &apierrors.NewResourceExpired("too old").ErrStatus)
		time.Sleep(5 * time.Second)
		assert.Equal(t, []string{"begin", "set a", "end"}, calls.take())
		assert.NoError(t, stream.State().Err)
	})
}

func TestStreamThatCannotWatchIsNotCurrentAndBacksOff(t *testing.T) {
	for name, c := range map[string]struct {
		answer func() (watch.Interface, error)
		most   int
	}{
		"denied": {func() (watch.Interface, error) {
			return nil, apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("no"))
		}, 40},
		"cut at once": {func() (watch.Interface, error) { return watch.NewEmptyWatch(), nil }, 730},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, start := newServer(), time.Now()
				s.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) {
					w, err := c.answer()
					return true, w, err
				})
				stream, _ := s.stream(t)
				time.Sleep(time.Hour)
				assert.Equal(t, 1, s.count("list"))
				assert.LessOrEqual(t, s.count("watch"), c.most)
				assert.Error(t, stream.State().Err)
				assert.Equal(t, start, stream.State().LastCurrent)
			})
		})
	}
}

func TestStreamFollowsAServerThatSpeaksOnlyJSON(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/prefix/api/v1/pods", r.URL.Path)
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		reply := `{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"4"},"items":[{"metadata":{"name":"a"}}]}`
		if r.URL.Query().Get("watch") == "true" && assert.Contains(t, r.URL.Query().Get("fieldSelector"), "status.phase") {
			reply = `{"type":"DELETED","object":{"kind":"Pod","apiVersion":"v1","metadata":{"name":"a","resourceVersion":"5"}}}`
		}
		_, _ = w.Write([]byte(reply))
	}))
	t.Cleanup(server.Close)
	client, err := kubernetes.NewForConfig(&rest.Config{Host: server.URL + "/prefix"})
	require.NoError(t, err)
	calls := make(diary, 100)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { feed.NewStream(feed.RunningPods(client, false), calls).Run(t.Context()) })
	assert.Equal(t, []string{"begin", "set a", "end", "delete a"}, []string{<-calls, <-calls, <-calls, <-calls})
}

func TestStreamIsCurrentWithinSecondsOfAnOutage(t *testing.T) {
	for _, outage := range []time.Duration{10 * time.Second, time.Minute, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			s, end := newServer(pt.Pod("a")), time.Now().Add(outage)
			stream, calls := s.stream(t)
			calls.take()
			// Once it is back, the server has yet to load its roles, and then has lost its history.
			answers := []error{apierrors.NewForbidden(v1.Resource("pods"), "", errors.New("no")), apierrors.NewResourceExpired("too old")}
			s.PrependWatchReactor("pods", func(clienttesting.Action) (handled bool, _ watch.Interface, err error) {
				if time.Now().Before(end) {
					return true, nil, syscall.ECONNREFUSED
				}
				if len(answers) > 0 {
					err, answers = answers[0], answers[1:]
				}
				return err != nil, nil, err
			})
			s.send(watch.Error, &apierrors.NewServiceUnavailable("stopping").ErrStatus)
			time.Sleep(outage + 8*time.Second)
			assert.Equal(t, []string{"begin", "set a", "end"}, calls.take(), outage)
			assert.NoError(t, stream.State().Err, outage)
		})
	}
}

func TestQuietEventsAreWatchedFromACheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, latest := newServer(), 0
		s.PrependReactor("list", "events", func(clienttesting.Action) (bool, runtime.Object, error) {
			latest += 100 // Other kinds are being written.
			return true, &v1.EventList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(latest)}}, nil
		})
		calls := make(diary, 100)
		go feed.NewStream(feed.Trimmed(s, catalog.Events, ""), calls).Run(t.Context())
		endWatchAfter := func(d time.Duration) {
			time.Sleep(d)
			s.mu.Lock()
			s.watches[len(s.watches)-1].Stop()
			s.mu.Unlock()
			time.Sleep(time.Second)
		}
		endWatchAfter(time.Minute)
		endWatchAfter(time.Minute)
		endWatchAfter(time.Second) // It may not have caught up.
		s.send(watch.Added, &v1.Event{ObjectMeta: metav1.ObjectMeta{Name: "of no use", ResourceVersion: "350"}})
		endWatchAfter(time.Minute)
		time.Sleep(100 * time.Second) // The server does not end this one, so it may be dead.
		require.Equal(t, 6, s.count("watch"))
		assert.Equal(t, []string{"100", "200", "300", "300", "350", "350"}, s.resumedFrom)
		assert.Equal(t, []string{"begin", "end"}, calls.take())
	})
}
