// Package soak runs the reset loop against a real scheduler while pods and nodes
// come and go, faults strike and the process is killed. It does so with the
// library, and again with the command. A watcher on etcd checks every version of
// every pod.
//
// The seed fixes what happens and in which order, but not how it interleaves.
package soak

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of every random choice")
	minResets = flag.Int("resets", 300, "go on until there have been this many resets")
	minKills  = flag.Int("kills", 5, "go on until the writer has been killed this often")
	steady    = flag.Duration("steady", 0, "then run one writer for this long, and check that its memory is flat")
)

const (
	namespace = "soak"
	user      = "writer"

	olderThan      = 2 * time.Second
	restoreAfter   = 2 * time.Second
	cooldown       = time.Second
	maxOutstanding = 150
	writeQPS       = 50
	workers        = 8

	// slack is what a starved machine may add to a restore. The scheduler's own
	// retry, which would also end a reset, is minutes away.
	slack = 15 * time.Second
	// patience bounds the recovery from a fault, backoff and time-outs included.
	patience = 5 * time.Minute
)

func TestMain(m *testing.M) {
	if config := os.Getenv(writerEnv); config != "" {
		os.Exit(writerMain(config))
	}
	m.Run()
}

type soak struct {
	*controlplane.Cluster
	t       *testing.T
	proxy   *proxy.Proxy
	pace    *pace
	watcher *watcher
	world   *world
	writer  *supervisor
}

func TestSoak(t *testing.T) {
	s := start(t)
	s.writer = supervise(t, s.proxy.Config().Host, s.Dir)
	faults, kills := rand.New(rand.NewPCG(*seed, 1)), rand.New(rand.NewPCG(*seed, 2))
	// Whether one round has the scheduler place a pod that was reset is down to chance, so it gets a few.
	const roundsForABind = 5
	awaitsBind := func(round int) bool { return s.watcher.totals().bindsAfterReset == 0 && round <= roundsForABind }
	for round := 1; awaitsBind(round) || s.watcher.totals().resets < *minResets || s.writer.kills < *minKills; round++ {
		stopKilling := background(t, func(ctx context.Context) { s.writer.killAtRandom(ctx, kills) })
		s.strike(faults, append(s.requestFaults(), s.clusterFaults()...))
		stopKilling()
		recovery := s.checkCalm()
		t.Logf("round %d: %d kills, %+v; recovered in %v", round, s.writer.kills, s.watcher.totals(), recovery.Round(100*time.Millisecond))
	}
	if *steady > 0 {
		s.checkMemory(faults)
		t.Logf("steady: recovered in %v", s.checkCalm().Round(100*time.Millisecond))
	}
	s.requireNoViolation()
	assert.Positive(t, s.watcher.totals().bindsAfterReset, "the scheduler placed no pod that had been reset")
	t.Logf("Kubernetes %s, seed %d: %d kills, %+v, at most %d writes in one second",
		s.Version, *seed, s.writer.kills, s.watcher.totals(), s.pace.busiestSecond())
}

func start(t *testing.T) *soak {
	ctx := t.Context()
	cluster, err := controlplane.Start(ctx)
	require.NoError(t, err)
	t.Cleanup(cluster.Stop)
	_, err = cluster.Client.CoreV1().Namespaces().Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	require.NoError(t, err)
	config, err := cluster.NewUser(ctx, namespace, user, append(controlplane.LeastRules(),
		rbacv1.PolicyRule{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"}}))
	require.NoError(t, err)

	s := &soak{Cluster: cluster, t: t, pace: &pace{}, watcher: watchEtcd(t, cluster.EtcdURL), world: &world{client: cluster.Client}}
	s.startScheduler()
	s.proxy, err = proxy.Start(config)
	require.NoError(t, err)
	t.Cleanup(s.proxy.Stop)
	s.setFault(nil)

	random := rand.New(rand.NewPCG(*seed, 3))
	require.NoError(t, s.world.populate(ctx, random))
	background(t, func(ctx context.Context) { s.world.churn(ctx, random) })
	return s
}

func (s *soak) startScheduler() {
	require.NoError(s.t, s.StartScheduler(s.t.Context(), "--kube-api-qps=200", "--kube-api-burst=200"))
}

// reviveScheduler does what a kubelet would. The scheduler of 1.37 can declare
// its cache corrupt and exit, when it relists pods that namesakes have replaced.
func (s *soak) reviveScheduler() {
	if log, exited := s.SchedulerExited(); exited {
		s.t.Logf("restarting the scheduler, whose log ends:\n%s", log)
		s.startScheduler()
	}
}

// background runs run until the returned function, or the test's end, stops it.
func background(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// pause returns false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (s *soak) requireNoViolation() {
	s.t.Helper()
	violations := append(s.watcher.violationsSoFar(), s.pace.violations()...)
	require.Empty(s.t, violations[:min(len(violations), 10)], "%d violations in all, with seed %d", len(violations), *seed)
	require.False(s.t, s.t.Failed())
}

func (s *soak) until(what string, holds func() bool) {
	s.t.Helper()
	for start := time.Now(); !holds(); time.Sleep(200 * time.Millisecond) {
		s.requireNoViolation()
		s.reviveScheduler()
		require.Less(s.t, time.Since(start), patience, "invariant 4: gave up waiting until %s", what)
	}
}

// checkCalm checks invariant 4, once the faults have stopped. The writer that
// lived through the last of them has to recover without a restart. It returns
// how long that took.
func (s *soak) checkCalm() (recovery time.Duration) {
	healed := time.Now()
	s.until("the lister agrees with the API server", s.listerAgrees)
	caughtUp := time.Now()
	s.until("the resets from before have ended", func() bool { return s.watcher.outstandingBefore(healed) == 0 })
	recovery = time.Since(healed)
	s.until("the resets from the recovery have ended", func() bool { return s.watcher.outstandingBefore(caughtUp) == 0 })

	from, resets := time.Now(), s.watcher.totals().resets
	s.watcher.holdToDeadline(from)
	defer s.watcher.holdToDeadline(time.Time{})
	s.until("there are new resets", func() bool { return s.watcher.totals().resets >= resets+100 })
	to := time.Now()
	s.until("the new resets have ended", func() bool { return s.watcher.outstandingBefore(to) == 0 })
	s.requireNoViolation()
	return recovery
}

// listerAgrees reports whether the lister has just the pods that the API server
// has, none in an older version. The writer and the scheduler go on meanwhile.
func (s *soak) listerAgrees() bool {
	defer s.world.freeze()()
	pods, err := s.Client.CoreV1().Pods(namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName="})
	require.NoError(s.t, err)
	time.Sleep(300 * time.Millisecond)
	cached, err := s.writer.pods(s.t.Context())
	return err == nil && len(cached) == len(pods.Items) && !slices.ContainsFunc(pods.Items, func(pod v1.Pod) bool {
		order, err := resourceversion.CompareResourceVersion(cached[pod.UID], pod.ResourceVersion)
		return err != nil || order < 0
	})
}

// checkMemory keeps one writer alive under faults, and compares its least live
// heap in the last third of the time with that in the first. A leak raises that
// floor. The heap above it swings by a third, because the loop keeps the whole
// pods from its replies for as long as its watch is cut.
func (s *soak) checkMemory(random *rand.Rand) {
	var heap, goroutines []uint64
	starts, resets := s.writer.startCount(), s.watcher.totals().resets
	for start := time.Now(); time.Since(start) < *steady; {
		for _, f := range s.requestFaults() {
			s.strike(random, []fault{f})
			m, err := s.writer.memory(s.t.Context())
			require.NoError(s.t, err)
			heap, goroutines = append(heap, m.Heap), append(goroutines, m.Goroutines)
		}
	}
	require.Equal(s.t, starts, s.writer.startCount(), "the writer was restarted")
	ends := func(samples []uint64) (first, last uint64) {
		third := len(samples) / 3
		return slices.Min(samples[:third]), slices.Min(samples[len(samples)-third:])
	}
	heapBefore, heapAfter := ends(heap)
	before, after := ends(goroutines)
	s.t.Logf("steady: %d resets; least live heap %d kB, then %d kB; %d goroutines, then %d",
		s.watcher.totals().resets-resets, heapBefore/1000, heapAfter/1000, before, after)
	assert.LessOrEqual(s.t, heapAfter, heapBefore+heapBefore/10, "live heap")
	assert.LessOrEqual(s.t, after, before+2*workers, "goroutines, two of which serve each connection")
}
