package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

func TestWaitReadsAfreshBeforeItTimesOut(t *testing.T) {
	e := onShared(t)
	pod, p := e.stalePod("pod"), e.proxy(e.Config)
	p.Set(proxy.On("watch pods", proxy.Silent))
	waiting := e.start("wait", "pod", "--for=scheduled", "--timeout=10s", e.kubeconfig(p.Config()))
	waiting.untilLogs("Unschedulable")
	require.NoError(t, e.Bind(e.ctx, pod, "node"))
	e.succeeds(waiting.result())
}

func TestWaitLogsNothingOfClientGoInAnOutage(t *testing.T) {
	e := onShared(t)
	pod, p := e.stalePod("pod"), e.proxy(e.Config)
	waiting := e.start("wait", "pod", "--for=scheduled", e.kubeconfig(p.Config()))
	waiting.untilLogs("Unschedulable")
	for _, fault := range []proxy.Fault{proxy.Status(http.StatusServiceUnavailable), proxy.Expired, cutShort} {
		requests := len(p.Requests(""))
		p.Set(fault)
		p.Cut()
		e.until("it has tried again", func() bool { return len(p.Requests("")) > requests })
	}
	require.NoError(t, e.Bind(e.ctx, pod, "node"))
	p.Set(nil)
	assert.NotRegexp(t, `(?m)^[IWE]\d{4} `, e.succeeds(waiting.result()).stderr)
}

// cutShort ends a reply before the length that it has announced.
func cutShort(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Length", "100")
	_, _ = io.WriteString(w, "{")
}

// TestQuietEventsAreListedOnce has etcd forget all versions up to the one at which the Events were listed.
func TestQuietEventsAreListedOnce(t *testing.T) {
	t.Parallel()
	cluster := must(controlplane.Start(t.Context()))(t) // No other test can use it after the compaction.
	t.Cleanup(cluster.Stop)
	e := inNamespace(t, cluster)
	p := e.proxy(e.Config)
	e.monitor("monitor", "--fit", e.kubeconfig(p.Config())).untilMetric("fit_current", 1)
	requests := func(what string) []proxy.Request { // The scheduler's Events on preemption have a stream of their own.
		return slices.DeleteFunc(p.Requests(what), func(r proxy.Request) bool { return strings.Contains(r.Query.Get("fieldSelector"), "reason=Preempted") })
	}
	untilWatch := func(n int) (version int64) {
		e.until(fmt.Sprint("Events are watched for the time ", n), func() bool { return len(requests("watch events")) >= n })
		return must(strconv.ParseInt(requests("watch events")[n-1].Query.Get("resourceVersion"), 10, 64))(t)
	}
	listedAt := untilWatch(1)
	e.pod("other")

	// A watch that ends early gets no checkpoint, and the next one takes a new one.
	p.Cut()
	require.Equal(t, listedAt, untilWatch(2))
	checkpoint := untilWatch(3)
	require.Greater(t, checkpoint, listedAt)
	etcd := must(clientv3.New(clientv3.Config{Endpoints: []string{e.EtcdURL}}))(t)
	defer func() { _ = etcd.Close() }()
	must(etcd.Compact(e.ctx, checkpoint))(t)

	p.Cut()
	untilWatch(4)
	e.kubectl("create", "-f", e.file(`{"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "involvedObject": {"kind": "Job", "namespace": "`+e.ns+`"}}`))
	e.until("the watch has gone on from that Event", func() bool {
		watches := len(requests("watch events"))
		time.Sleep(time.Second)
		p.Cut()
		return untilWatch(watches+1) > checkpoint
	})
	lists := slices.DeleteFunc(requests("list events"), func(r proxy.Request) bool { return strings.HasPrefix(r.Query.Get("fieldSelector"), "metadata.name=") })
	assert.Len(t, lists, 1)
}
