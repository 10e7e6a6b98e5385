package await

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
)

// WorkloadStatus is where one workload stands.
type WorkloadStatus struct {
	Namespace string
	Workload  explain.Workload
	// Reached is whether its rollout has finished or, for a Job, whether it is complete.
	Reached bool
	// Reason says what is left to do, and why any pods are refused. It can quote
	// text from the cluster, and its wording may change.
	Reason string
	// Refused is whether the API server refused the latest try to create one of its pods.
	Refused bool
	// Pods are those that hold it up, by name. To learn why no node takes one, give it to [explain.GroupsIn].
	Pods []Status
}

// Workloads waits until Deployments, StatefulSets and DaemonSets have rolled out, as
// "kubectl rollout status" has it, and until Jobs are complete. It returns their last
// known statuses in the order given. One that has got there is not looked at again.
//
// It fails with [ErrNotFound] if one does not exist. It fails with [ErrImpossible] if one is
// deleted, if a Job fails, if a Deployment passes its progress deadline, or if the
// update strategy OnDelete leaves old pods in place.
//
// It needs to list and watch each workload, and treats errors as [Pods] does. To say what holds
// one up, it also watches its pods, and its ReplicaSets or its FailedCreate Events, and ResourceQuotas once
// one refuses a pod. It goes on without
// those if it may not, unless [WorkloadOptions.FailUnschedulableAfter] needs the pods or the ReplicaSets.
func Workloads(ctx context.Context, client kubernetes.Interface, options WorkloadOptions) ([]WorkloadStatus, error) {
	if client == nil {
		return nil, errNoClient
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	g := &gate{WorkloadOptions: options.complete()}
	s := newSession(ctx, g.Clock, g.Timeout)
	defer s.close()
	for _, w := range g.Workloads {
		r := newRollout(g.Namespace, w, g.Clock)
		if err := follow(s, workloadSource(client, g.Namespace, w), r.observe); err != nil {
			return nil, err
		}
		var object workloadObject
		var p progress
		if s.update(func() { object, p = r.object, r.progress }); object == nil {
			return nil, fmt.Errorf("%s in namespace %s: %w", w, g.Namespace, ErrNotFound)
		}
		if p.phase != finished {
			followDetails(s, client, r, object, p.selector)
		}
		g.rollouts = append(g.rollouts, r)
	}
	if g.Timeout == CheckOnce { // There is no second judgement, so this one only finds what to read.
		g.judge(g.Clock.Now())
		g.quotas.followIfNeeded(s, client, g.Namespace)
	}
	report := func() {
		g.quotas.followIfNeeded(s, client, g.Namespace)
		g.report()
	}
	if err := s.run(g.judge, report); err != nil {
		return g.statuses, explainedWorkloads(err, g.statuses)
	}
	return g.statuses, nil
}

func workloadSource(client kubernetes.Interface, namespace string, w explain.Workload) feed.Source[catalog.Object] {
	source := feed.Source[catalog.Object]{Collection: feed.Untouched(client, catalog.Named(w.Kind).Kind, namespace)}
	source.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, w.Name).String()
	return source
}

// followDetails starts the watches that say what holds r up. The outcome of the wait does not depend on them.
func followDetails(s *session, client kubernetes.Interface, r *rollout, object workloadObject, selector *metav1.LabelSelector) {
	var labelSelector string
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil { // It only narrows: pods are told by their owner.
		labelSelector = parsed.String()
	}
	var setsErr error
	if r.workload.Kind != deployment { // The other controllers tell of a refusal only in an Event.
		events := feed.Source[*v1.Event]{Collection: feed.Untouched(client, catalog.Events, r.namespace)}
		events.FieldSelector = "reason=FailedCreate,involvedObject.uid=" + string(object.GetUID())
		s.aside(func() {
			if err := follow(s, events, r.observeEvent); feed.IsDenied(err) {
				s.update(func() { r.eventsDenied = true })
			}
		})
	}
	s.aside(func() {
		if r.workload.Kind == deployment {
			sets := feed.Source[*appsv1.ReplicaSet]{Collection: feed.Untouched(client, catalog.ReplicaSets, r.namespace)}
			sets.LabelSelector = labelSelector
			setsErr = follow(s, sets, r.observeReplicaSet)
		}
		podsErr := follow(s, feed.Pods(client, r.namespace, labelSelector, "", nil), r.observePod)
		if s.ctx.Err() == nil {
			s.update(func() { r.details = &details{setsErr, podsErr} })
		}
	})
}

// gate judges a wait for workloads.
type gate struct {
	WorkloadOptions
	rollouts []*rollout
	quotas   quotas
	// statuses are those of the last judgement, and shown those that OnChange was last given.
	statuses, shown []WorkloadStatus
}

func (g *gate) judge(now time.Time) judgement {
	j := judgement{done: true}
	g.statuses = nil
	for _, r := range g.rollouts {
		status, err := r.judge(g.FailUnschedulableAfter, &g.quotas, &j, now)
		g.statuses, j.done = append(g.statuses, status), j.done && status.Reached
		if j.err == nil {
			j.err = err
		}
	}
	return j
}

func (g *gate) report() {
	same := func(a, b WorkloadStatus) bool {
		return a.Reached == b.Reached && a.Reason == b.Reason && slices.EqualFunc(a.Pods, b.Pods, looksSame)
	}
	if g.OnChange == nil || slices.EqualFunc(g.shown, g.statuses, same) {
		return
	}
	g.shown = g.statuses
	copied := slices.Clone(g.statuses)
	for i := range copied {
		copied[i].Pods = slices.Clone(copied[i].Pods)
	}
	g.OnChange(copied)
}
