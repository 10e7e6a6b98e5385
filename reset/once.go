package reset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/unschedwatch/unschedwatch/internal/feed"
	"github.com/unschedwatch/unschedwatch/internal/podset"
	"github.com/unschedwatch/unschedwatch/internal/record"
)

// Once makes one pass over pods: it restores the resets that are overdue, and
// then resets the stale verdicts, oldest first. It returns a result for each pod
// that was overdue or stale, in that order, and does not modify pods.
//
// Once does not stay to restore what it resets. Such a reset lasts until the
// scheduler answers, or until a later pass is given the pod. So pass pods in the
// Reset state too; only those count against [Options.MaxOutstanding].
//
// One pod's failure does not stop the others: the results are complete, and the
// error wraps [ErrWriteFailed]. If ctx ends, requests in flight get ten seconds
// to finish, the remaining pods are skipped, and the error wraps ctx's.
//
// client may be nil for a dry run, except with [OnNewNodes].
func Once(ctx context.Context, client kubernetes.Interface, pods []*v1.Pod, options Options) ([]Result, error) {
	w, err := newWriter(client, options)
	if err != nil {
		return nil, err
	}
	if w.unfed != nil {
		nodes, err := feed.Nodes(client).List(ctx)
		if err != nil {
			return nil, err
		}
		w.rules.nodes.Load(nodes, pods)
	}
	requests, cancel := w.outlive(ctx)
	defer cancel()

	var serial sync.Mutex
	report := func(r Result) Result {
		serial.Lock()
		defer serial.Unlock()
		w.OnResult(r)
		return r
	}
	p := newPass(w, pods,
		func(pod *v1.Pod, a action) Result { return report(w.attempt(ctx, requests, &target{pod: pod}, a)) },
		func(r Result) { report(r) })
	p.restore(ctx)
	p.reset(ctx)
	return p.results, errors.Join(failure(p.results), p.interruption(ctx))
}

// pass is the order of work in one pass over a snapshot of pods.
type pass struct {
	*writer
	// do works on one pod and reports the result. report is for the rest.
	do     func(*v1.Pod, action) Result
	report func(Result)

	overdue, stale []*v1.Pod
	outstanding    int
	results        []Result
}

func newPass(w *writer, pods []*v1.Pod, do func(*v1.Pod, action) Result, report func(Result)) *pass {
	p := &pass{writer: w, do: do, report: report}
	now := w.Clock.Now()
	seen := make(map[podKey]bool, len(pods))
	for _, pod := range pods {
		if pod == nil || seen[keyOf(pod)] {
			continue
		}
		seen[keyOf(pod)] = true
		if isOutstanding(pod, record.Of(pod)) {
			p.outstanding++
		}
		if d := w.rules.decide(pod, now); d.action == restoreVerdict {
			p.overdue = append(p.overdue, pod)
		} else if d.stale {
			p.stale = append(p.stale, pod)
		}
	}
	podset.Sort(p.overdue, verdictTime)
	podset.Sort(p.stale, verdictTime)
	return p
}

func (p *pass) restore(ctx context.Context) {
	for _, r := range p.batch(ctx, p.overdue, restoreVerdict) {
		if r.Outcome != Failed {
			p.outstanding--
		}
	}
}

// reset works in batches that would just fill the cap, so that the place of a
// pod that is skipped or refused goes to the next in line.
func (p *pass) reset(ctx context.Context) {
	rest := p.stale
	for len(rest) > 0 && (p.MaxOutstanding == 0 || p.outstanding < p.MaxOutstanding) {
		n := len(rest)
		if p.MaxOutstanding > 0 {
			n = min(n, p.MaxOutstanding-p.outstanding)
		}
		for _, r := range p.batch(ctx, rest[:n], resetVerdict) {
			mayHaveLanded := r.Outcome == Failed && !isRefusal(r.Err)
			if r.Outcome == Reset || mayHaveLanded || isOutstanding(r.Pod, record.Of(r.Pod)) {
				p.outstanding++
			}
		}
		rest = rest[n:]
	}
	for _, pod := range rest {
		r := skipped(pod, fmt.Sprintf("the cap of %d outstanding resets is reached", p.MaxOutstanding))
		if d := p.rules.decide(pod, p.Clock.Now()); d.action == leave {
			r.Detail = d.why
		}
		p.report(r)
		p.results = append(p.results, r)
	}
}

func (p *pass) batch(ctx context.Context, pods []*v1.Pod, a action) []Result {
	results := make([]Result, len(pods))
	// Every pod gets a result: once ctx has ended, do skips.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), p.Workers, len(pods), func(i int) {
		results[i] = p.do(pods[i], a)
	})
	p.results = append(p.results, results...)
	return results
}

// interruption returns ctx's error if that made the pass leave a pod out.
func (p *pass) interruption(ctx context.Context) error {
	if slices.ContainsFunc(p.results, func(r Result) bool { return r.Outcome == Skipped && r.Detail == whyInterrupted }) {
		if err := ctx.Err(); err != nil {
			return err
		}
		return context.DeadlineExceeded // The pace would have run past it.
	}
	return nil
}
