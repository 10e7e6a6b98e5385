// Package monitor is the long-running process: a pod cache with metrics, health
// checks and a status page. It can also follow the cluster in a model, and run
// the reset loop under a Lease.
package monitor

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/app/answers"
	"github.com/unschedwatch/unschedwatch/internal/app/report"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// Options configures [Run].
type Options struct {
	Version string
	// Context is that of the kubeconfig, if one was named.
	Context string
	Pods    lister.Options
	// Fit, if set, makes the monitor follow the cluster in a model with these options.
	Fit *fit.Options
	// Check, with Fit, has it also say what would get stuck.
	Check bool
	// AroundCheck, if set, is given each round of the checks to call. The process needs the most memory then.
	AroundCheck func(check func())
	// Reset must have its Policy and Clock set. The policy also defines what the
	// metrics call stale. Run feeds its Nodes, if set. The hooks are the monitor's.
	Reset reset.Options
	// Write runs the reset loop. With Lease, it runs only while that is held.
	Write bool
	Lease *Lease
	// Probe tells whether the API server answers.
	Probe func(context.Context) error
	// Metrics and Status may be nil. Run closes them.
	Metrics, Status net.Listener
}

type monitor struct {
	Options
	client  kubernetes.Interface
	clock   clock.WithTicker
	pods    *lister.Lister
	mirror  *mirror.Mirror // Nil without Fit.
	answers *answers.Keeper
	// checker and allPods are nil without Check. allPods is pods, unless that has only a selection.
	checker *answers.Checker
	allPods *lister.Lister
	causes  report.Causes
	trend   trend
	health  *health
	metrics *metrics
	recent  *recent
	writing atomic.Bool
}

func newMonitor(client kubernetes.Interface, options Options) (*monitor, error) {
	pods, err := lister.New(client, options.Pods)
	if err != nil {
		return nil, err
	}
	m := &monitor{Options: options, client: client, clock: options.Reset.Clock, pods: pods, causes: report.NewCauses(), recent: &recent{}}
	if options.Fit != nil {
		m.mirror = mirror.New(client, mirror.Options{Model: *options.Fit, ForChecks: options.Check})
	}
	selection := podset.Selection{Namespace: options.Pods.Namespace, Labels: options.Pods.Selector, SchedulerName: options.Pods.SchedulerName}
	m.health = &health{clock: m.clock, probe: options.Probe}
	lostAt := func() time.Time { return m.health.outage().Since }
	m.answers = answers.NewKeeper(answers.Options{Pods: pods, Selection: selection, Mirror: m.mirror, Context: m.Context, LostAt: lostAt})
	if options.Check {
		if m.allPods = pods; !selection.IsAll() {
			if m.allPods, err = lister.New(client, lister.Options{Trim: true}); err != nil {
				return nil, err
			}
		}
		m.checker = answers.NewChecker(m.answers, m.allPods, options.AroundCheck)
	}
	m.metrics = newMetrics(m)
	return m, nil
}

// Run works until ctx ends. It waits out an API server that is down, even at the
// start, but fails if its first list is answered with 401 or 403.
func Run(ctx context.Context, client kubernetes.Interface, options Options) error {
	m, err := newMonitor(client, options)
	if err != nil {
		return err
	}
	// The cache and the servers go on while resets are restored.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	background.Go(func() { _ = m.pods.Run(lasting) }) // Its own watch ends with nil.
	background.Go(func() { m.health.run(lasting, m.pods.Err) })
	background.Go(func() { m.serveMetrics(lasting) })
	background.Go(func() { m.serveStatus(lasting) })

	if err := m.pods.WaitForSync(ctx); err != nil {
		return unlessStopped(ctx, err)
	}
	watchErr := m.pods.Err
	if nodes := m.Reset.Nodes; nodes != nil {
		stopFollowing, err := nodes.Follow(ctx, client, m.pods)
		if err != nil {
			return unlessStopped(ctx, err)
		}
		defer stopFollowing()
		watchErr = func() error { return errors.Join(m.pods.Err(), nodes.Err()) }
	}
	defer m.followChanges(klog.FromContext(ctx))()
	m.health.markSynced(watchErr)
	// These start last, so that reading the cluster delays neither readiness nor a restore.
	background.Go(func() { m.answers.Run(lasting) })
	if m.checker != nil {
		go m.checker.Run(lasting) // One step of a simulation can take seconds, and must not hold up a stop.
		if m.allPods != m.pods {
			background.Go(func() { _ = m.allPods.Run(lasting) })
		}
	}
	background.Go(func() { m.health.every(lasting, sampleEvery, func() { m.countAndSample(m.clock.Now()) }) })

	switch {
	case !m.Write:
		<-ctx.Done()
		return nil
	case m.Lease == nil:
		return m.lead(ctx, lasting)
	default:
		return m.Lease.hold(ctx, client, m)
	}
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // A stop that was asked for is no failure.
	}
	return err
}
