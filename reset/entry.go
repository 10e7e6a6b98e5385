package reset

import (
	"context"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/lister"
)

// phase is what a pod waits for. docs/architecture.md draws the transitions.
type phase int

const (
	idle        phase = iota // A change, or the time when its verdict goes stale.
	queued                   // A slot under the cap and a worker, to be reset.
	outstanding              // The scheduler's answer to its reset, or the deadline.
	urgent                   // A worker, for a restore, or a read or write that cleans up.
	inFlight                 // The reply to its one request.
	backingOff               // The end of the pause after a failure.
	finished                 // Nothing: the engine has let go of it.
)

// source says how far an entry's copy of its pod can be trusted.
type source int

const (
	fromCache  source = iota // It came from the lister or the caller, and may be trimmed.
	fromServer               // It came in a reply, and may be ahead of the lister.
	outdated                 // The server may have a later version.
	deleted                  // The pod no longer exists. A namesake is another pod.
)

// owner says who made a pod's outstanding reset.
type owner int

const (
	nobody owner = iota // No reset is outstanding.
	thisRun
	anotherRun
)

// podKey tells a pod from an earlier one of the same name.
type podKey struct {
	namespace, name string
	uid             types.UID
}

func keyOf(pod *v1.Pod) podKey { return podKey{pod.Namespace, pod.Name, pod.UID} }

// entry is what the engine knows about one pod.
type entry struct {
	pod    *v1.Pod
	source source
	// departed is set while the lister does not have the pod.
	departed bool

	phase phase
	// place orders the pod in the queue of its phase, if that has one.
	place podset.Key
	// While in flight, cancel ends the request, and deferred is a change that has
	// come meanwhile and is applied after the reply.
	cancel   context.CancelFunc
	deferred *lister.Change
	backoff  backoff

	// record is the latest that the pod has carried. It outlasts the
	// annotation, so that a reset can be restored from memory.
	record  record.Record
	resetBy owner
	// dropsRecord is set once a reset has been stored without its record.
	dropsRecord bool
	// unconfirmed are writes that may have landed, but have not been seen to.
	unconfirmed []write

	// owed is the action that the pod is owed a [Result] for, or leave.
	owed action
	// result is the pod's item in the engine's results, once it has one.
	result *Result
	// dryRunUntil is set once a dry run has reported this version of the pod.
	// The pod holds a slot until then, as it would after a real reset.
	dryRunUntil time.Time
	withholding withholding
}

func (en *entry) SortKey() podset.Key { return en.place }

func (en *entry) byAge() podset.Key { return podset.KeyOf(en.pod, verdictTime(en.pod, en.record)) }

// inDoubt reports whether only a read can tell what became of a write.
func (en *entry) inDoubt() bool { return en.source == outdated && len(en.unconfirmed) > 0 }

// applyChange takes in a change from the lister, unless a reply has shown more.
func (en *entry) applyChange(change lister.Change) {
	en.departed = change.Departure != ""
	switch {
	case en.source == deleted:
	case en.departed && conditions.StateOf(change.Pod) != conditions.None:
		en.source = outdated // The watch gave its old content, and not where it went.
	case en.source != fromCache && isOlder(change.Pod, en.pod):
	case en.source == outdated && change.Pod.ResourceVersion == en.pod.ResourceVersion:
	default:
		if change.Pod.ResourceVersion != en.pod.ResourceVersion {
			en.dryRunUntil = time.Time{}
		}
		en.pod, en.source = change.Pod, fromCache
	}
}

// isOlder reports whether a is known to come before b. The versions of a fake
// clientset may not compare.
func isOlder(a, b *v1.Pod) bool {
	// apimachinery compares them only from v0.35, and a host may pin v0.34.
	first, errA := strconv.ParseUint(a.ResourceVersion, 10, 64)
	second, errB := strconv.ParseUint(b.ResourceVersion, 10, 64)
	return errA == nil && errB == nil && first < second
}
