package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// DescribeIdle says why a workload makes no pods, in words that follow its name. It returns "" for one that is free to make them.
func DescribeIdle(object runtime.Object) string {
	const suspended = "is suspended, so it makes no pods until spec.suspend is set to false, by you or by its queue"
	if replicas := Replicas(object); replicas != nil && ptr.Deref(*replicas, 1) == 0 {
		return "is scaled to 0 replicas"
	}
	switch o := object.(type) {
	case *batchv1.Job:
		if IsSuspended(o) && !HasEnded(o) {
			return suspended
		}
	case *batchv1.CronJob:
		if ptr.Deref(o.Spec.Suspend, false) {
			return "is suspended, so it makes no Jobs until spec.suspend is set to false"
		}
	case *appsv1.Deployment:
		if o.Spec.Paused {
			return "is paused, so no pod of it waits, and a new template does not roll out"
		}
	}
	return ""
}
