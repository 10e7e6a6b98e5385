package fit

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
)

// noteUnmodelled names what applies to the pod and has no rule here.
func noteUnmodelled(q *query) filter {
	// These are the labels of the coscheduling plugin, which may run in the default scheduler.
	if q.pod.Labels["scheduling.x-k8s.io/pod-group"] != "" || q.pod.Labels["pod-group.scheduling.sigs.k8s.io"] != "" {
		q.everywhere.skip(needs.RestOfGang)
	}
	if name := needs.Scheduler(q.pod); name != v1.DefaultSchedulerName {
		q.everywhere.skip(fmt.Sprintf("the rules of the scheduler %q", name))
	}
	return nil
}
