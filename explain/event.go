package explain

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

const (
	failedCreate       = catalog.FailedCreate
	provisioningFailed = catalog.ProvisioningFailed
)

// event is what is kept of an Event.
type event struct {
	reason, message string
	// autoscaler is the one that wrote it, if one did.
	autoscaler string
	// name is that of its object. about tells that from an earlier one of the same name, and may be empty.
	name        string
	about       types.UID
	first, last time.Time
}

func (r *relatedIndex) addEvent(e *v1.Event) {
	source := autoscaler.SourceOf(e)
	for _, name := range autoscaler.GrownGroups(e.Message) {
		put(&r.grown, name, true)
	}
	first, last := autoscaler.FirstSeen(e), autoscaler.LastSeen(e)

	key := objectKey{e.InvolvedObject.Kind, cmp.Or(e.InvolvedObject.Namespace, e.Namespace), e.InvolvedObject.Name}
	if e.Reason == catalog.Preempted {
		put(&r.preemptions, key.namespace, append(r.preemptions[key.namespace], preemptionOf(e, last)))
		return
	}
	if source != "" && key.kind != podKind { // Its status or its NodeClaims, wherever they are.
		key = objectKey{kind: source}
	}
	put(&r.events, key, append(r.events[key], event{e.Reason, e.Message, source, e.InvolvedObject.Name, e.InvolvedObject.UID, first, last}))
}

// eventsAbout leaves out the Events of an earlier object with the same name.
func (r *relatedIndex) eventsAbout(kind string, object metav1.Object) []event {
	return slices.DeleteFunc(slices.Clone(r.events[objectKey{kind, object.GetNamespace(), object.GetName()}]), func(e event) bool {
		if e.about != "" && object.GetUID() != "" {
			return e.about != object.GetUID()
		}
		return e.last.Before(object.GetCreationTimestamp().Time)
	})
}

// latest returns the last Event with one of some reasons, or nil. Times are in whole
// seconds, so ties go to the reason that is given last, and then by the message.
func latest(events []event, reasons ...string) *event {
	var found *event
	for i, e := range events {
		if !slices.Contains(reasons, e.reason) {
			continue
		}
		if found == nil || cmp.Or(e.last.Compare(found.last), slices.Index(reasons, e.reason)-slices.Index(reasons, found.reason), cmp.Compare(e.message, found.message)) > 0 {
			found = &events[i]
		}
	}
	return found
}
