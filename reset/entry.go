package reset

import (
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/podset"
	"github.com/unschedwatch/unschedwatch/internal/record"
	"github.com/unschedwatch/unschedwatch/lister"
)

// podKey tells a pod from an earlier one of the same name.
type podKey struct {
	namespace, name string
	uid             types.UID
}

func keyOf(pod *v1.Pod) podKey { return podKey{pod.Namespace, pod.Name, pod.UID} }

// entry is what the loop knows about one pod. The engine's lock guards it.
type entry struct {
	target

	// busy is set while a request for the pod is in flight. A change that
	// arrives meanwhile is held, so that the reply is always taken in first.
	busy bool
	held *lister.Change
	// left is set once the lister no longer has the pod.
	left bool
	// followed is the outstanding reset, if there is one.
	followed *record.Record

	// place is the pod's place in the line for a reset, while it is in it.
	place *podset.Key
	// admitted is set from when the pod gets a slot under the cap until its
	// reset has been made or called off.
	admitted bool
	// slot is set while the pod counts against the cap.
	slot bool
	// urgent puts the pod ahead of resets in the work queue, which reads it.
	urgent atomic.Bool

	conflicts int
	failures  int
	lastErr   error
	// notBefore ends the backoff for any request, and noResetBefore the longer
	// one for resets, which a pod waits out without holding a slot.
	notBefore, noResetBefore time.Time

	rehearsed   *v1.Pod // The version that a dry run has reported.
	withholding withholding
}

func (en *entry) SortKey() podset.Key { return *en.place }

// inDoubt reports whether a write of ours may have landed unseen.
func (en *entry) inDoubt() bool { return en.outdated && len(en.unsure) > 0 }

// take applies a change from the lister, unless a reply has shown more.
func (en *entry) take(change lister.Change) {
	en.left = change.Departure != ""
	if en.deleted {
		return
	}
	if en.left && conditions.StateOf(change.Pod) != conditions.None {
		// The pod left with its old content. Only a read can tell where to.
		en.outdated = en.outdated || en.followed != nil
		return
	}
	if en.direct && isOlder(change.Pod, en.pod) && !en.left {
		return
	}
	if en.left || change.Pod.ResourceVersion != en.pod.ResourceVersion {
		en.outdated = en.inDoubt() // The watch has brought the version that caused a conflict.
	}
	en.pod, en.direct = change.Pod, false
}

// isOlder reports whether a is known to come before b. The versions of a fake
// clientset may not compare.
func isOlder(a, b *v1.Pod) bool {
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order < 0
}
