package reset

import (
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/newnodes"
	"github.com/unschedwatch/unschedwatch/lister"
)

// NodesOptions configures [OnNewNodes].
type NodesOptions struct {
	// Settle is how long nothing is reset after the node became usable, and
	// after the scheduler's latest write to any selected pod. Zero means
	// [DefaultSettle]. [Off] does not wait.
	Settle time.Duration
	// Informer, if set, is a node informer that the host program runs. A [Loop]
	// then opens no node watch. [Once] always lists nodes.
	Informer lister.Informer
}

// OnNewNodes makes a verdict stale when a node that could hold the pod, if it
// were empty, became usable at or after the verdict's time, and the scheduler
// has not written the verdict since. A working scheduler rewrites its verdicts
// after a new node, so under this policy it causes no resets.
//
// A usable node is Ready, uncordoned, not being deleted and has its network.
// Uncordoning, and changes to taints, labels and capacity, leave no timestamp:
// a Loop dates them when it sees them, and Once cannot.
//
// The policy learns about nodes from the Loop or the call of Once that uses it,
// which needs the right to list (and for a Loop, watch) nodes. Until then it
// finds nothing stale.
func OnNewNodes(options NodesOptions) Policy { return &nodesPolicy{options: options} }

type nodesPolicy struct {
	options NodesOptions
	latest  atomic.Pointer[newnodes.Tracker] // Answers callers of IsStale.
}

func (p *nodesPolicy) StaleAt(pod *v1.Pod, verdict time.Time) (time.Time, bool) {
	if tracker := p.latest.Load(); tracker != nil {
		return tracker.StaleAt(pod, verdict)
	}
	return time.Time{}, false
}
