// Package await waits for pods to reach a stage, or for workloads to roll out, and says
// what holds them up.
package await

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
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
// It uses one watch, which it reopens within seconds of any error. Before it reports a time-out
// it lists the pods once more, which can take up to 5 seconds longer. It fails
// early only if the first list is answered with 401 or 403, and is again some seconds later.
func Pods(ctx context.Context, client kubernetes.Interface, options Options) ([]Status, error) {
	if client == nil {
		return nil, errNoClient
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	t := newTracker(options.complete())
	s := newSession(ctx, t.Clock, t.Timeout)
	defer s.close()
	if err := follow(s, t.source(client), t.observe); err != nil {
		return nil, err
	}
	if err := s.run(t.judge, t.report); err != nil {
		return t.statuses, t.explained(err, t.statuses)
	}
	return t.statuses, nil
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
