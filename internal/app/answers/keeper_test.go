package answers

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

// fixture is a keeper on a fake cluster, for use within synctest.
type fixture struct {
	*Keeper
	t      *testing.T
	client *fake.Clientset
	lostAt *atomic.Pointer[time.Time]
}

func start(t *testing.T, model *fit.Options, objects ...runtime.Object) fixture {
	client := fake.NewClientset(objects...)
	pods, err := lister.New(client, lister.Options{Trim: true})
	require.NoError(t, err)
	var cluster *mirror.Mirror
	if model != nil {
		cluster = mirror.New(client, mirror.Options{Model: *model, ForChecks: model.KeepSpecs})
	}
	lostAt := &atomic.Pointer[time.Time]{}
	lostAt.Store(&time.Time{})
	k := NewKeeper(Options{Pods: pods, Mirror: cluster, LostAt: func() time.Time { return *lostAt.Load() }})
	go func() { _ = pods.Run(t.Context()) }()
	go k.Run(t.Context())
	return fixture{k, t, client, lostAt}
}

func (f fixture) after(d time.Duration) *Answers {
	time.Sleep(d)
	synctest.Wait()
	a, err := f.Latest(f.t.Context())
	require.NoError(f.t, err)
	return a
}

func (f fixture) create(object runtime.Object) { require.NoError(f.t, f.client.Tracker().Add(object)) }

func (f fixture) update(resource string, object runtime.Object) {
	require.NoError(f.t, f.client.Tracker().Update(v1.SchemeGroupVersion.WithResource(resource), object, object.(metav1.Object).GetNamespace()))
}

func fullCluster() []runtime.Object {
	hourAgo := time.Now().Add(-time.Hour)
	return []runtime.Object{pt.Node("node", "4", hourAgo), pt.Pod("running", pt.Bound, pt.CPU("3")), pt.Pod("stuck", pt.CPU("2"), pt.Verdict(hourAgo))}
}

func TestAnswersAreRenewedOnlyForWhatMatters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		objects := fullCluster()
		f := start(t, &fit.Options{}, objects...)
		first := f.after(5 * time.Second)
		require.Equal(t, mirror.Current, first.Model.Phase)
		assert.Equal(t, explain.Yes, first.Groups[0].NewNodeHelps)
		assert.Equal(t, 1, first.Plan.Add[0].Count)

		node := objects[0].(*v1.Node).DeepCopy()
		node.Status.Conditions[0].LastHeartbeatTime = metav1.Now()
		f.update("nodes", node)
		f.update("pods", pt.With(objects[1].(*v1.Pod), pt.Phase(v1.PodRunning)))
		f.update("pods", pt.With(objects[2].(*v1.Pod), func(p *v1.Pod) { p.ResourceVersion = "2" }))
		assert.Same(t, first, f.after(time.Hour))
		assert.Equal(t, UpToDate, f.Freshness())

		f.create(pt.Node("new", "4", time.Now()))
		second := f.after(time.Second)
		assert.Equal(t, 1, second.Plan.FitNow)

		f.create(pt.Pod("rival", pt.On("new"), pt.CPU("3")))
		assert.Same(t, second, f.after(10*time.Second), "a running pod is routine")
		assert.Equal(t, Lagging, f.Freshness())
		assert.Zero(t, f.after(6*time.Second).Plan.FitNow)
		assert.Equal(t, UpToDate, f.Freshness())
	})
}

func TestVerdictIsPromptOnlyWithAnotherCause(t *testing.T) {
	saying := func(clauses string) *v1.Pod {
		return pt.Pod("stuck", pt.Verdict(time.Unix(1, 0)), pt.Message("0/9 nodes are available: "+clauses+"."))
	}
	const first = "1 Insufficient cpu, 8 node(s) were unschedulable"
	for clauses, want := range map[string]catalog.Urgency{
		first: catalog.Irrelevant,
		"2 Insufficient cpu, 7 node(s) were unschedulable":    catalog.Routine,
		"1 Insufficient memory, 8 node(s) were unschedulable": catalog.Prompt,
		"9 Insufficient cpu": catalog.Prompt,
	} {
		assert.Equal(t, want, urgencyOf(lister.Change{Previous: saying(first), Pod: saying(clauses)}), clauses)
	}
}

func TestPassesKeepToTheirPaceUnderChurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, passes := start(t, &fit.Options{}, fullCluster()...), map[*Answers]bool{}
		f.after(5 * time.Second)
		for i := range 100 {
			f.create(pt.Pod(fmt.Sprint("more-", i), pt.CPU("2"), pt.Owner("Job", "more"), pt.Verdict(time.Now())))
			passes[f.after(100*time.Millisecond)] = true
		}
		assert.InDelta(t, 10, len(passes), 1)
		assert.Len(t, f.after(2 * time.Second).Groups[0].Pods, 100, "the last change is not lost")
	})
}

func TestHealthyClusterNeedsNoPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, &fit.Options{}, fullCluster()[:2]...)
		first := f.after(5 * time.Second)
		f.create(pt.Pod("another", pt.Bound))
		assert.Same(t, first, f.after(time.Hour))
	})
}

func TestAnswersThatDependOnTheTimeAreRenewed(t *testing.T) {
	for _, model := range []*fit.Options{nil, {}} {
		synctest.Test(t, func(t *testing.T) {
			f := start(t, model, pt.Pod("unanswered", pt.Created(time.Now())))
			assert.Equal(t, []explain.Action{explain.Wait}, f.after(5 * time.Second).Groups[0].Fixes[0].Actions)
			later := f.after(7 * time.Second)
			assert.Equal(t, []explain.Action{explain.FixScheduler}, later.Groups[0].Fixes[0].Actions)
			assert.Same(t, later, f.after(time.Hour))
		})
	}
}

func TestWithoutAModelOnlyTheMessageCountsAndOnlyAReaderCausesAPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, nil, fullCluster()...)
		a := f.after(time.Hour)
		assert.Equal(t, time.Now(), a.At)
		assert.Equal(t, explain.Unknown, a.Groups[0].NewNodeHelps)
		assert.False(t, a.Groups[0].Fixes[0].Verified)
		assert.False(t, a.Explanation().NodesKnown)
		assert.Nil(t, a.Plan)
		for _, action := range f.client.Actions() {
			assert.Equal(t, "pods", action.GetResource().Resource)
		}
	})
}

func TestPassThatPanicsLeavesNoAnswersAndIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isMended atomic.Bool
		faulty := fit.RuleFunc(func(*v1.Pod) fit.NodeCheck {
			if !isMended.Load() {
				panic("a bug")
			}
			return nil
		})
		f := start(t, &fit.Options{Rules: []fit.Rule{faulty}}, fullCluster()...)
		time.Sleep(5 * time.Second)
		_, err := f.Latest(t.Context())
		assert.ErrorContains(t, err, "a bug")
		isMended.Store(true)
		assert.Len(t, f.after(70*time.Second).Groups, 1)
	})
}

func TestPauseFollowsTheCost(t *testing.T) {
	for cost, want := range map[time.Duration][2]time.Duration{
		time.Millisecond:       {time.Second, 15 * time.Second},
		100 * time.Millisecond: {10 * time.Second, 40 * time.Second},
		2 * time.Second:        {time.Minute, 4 * time.Minute},
		12 * time.Second:       {2 * time.Minute, 8 * time.Minute},
	} {
		assert.Equal(t, want, [2]time.Duration{pauseAfter(cost, catalog.Prompt), pauseAfter(cost, catalog.Routine)}, cost)
	}
}
