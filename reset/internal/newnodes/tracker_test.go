package newnodes

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

const never = -1

func second(n int) time.Time { return time.Unix(1_000_000+int64(n), 0) }

type fixture struct {
	*Tracker
	clock  *clocktesting.FakeClock
	signal <-chan struct{}
}

// newFixture starts at second 100, with a settle of 10s.
func newFixture(pods ...*v1.Pod) *fixture {
	clk := clocktesting.NewFakeClock(second(100))
	f := &fixture{Tracker: New(10*time.Second, clk, fit.Options{}), clock: clk}
	f.observe(nil, pods)
	f.signal = f.Changed()
	return f
}

// suspectAt returns since when a node has put pod's verdict in doubt.
func (f *fixture) suspectAt(pod *v1.Pod) int {
	known := cmp.Or(f.pods[nameOf(pod)], &knownPod{})
	if f.resume(known, pod, known.unansweredFrom(pod, conditions.TransitionTime(pod))) {
		return int(known.search.at.Sub(second(0)).Seconds())
	}
	return never
}

func (f *fixture) signalled() bool {
	select {
	case <-f.signal:
		f.signal = f.Changed()
		return true
	default:
		return false
	}
}

func TestSuspicionNeedsANewerNodeThatCouldHoldThePodAndNoAnswer(t *testing.T) {
	f := newFixture()
	f.SetNode(pt.Node("later", "4", second(60)))
	f.SetNode(pt.Node("new", "2", second(50)))
	f.SetNode(pt.Node("cordoned", "8", second(50), pt.Cordoned))
	for i, c := range []struct {
		options []pt.Option
		want    int
	}{
		{[]pt.Option{pt.Verdict(second(10))}, 50},
		{[]pt.Option{pt.Verdict(second(50))}, 50},
		{[]pt.Option{pt.Verdict(second(61))}, never},
		{[]pt.Option{pt.Verdict(second(10)), pt.CPU("3")}, 60},
		{[]pt.Option{pt.Verdict(second(10)), pt.CPU("5")}, never},
		{[]pt.Option{pt.Verdict(second(10)), pt.Written(second(49))}, 50},
		{[]pt.Option{pt.Verdict(second(10)), pt.Written(second(50))}, 60},
		{[]pt.Option{pt.Verdict(second(10)), pt.Written(second(60))}, never},
		{[]pt.Option{pt.Outstanding(second(10), second(60)), pt.Verdict(second(10))}, never},
	} {
		assert.Equal(t, c.want, f.suspectAt(pt.Pod("pod", c.options...)), "case %d", i)
	}
}

func TestChangesWithoutATimestampAreDatedWhenSeen(t *testing.T) {
	waiting := pt.Pod("waiting", pt.Verdict(second(10)), pt.CPU("2"))
	for name, before := range map[string]*v1.Node{
		"uncordoned": pt.Node("n", "4", second(0), pt.Cordoned), "untainted": pt.Node("n", "4", second(0), pt.Tainted), "grown": pt.Node("n", "1", second(0)),
	} {
		f := newFixture(waiting)
		f.SetNode(before)
		assert.Equal(t, never, f.suspectAt(waiting), name)
		f.SetNode(pt.Node("n", "4", second(0)))
		assert.Equal(t, 100, f.suspectAt(waiting), name)

		f.clock.Step(time.Minute)
		f.SetNode(pt.Node("n", "16", second(0)))
		assert.Equal(t, 100, f.suspectAt(waiting), "%s: growth that the pod does not need is no news", name)
		f.deleteNode(before, false)
		assert.Equal(t, never, f.suspectAt(waiting), name)
	}
}

func TestHeartbeatDoesNotSignal(t *testing.T) {
	f := newFixture()
	f.SetNode(pt.Node("n", "4", second(0)))
	assert.True(t, f.signalled())
	f.SetNode(pt.Node("n", "4000m", second(0), func(n *v1.Node) { n.Status.Conditions[0].LastHeartbeatTime.Time = second(99) }))
	assert.False(t, f.signalled())
	f.SetNode(pt.Node("n", "4", second(0), pt.Cordoned))
	assert.False(t, f.signalled())
}

func TestSchedulersWritesPutOffSettling(t *testing.T) {
	pod := pt.Pod("pod", pt.Verdict(second(10)))
	f := newFixture(pod, pt.Pod("other", pt.Verdict(second(10)), pt.Written(second(55))))
	f.SetNode(pt.Node("n", "4", second(50)))
	assert.Equal(t, second(65), f.SettledAt(pod, second(50)))
	assert.Equal(t, second(80), f.SettledAt(pod, second(70)))

	f.ObservePod(lister.Change{Previous: pod, Pod: pt.With(pod, pt.Outstanding(second(10), second(100)))})
	assert.Equal(t, second(65), f.SettledAt(pod, second(50)), "a reset is not the scheduler's write")

	reworded := pt.With(pod, pt.Message("other words"))
	f.ObservePod(lister.Change{Previous: pod, Pod: reworded})
	assert.Equal(t, second(110), f.SettledAt(pod, second(50)))
	assert.Equal(t, never, f.suspectAt(reworded), "without managedFields, a new message is the answer")

	f.clock.Step(time.Second)
	f.ObservePod(lister.Change{Previous: reworded, Pod: reworded, Departure: lister.Placed})
	assert.Equal(t, second(111), f.SettledAt(pod, second(50)))
	assert.Len(t, f.pods, 1)
}

func TestRetiredNodesAreSweptOut(t *testing.T) {
	f := newFixture()
	for i := range 100 {
		f.SetNode(pt.Node("n", fmt.Sprint(i+1), second(0)))
	}
	assert.LessOrEqual(t, len(f.usable), 3)
	assert.Len(t, f.nodes["n"].usable.shapes, maxShapes)
}

// BenchmarkNodeEvent has 5,000 nodes and 10,000 pending pods that fit none of them.
func BenchmarkNodeEvent(b *testing.B) {
	var pods []*v1.Pod
	for i := range 10_000 {
		pods = append(pods, pt.Pod(fmt.Sprint(i), pt.Verdict(second(10)), pt.Written(second(10)), pt.CPU("64")))
	}
	f := newFixture(pods...)
	for i := range 5_000 {
		f.SetNode(pt.Node(fmt.Sprint(i), "4", second(0)))
	}
	scanIfSignalled := func() {
		if f.signalled() {
			for _, pod := range pods {
				f.suspectAt(pod)
			}
		}
	}
	scanIfSignalled()
	b.Run("heartbeat", func(b *testing.B) {
		node := pt.Node("0", "4", second(0))
		for b.Loop() {
			f.SetNode(node)
			scanIfSignalled()
		}
	})
	b.Run("new", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			f.SetNode(pt.Node(fmt.Sprint("new-", i), "4", second(50)))
			scanIfSignalled()
		}
	})
}
