package sim

import (
	"math"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// defaultBackoffLimit is what the API server gives a Job.
const defaultBackoffLimit = 6

// evictionsSurvivedBy returns how many of its pods a workload can have evicted. A Job counts each as a failure, unless its policy says otherwise.
func (w *World) evictionsSurvivedBy(key workload.Key) int {
	if key.Kind != workload.Job {
		return math.MaxInt
	}
	job, isRead := w.Stored(key).(*batchv1.Job)
	if !isRead {
		return math.MaxInt
	}
	switch action := actionOnDisruption(job.Spec.PodFailurePolicy); {
	case action == batchv1.PodFailurePolicyActionIgnore:
		return math.MaxInt
	case action != batchv1.PodFailurePolicyActionCount, ptr.Deref(job.Spec.BackoffLimitPerIndex, 1) == 0:
		return 0
	default:
		return int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit) - job.Status.Failed)
	}
}

// actionOnDisruption passes over the rules on exit codes, since it is not known how a pod would end.
func actionOnDisruption(policy *batchv1.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	isDisruption := func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		return c.Type == v1.DisruptionTarget && c.Status != v1.ConditionFalse
	}
	for _, rule := range ptr.Deref(policy, batchv1.PodFailurePolicy{}).Rules {
		if slices.ContainsFunc(rule.OnPodConditions, isDisruption) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}
