package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// patience bounds every wait. It is long, since no test measures speed.
const patience = 2 * time.Minute

// longAgo dates verdicts that are stale under the default policy.
var longAgo = time.Now().Add(-time.Hour).Truncate(time.Second)

// env is one test's namespace on a cluster.
type env struct {
	*controlplane.Cluster
	t   *testing.T
	ctx context.Context
	ns  string
}

func inNamespace(t *testing.T, c *controlplane.Cluster) *env {
	t.Helper()
	ns, err := c.Client.CoreV1().Namespaces().Create(t.Context(), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	return &env{c, t, t.Context(), ns.Name}
}

// namespace creates one, on a cluster that the test has to itself.
func (e *env) namespace(name string) *env {
	e.t.Helper()
	must(e.Client.CoreV1().Namespaces().Create(e.ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{}))(e.t)
	return &env{e.Cluster, e.t, e.ctx, name}
}

// onShared runs the test in parallel, in a namespace of the shared cluster.
func onShared(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	return inNamespace(t, shared)
}

// onOwnCluster is for tests that need nodes, a scheduler or an outage.
func onOwnCluster(t *testing.T) *env {
	t.Helper()
	t.Parallel()
	return borrowCluster(t)
}

// borrowCluster is like onOwnCluster, for a test that does not run in parallel.
func borrowCluster(t *testing.T) *env {
	t.Helper()
	loan, err := spare.Borrow(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { spare.Return(context.WithoutCancel(t.Context()), loan) })
	return inNamespace(t, loan.Cluster)
}

func withScheduler(t *testing.T) *env {
	t.Helper()
	e := onOwnCluster(t)
	require.NoError(t, e.StartScheduler(e.ctx))
	return e
}

func withControllers(t *testing.T) *env {
	t.Helper()
	e := withScheduler(t)
	require.NoError(t, e.StartControllers(e.ctx))
	return e
}

// must fails the test if the call whose results it is given has failed.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func (e *env) pod(name string, options ...podtest.Option) *v1.Pod {
	e.t.Helper()
	return must(e.CreatePod(e.ctx, podtest.Pod(name, append(options, podtest.In(e.ns))...)))(e.t)
}

func (e *env) stalePod(name string, options ...podtest.Option) *v1.Pod {
	e.t.Helper()
	return e.pod(name, append([]podtest.Option{podtest.Verdict(longAgo)}, options...)...)
}

func (e *env) manyPods(prefix string, n int, options ...podtest.Option) {
	e.t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		pod := podtest.With(podtest.Pod(fmt.Sprintf("%s-%04d", prefix, i), options...), podtest.In(e.ns))
		group.Go(func() error { _, err := e.CreatePod(e.ctx, pod); return err })
	}
	require.NoError(e.t, group.Wait())
}

func (e *env) setStatus(name string, options ...podtest.Option) {
	e.t.Helper()
	must(e.PatchStatus(e.ctx, podtest.Pod(name, append(options, podtest.In(e.ns))...)))(e.t)
}

func (e *env) get(name string) *v1.Pod {
	e.t.Helper()
	return must(e.Client.CoreV1().Pods(e.ns).Get(e.ctx, name, metav1.GetOptions{}))(e.t)
}

func (e *env) delete(name string) {
	e.t.Helper()
	require.NoError(e.t, e.Client.CoreV1().Pods(e.ns).Delete(e.ctx, name, *metav1.NewDeleteOptions(0)))
}

func (e *env) inState(states ...conditions.State) []*v1.Pod {
	e.t.Helper()
	return must(lister.Fetch(e.ctx, e.Client, lister.Options{Namespace: e.ns, Trim: true}, states...))(e.t)
}

// everReset returns the waiting pods that carry a record.
func (e *env) everReset() (names []string) {
	for _, pod := range e.inState(conditions.States()...) {
		if record.Of(pod).Valid() {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (e *env) node(name, cpu string, options ...func(*v1.Node)) {
	e.t.Helper()
	must(e.Client.CoreV1().Nodes().Create(e.ctx, podtest.Node(name, cpu, time.Now(), options...), metav1.CreateOptions{}))(e.t)
}

// until polls on the test's own goroutine, so holds may use require.
// If it gives up, it prints the pods, claims and Events of the test's namespace.
func (e *env) until(what string, holds func() bool) {
	e.t.Helper()
	for start, pause := time.Now(), 20*time.Millisecond; !holds(); pause = min(2*pause, 500*time.Millisecond) {
		if time.Since(start) > patience {
			e.t.Errorf("gave up waiting until %s", what)
			e.t.Fatal(e.kubectl("get", "pods,persistentvolumeclaims,events", "-o", "wide", "--request-timeout=10s"))
		}
		time.Sleep(pause)
	}
}

func (e *env) untilCount(state conditions.State, n int) {
	e.t.Helper()
	e.until(fmt.Sprintf("%d pods are %s", n, state), func() bool { return len(e.inState(state)) == n })
}

// nextSecond returns just after the real clock's next whole second, for steps
// that the API server must date differently.
func nextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1050 * time.Millisecond)))
}

// user returns the config of a new user with only the given rights, in the namespace.
func (e *env) user(name string, rules ...rbacv1.PolicyRule) *rest.Config {
	e.t.Helper()
	config := must(e.NewUser(e.ctx, e.ns, name, rules))(e.t)
	if slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods") }) {
		e.untilMayList(config, e.ns)
	}
	return config
}

// untilMayList waits for the authorizer to learn of a new binding.
func (e *env) untilMayList(config *rest.Config, namespace string) {
	client := e.client(config)
	e.until("RBAC applies", func() bool {
		_, err := client.CoreV1().Pods(namespace).List(e.ctx, metav1.ListOptions{Limit: 1})
		return err == nil
	})
}

func (e *env) client(config *rest.Config) kubernetes.Interface {
	return must(kubernetes.NewForConfig(config))(e.t)
}

func (e *env) proxy(config *rest.Config) *proxy.Proxy {
	p := must(proxy.Start(config))(e.t)
	e.t.Cleanup(p.Stop)
	return p
}

// kubeconfig returns a flag that makes the command use config, in the namespace.
func (e *env) kubeconfig(config *rest.Config) string {
	path := filepath.Join(e.t.TempDir(), "kubeconfig")
	require.NoError(e.t, controlplane.WriteKubeconfig(path, config, e.ns))
	return "--kubeconfig=" + path
}

// background runs run until the returned function, or the test's end, stops it.
func (e *env) background(run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(e.ctx))
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceValue(func() error { cancel(); return <-done })
	e.t.Cleanup(func() { _ = stop() })
	return stop
}

// running is a loop at work, with what its hooks have heard.
type running struct {
	*reset.Loop
	pods *lister.Lister
	stop func() error

	mu      sync.Mutex
	results map[reset.Outcome][]string
	endings map[string]reset.Outcome
}

func (e *env) loop(client kubernetes.Interface, from lister.Options, options reset.Options) *running {
	e.t.Helper()
	r := &running{results: map[reset.Outcome][]string{}, endings: map[string]reset.Outcome{}}
	options.OnResult = func(result reset.Result) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.results[result.Outcome] = append(r.results[result.Outcome], result.Pod.Name)
	}
	options.OnEnd = func(end reset.Ending) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.endings[end.Pod.Name] = end.Outcome
	}
	from.Namespace = e.ns
	r.pods = must(lister.New(client, from))(e.t)
	r.Loop = must(reset.NewLoop(client, r.pods, options))(e.t)
	stopLister, stopLoop := e.background(r.pods.Run), e.background(r.Run)
	r.stop = func() error { defer func() { assert.NoError(e.t, stopLister()) }(); return stopLoop() }
	e.until("the loop runs", func() bool { _, err := r.Demand(); return err == nil })
	return r
}

func (r *running) with(outcome reset.Outcome) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]string{}, r.results[outcome]...)
}

func (r *running) ending(name string) reset.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.endings[name]
}

// tool finds a program that only some tests need.
func tool(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("UNSCHEDWATCH_REQUIRE_TOOLS"), "%s is not on PATH", names[0])
	t.Skipf("%s is not on PATH", names[0])
	return ""
}
