package custom

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// KueueGroup is the API group of Workloads. Kueue's scheduling gates have it as their prefix.
const KueueGroup = "kueue.x-k8s.io"

// Kueue's labels on a pod.
const (
	QueueLabel = KueueGroup + "/queue-name"
	// PodGroupLabel has the name of the Workload that stands for several pods.
	PodGroupLabel = KueueGroup + "/pod-group-name"
)

// The conditions of a Workload.
const (
	QuotaReserved = "QuotaReserved"
	Admitted      = "Admitted"
	Evicted       = "Evicted"
	Finished      = "Finished"
)

// Workload is a Job, or some pods, in one of Kueue's queues. These fields are the same in v1beta1 and v1beta2.
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WorkloadSpec   `json:"spec"`
	Status            WorkloadStatus `json:"status"`
}

// WorkloadSpec is a part of a [Workload].
type WorkloadSpec struct {
	// QueueName is that of a LocalQueue.
	QueueName string `json:"queueName,omitempty"`
	// Active is true if it is nil.
	Active  *bool    `json:"active,omitempty"`
	PodSets []PodSet `json:"podSets,omitempty"`
}

// PodSet is some pods that are alike.
type PodSet struct {
	Count    int32 `json:"count"`
	Template struct {
		Metadata struct {
			Labels map[string]string `json:"labels,omitempty"`
		} `json:"metadata"`
		Spec struct {
			SchedulerName string `json:"schedulerName,omitempty"`
		} `json:"spec"`
	} `json:"template"`
}

// WorkloadStatus is a part of a [Workload].
type WorkloadStatus struct {
	Conditions Conditions `json:"conditions,omitempty"`
	// Admission is set while it has quota.
	Admission struct {
		ClusterQueue string `json:"clusterQueue,omitempty"`
	} `json:"admission,omitzero"`
	AdmissionChecks []AdmissionCheck `json:"admissionChecks,omitempty"`
}

// AdmissionCheck is something that must be "Ready" before a Workload with quota is admitted.
type AdmissionCheck struct {
	Name    string `json:"name"`
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

// DeepCopyObject implements [runtime.Object].
func (w *Workload) DeepCopyObject() runtime.Object { return deepCopy(w) }

// IsHeld reports whether the Workload waits to be admitted.
func (w *Workload) IsHeld() bool {
	conditions := w.Status.Conditions
	return w.DeletionTimestamp == nil && !conditions.Get(Admitted).IsTrue() && !conditions.Get(Finished).IsTrue()
}
