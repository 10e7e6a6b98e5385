package explain

import (
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/kube/workload"
)

// The kinds of workload that get more than their name said of them.
const (
	deployment  = workload.Deployment
	replicaSet  = workload.ReplicaSet
	statefulSet = workload.StatefulSet
	daemonSet   = workload.DaemonSet
	job         = workload.Job
	cronJob     = workload.CronJob
)

// Workload is what a pod belongs to, in the pod's namespace.
type Workload struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// String returns "Kind/name".
func (w Workload) String() string { return w.Kind + "/" + w.Name }

// WorkloadOf returns pod's controller, or the pod itself if it has none. A
// ReplicaSet whose name ends in the pod's template hash stands for its Deployment.
// A nil pod has the zero Workload.
func WorkloadOf(pod *v1.Pod) Workload {
	if pod == nil {
		return Workload{}
	}
	return workloadAt(workload.Of(pod))
}

func workloadAt(key workload.Key) Workload { return Workload{key.Kind, key.Name} }

func (w Workload) in(namespace string) workload.Key {
	return workload.Key{Kind: w.Kind, Namespace: namespace, Name: w.Name}
}

// WorkloadOf is like the function [WorkloadOf], but a Job stands for its CronJob. If r
// lacks the Job, its name tells: a CronJob ends that with the minute that the Job was due.
func (r *Related) WorkloadOf(pod *v1.Pod) Workload {
	if pod == nil {
		return Workload{}
	}
	return r.topOf(pod.Namespace, WorkloadOf(pod), pod.CreationTimestamp.Time)
}

// topOf is given a time at which w existed.
func (r *Related) topOf(namespace string, w Workload, existedAt time.Time) Workload {
	if w.Kind != job {
		return w
	}
	if status := r.statusOf(namespace, w); status != nil {
		if status.owner.Kind == cronJob {
			return status.owner
		}
		return w
	}
	const longestWait = 30 * 24 * time.Hour
	dash := strings.LastIndex(w.Name, "-")
	minute, err := strconv.ParseInt(w.Name[dash+1:], 10, 32)
	if late := existedAt.Sub(time.Unix(minute*60, 0)); err == nil && dash > 0 && late > -time.Hour && late < longestWait {
		return Workload{cronJob, w.Name[:dash]}
	}
	return w
}
