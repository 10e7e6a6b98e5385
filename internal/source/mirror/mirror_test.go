package mirror

import (
	"cmp"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestUrgencyOfChanges(t *testing.T) {
	born := time.Unix(1000, 0)
	node := func(options ...func(*v1.Node)) *v1.Node { return pt.Node("node", "4", born, options...) }
	heartbeat := func(n *v1.Node) {
		n.ResourceVersion, n.Status.Conditions[0].LastHeartbeatTime = "2", metav1.Now()
		n.Status.VolumesInUse, n.Annotations = []v1.UniqueVolumeName{"disk"}, map[string]string{"a": "b"}
	}
	running := func(options ...pt.Option) *v1.Pod { return pt.With(pt.Pod("pod", pt.Bound, pt.CPU("1")), options...) }
	status := func(probed, state string) *v1.ConfigMap {
		return &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: autoscaler.StatusName}, Data: map[string]string{"status": "time: " + probed + "\nnodeGroups: [{name: web, scaleUp: {status: " + state + "}}]"}}
	}
	deployment := func(updated int32, conditions ...appsv1.DeploymentCondition) *appsv1.Deployment {
		return &appsv1.Deployment{Status: appsv1.DeploymentStatus{UpdatedReplicas: updated, Conditions: conditions}}
	}
	scaleUp := &v1.Event{ObjectMeta: metav1.ObjectMeta{Name: "event"}, Reason: "TriggeredScaleUp"}
	refused := appsv1.DeploymentCondition{Type: appsv1.DeploymentReplicaFailure}
	owned := &appsv1.ReplicaSet{ObjectMeta: pt.Pod("set", pt.Owner("Deployment", "web")).ObjectMeta}
	for name, c := range map[string]struct {
		before, after runtime.Object
		want          catalog.Urgency
	}{
		"a heartbeat":                {node(), node(heartbeat), catalog.Irrelevant},
		"a taint":                    {node(), node(pt.Tainted), catalog.Prompt},
		"a new node":                 {nil, node(), catalog.Prompt},
		"a node that leaves":         {node(), nil, catalog.Prompt},
		"a pod that starts":          {running(), running(pt.Phase(v1.PodRunning)), catalog.Irrelevant},
		"a pod with no node":         {nil, pt.Pod("pod"), catalog.Irrelevant},
		"a pod that is bound":        {pt.Pod("pod"), running(), catalog.Routine},
		"a pod that is resized":      {running(), running(pt.CPU("2")), catalog.Routine},
		"a pod with a new label":     {running(), running(pt.Label("a", "b")), catalog.Routine},
		"a pod that terminates":      {running(), running(pt.Terminating), catalog.Routine},
		"a pod that leaves":          {running(), nil, catalog.Routine},
		"the same status, later":     {status("a", "NoActivity"), status("b", "NoActivity"), catalog.Irrelevant},
		"a group that backs off":     {status("a", "NoActivity"), status("a", "Backoff"), catalog.Prompt},
		"an Event of no use":         {nil, &v1.Event{Reason: "Pulled"}, catalog.Irrelevant},
		"a scale-up":                 {nil, scaleUp, catalog.Prompt},
		"an Event that expires":      {scaleUp, nil, catalog.Routine},
		"a rollout":                  {deployment(1), deployment(2), catalog.Routine},
		"a workload that is refused": {deployment(1), deployment(1, refused), catalog.Prompt},
		"and then admitted":          {deployment(1, refused), deployment(1), catalog.Prompt},
		"a Deployment's ReplicaSet":  {nil, owned, catalog.Irrelevant},
	} {
		var changes Changes
		entry, _ := catalog.Of(cmp.Or(c.before, c.after))
		var sink feed.Sink = newObjectSink(entry, fit.New(fit.Options{}), &changes)
		set := func(object runtime.Object) { // As a stream does.
			if trimmed, keep := entry.Trim(object.(catalog.Object)); keep {
				sink.Set(trimmed)
			}
		}
		if strings.HasPrefix(name, "a pod") {
			sink = &podSink{cluster: fit.New(fit.Options{}), changes: &changes}
		}
		if c.before != nil {
			set(c.before)
			changes.Take()
		}
		if c.after != nil {
			set(c.after)
		} else {
			sink.Delete(c.before)
		}
		assert.Equal(t, c.want, changes.Take(), name)
	}
}

func TestListThatStartsOverDropsWhatHasGone(t *testing.T) {
	cluster, changes := fit.New(fit.Options{}), &Changes{}
	for sink, object := range map[feed.Sink]func(name string) runtime.Object{
		&podSink{cluster: cluster, changes: changes}:           func(name string) runtime.Object { return pt.Pod(name, pt.On("stays")) },
		newObjectSink(catalog.Nodes.Entry(), cluster, changes): func(name string) runtime.Object { return pt.Node(name, "4", time.Time{}) },
	} {
		sink.Set(object("old"))
		sink.Set(object("stays"))
		sink.BeginList()
		sink.Set(object("brief"))
		sink.BeginList()
		sink.Set(object("stays"))
		sink.EndList()
	}
	assert.Len(t, cluster.Nodes(), 1)
	assert.Len(t, cluster.PodsOn("stays"), 1)
}

func TestStatus(t *testing.T) {
	forbidden := apierrors.NewForbidden(v1.Resource("things"), "", errors.New("no"))
	for name, c := range map[string]struct {
		resource string
		err      error
		// isLater is whether the kind could be read at first.
		isLater bool
		want    Phase
	}{
		"a kind that the server lacks":   {"deviceclasses", apierrors.NewNotFound(v1.Resource("things"), ""), false, Current},
		"the role of an earlier release": {"resourceslices", forbidden, false, Current},
		"devices that can go no further": {"resourceslices", forbidden, true, Unusable},
		"no right to storage":            {"persistentvolumes", forbidden, false, Partial},
		"no right to nodes":              {"nodes", forbidden, false, Unusable},
		"Events that can go no further":  {"events", forbidden, true, Partial},
		"storage that can go no further": {"persistentvolumes", forbidden, true, Unusable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := fake.NewClientset()
				var fails atomic.Bool
				fails.Store(!c.isLater)
				client.PrependReactor("list", c.resource, func(clienttesting.Action) (bool, runtime.Object, error) { return fails.Load(), nil, c.err })
				client.PrependWatchReactor(c.resource, func(clienttesting.Action) (bool, watch.Interface, error) { return fails.Load(), nil, c.err })
				m := New(client, Options{})
				assert.Equal(t, Loading, m.Status().Phase)
				go m.Run(t.Context())
				statusAfter := func(d time.Duration) Status {
					time.Sleep(d)
					synctest.Wait()
					return m.Status()
				}
				if c.isLater {
					assert.Equal(t, Current, statusAfter(time.Minute).Phase)
					fails.Store(true)
					assert.Equal(t, Current, statusAfter(50*time.Second).Phase, "its watch has been down for 20 s")
				}
				status := statusAfter(20 * time.Second)
				assert.Equal(t, c.want, status.Phase)
				if c.want != Current {
					assert.Equal(t, []string{c.resource}, status.Unread)
					assert.ErrorIs(t, status.Err, c.err)
				}
				fails.Store(false)
				assert.Equal(t, Status{Phase: Current}, statusAfter(3*time.Minute+10*time.Second))
			})
		})
	}
}
