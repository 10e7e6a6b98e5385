package catalog

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/kube/nodeset"
)

// The reasons of the Events that are read, besides the autoscalers'.
const (
	FailedCreate       = "FailedCreate"
	ProvisioningFailed = "ProvisioningFailed"
	Preempted          = "Preempted"
)

// reduceNode keeps the conditions that say since when the node could hold a pod, and those that tell of trouble.
func reduceNode(node *v1.Node) bool {
	var kept []v1.NodeCondition
	for _, c := range node.Status.Conditions {
		switch {
		case !nodeset.IsHealthy(c):
			kept = append(kept, c)
		case c.Type == v1.NodeReady, c.Type == v1.NodeNetworkUnavailable:
			kept = append(kept, v1.NodeCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime})
		}
	}
	node.Status.Conditions = kept
	return true
}

// reducePod keeps the verdict of a pod that has no node and the time at which it was written, that one which has
// a node is not ready, and of any pod whether a resize was refused. The rest of managedFields could name the pod's variables.
func reducePod(pod *v1.Pod) bool {
	isBound := pod.Spec.NodeName != ""
	var kept []v1.PodCondition
	for _, c := range pod.Status.Conditions {
		switch {
		case c.Type == v1.PodResizePending, c.Type == v1.PodScheduled && !isBound:
			kept = append(kept, c)
		case c.Type == v1.PodReady && isBound && c.Status != v1.ConditionTrue:
			kept = append(kept, v1.PodCondition{Type: c.Type, Status: c.Status})
		}
	}
	pod.Status.Conditions = kept
	entries := []metav1.ManagedFieldsEntry(nil)
	if !isBound {
		if at, known := record.VerdictWrittenAt(pod); known {
			entries = append(entries, metav1.ManagedFieldsEntry{Time: &metav1.Time{Time: at}, FieldsV1: record.MessageFields()})
		}
	}
	pod.ManagedFields = entries
	return true
}

func reduceEvent(event *v1.Event) bool {
	if event.Name == "" { // One that was written by hand must not replace another.
		event.Name = fmt.Sprint(event.InvolvedObject, event.Reason, event.Message, event.FirstTimestamp, event.LastTimestamp, event.EventTime)
	}
	return event.Reason == FailedCreate || event.Reason == ProvisioningFailed || event.Reason == Preempted || autoscaler.SourceOf(event) != ""
}

// AsCoreEvent returns an Event of events.k8s.io as the core API shows it.
func AsCoreEvent(e *eventsv1.Event) *v1.Event {
	core := &v1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related, Reason: e.Reason, Message: e.Note,
		Source: e.DeprecatedSource, ReportingController: e.ReportingController,
		FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp, EventTime: e.EventTime,
	}
	if e.Series != nil {
		core.Series = &v1.EventSeries{LastObservedTime: e.Series.LastObservedTime}
	}
	return core
}

// reduceReplicaSet leaves little of a template that is a Deployment's, since that keeps many ReplicaSets.
func reduceReplicaSet(set *appsv1.ReplicaSet) bool {
	if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.Kind == "Deployment" {
		set.Spec.Template.Spec = v1.PodSpec{SchedulerName: set.Spec.Template.Spec.SchedulerName}
	}
	return true
}

// reduceNodeClaim leaves little of one whose node is in use, since there is one for each node.
func reduceNodeClaim(claim *custom.NodeClaim) bool {
	claim.Status.Conditions = slices.DeleteFunc(claim.Status.Conditions, func(c custom.Condition) bool {
		return c.Type != custom.Launched && c.Type != custom.Registered && c.Type != custom.Initialized
	})
	if claim.Status.Conditions.Get(custom.Initialized).IsTrue() {
		claim.Labels = map[string]string{custom.NodePoolLabel: claim.Labels[custom.NodePoolLabel]}
		claim.Spec, claim.Status.Allocatable = custom.NodeClaimSpec{}, nil
	}
	return true
}

// reduceWorkload leaves nothing but the name of one that has finished. It is kept, so that a watch sees it replace the one that waited.
func reduceWorkload(w *custom.Workload) bool {
	if finished := w.Status.Conditions.Get(custom.Finished); finished.IsTrue() {
		w.OwnerReferences, w.Spec = nil, custom.WorkloadSpec{}
		w.Status = custom.WorkloadStatus{Conditions: custom.Conditions{{Type: finished.Type, Status: finished.Status}}}
	}
	return true
}
