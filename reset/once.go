package reset

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/lister"
)

// Once makes one pass over pods: it restores the resets that are overdue, and
// then resets the stale verdicts, oldest first. It returns a result for each pod
// that was overdue or stale, in that order, and does not modify pods.
//
// Once does not stay to restore what it resets, as [Loop.RunOnce] does. Such a
// reset lasts until the scheduler answers, or until a later pass is given the
// pod. So pass pods in the Reset state too; only those count against
// [Options.MaxOutstanding].
//
// One pod's failure does not stop the others: the results are complete, and the
// error wraps [ErrWriteFailed]. If ctx ends, resets in flight get ten seconds to
// finish, the remaining pods are skipped, and the error wraps ctx's.
//
// client may be nil for a dry run, except with [OnNewNodes].
func Once(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod, options Options) ([]Result, error) {
	c, err := newConfig(client, options)
	if err != nil {
		return nil, err
	}
	if c.onNewNodes != nil {
		if err := c.onNewNodes.load(ctx, c, pods); err != nil {
			return nil, err
		}
	}
	if err := c.Nodes.verify(ctx, client, pods); err != nil {
		return nil, err
	}
	e := newEngine(ctx, c, false)
	for _, pod := range pods {
		if pod != nil {
			e.observe(lister.Change{Pod: pod})
		}
	}
	return e.run(passing)
}
