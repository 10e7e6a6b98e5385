package feed_test

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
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
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// server hands out watches that deliver only what the test sends them.
type server struct {
	*fake.Clientset

	mu      sync.Mutex
	watches []*watch.RaceFreeFakeWatcher
	// resumedFrom is the resourceVersion that each watch asked for.
	resumedFrom []string
}

func newServer(objects ...runtime.Object) *server {
	s := &server{Clientset: fake.NewClientset(objects...)}
	s.PrependWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w := watch.NewRaceFreeFake()
		s.watches = append(s.watches, w)
		s.resumedFrom = append(s.resumedFrom, action.(clienttesting.WatchAction).GetWatchRestrictions().ResourceVersion)
		return true, w, nil
	})
	return s
}

func (s *server) send(kind watch.EventType, object runtime.Object) {
	s.mu.Lock()
	s.watches[len(s.watches)-1].Action(kind, object)
	s.mu.Unlock()
	synctest.Wait()
}

func (s *server) count(verb string) (n int) {
	synctest.Wait()
	for _, action := range s.Actions() {
		if action.GetVerb() == verb {
			n++
		}
	}
	return n
}

func (s *server) source() feed.Source[*v1.Pod] {
	return feed.Pods(s, "", "", "", func(pod *v1.Pod) *v1.Pod {
		return pt.With(pod, func(p *v1.Pod) { p.Spec = v1.PodSpec{} })
	})
}

// pods is a feed, and what its handler has been shown.
type pods struct {
	*feed.Feed[*v1.Pod]
	mu     sync.Mutex
	byName map[string]*v1.Pod
	// missed has those that a list found to be gone.
	missed []string
}

func newPods(source feed.Source[*v1.Pod]) *pods {
	p := &pods{byName: map[string]*v1.Pod{}}
	p.Feed = feed.New(source, feed.Handler[*v1.Pod]{
		Set: func(pod *v1.Pod) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.byName[pod.Name] = pod
		},
		Delete: func(pod *v1.Pod, missed bool) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if delete(p.byName, pod.Name); missed {
				p.missed = append(p.missed, pod.Name)
			}
		},
	})
	return p
}

func (p *pods) list() []*v1.Pod {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.byName))
}

func (s *server) serve(t *testing.T) (f *pods, syncErr error) {
	f = newPods(s.source())
	go f.Serve(t.Context())
	return f, f.WaitForSync(t.Context())
}

func version(v string) pt.Option { return func(p *v1.Pod) { p.ResourceVersion = v } }

func TestSilentWatchIsReplacedWithoutAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		f, err := s.serve(t)
		require.NoError(t, err)
		s.send(watch.Added, pt.Pod("before", version("7")))

		time.Sleep(2 * time.Minute)
		require.Equal(t, 2, s.count("watch"))
		assert.Equal(t, "7", s.resumedFrom[1])
		assert.True(t, s.watches[0].IsStopped())
		assert.Equal(t, 1, s.count("list"))

		s.send(watch.Added, pt.Pod("after", version("8")))
		assert.ElementsMatch(t, []string{"before", "after"}, pt.Names(f.list()))
		assert.NoError(t, f.Err())
	})
}

func TestBookmarksKeepAQuietWatchOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		_, err := s.serve(t)
		require.NoError(t, err)
		for i := range 10 {
			time.Sleep(62 * time.Second)
			s.send(watch.Bookmark, pt.Pod("", version(strconv.Itoa(i+10))))
		}
		assert.Equal(t, 1, s.count("watch"))
	})
}

func TestListedAndWatchedObjectsAreReduced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(pt.Pod("listed"))
		f, err := s.serve(t)
		require.NoError(t, err)
		s.send(watch.Added, pt.Pod("watched"))
		pods := f.list()
		require.Len(t, pods, 2)
		for _, pod := range pods {
			assert.Empty(t, pod.Spec)
		}
	})
}

func TestExpiredWatchIsAnErrorUntilTheNextList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		f, err := s.serve(t)
		require.NoError(t, err)
		s.send(watch.Added, pt.Pod("gone"))
		s.send(watch.Error, &apierrors.NewResourceExpired("too old").ErrStatus)
		assert.True(t, apierrors.IsResourceExpired(f.Err()))
		time.Sleep(time.Minute)
		assert.Equal(t, 2, s.count("list"))
		assert.Empty(t, f.list())
		assert.Equal(t, []string{"gone"}, f.missed)
		assert.NoError(t, f.Err())
	})
}

func TestRequestCutShortByStoppingIsNoError(t *testing.T) {
	for _, verb := range []string{"list", "watch"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			s := newServer()
			if verb == "list" {
				s.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
					stop()
					return true, nil, ctx.Err()
				})
			}
			s.PrependWatchReactor("pods", func(clienttesting.Action) (bool, watch.Interface, error) {
				stop()
				return true, nil, ctx.Err()
			})
			f := newPods(s.source())
			f.Serve(ctx)
			require.Equal(t, 1, s.count(verb))
			assert.ErrorIs(t, f.Err(), feed.ErrNotOpen, verb)
		})
	}
}

func TestDeniedListFailsTheSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer()
		denied := apierrors.NewForbidden(v1.Resource("pods"), "", nil)
		s.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, denied })
		_, err := s.serve(t)
		assert.ErrorIs(t, err, denied)
	})
}

func TestListStartsOverWhenItsNextPageHasExpired(t *testing.T) {
	s := newServer()
	var asked []string
	s.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		asked = append(asked, action.(clienttesting.ListActionImpl).ListOptions.Continue)
		switch len(asked) {
		case 1, 3:
			return true, &v1.PodList{ListMeta: metav1.ListMeta{Continue: "next"}, Items: []v1.Pod{*pt.Pod("a")}}, nil
		case 2:
			return true, nil, apierrors.NewResourceExpired("too old")
		default:
			return true, &v1.PodList{Items: []v1.Pod{*pt.Pod("b")}}, nil
		}
	})
	pods, err := s.source().Read(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b"}, pt.Names(pods))
	assert.Equal(t, []string{"", "next", "", "next"}, asked)
}
