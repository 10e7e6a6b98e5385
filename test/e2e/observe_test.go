package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

var screenshot = flag.String("screenshot", "", "save a picture of the status page to this absolute path")

func TestPrometheus(t *testing.T) {
	prometheus, promtool := tool(t, "prometheus"), tool(t, "promtool")
	e := onShared(t)
	e.stalePod("secret-name", podtest.CPU("1"), podtest.Message("secret words"))
	m := e.monitor("monitor", "-n", e.ns, "--reset").untilReady()
	m.untilMetric("resets_total", 1)

	_, metrics := e.fetch(m.metricsURL + "/metrics")
	assert.NotContains(t, metrics, "secret")
	check := exec.CommandContext(e.ctx, promtool, "check", "metrics")
	check.Stdin = strings.NewReader(metrics)
	out, err := check.CombinedOutput()
	require.NoError(t, err, "%s", out)
	e.succeeds(e.spawn(promtool, "test", "rules", "deploy/alerts_test.yaml").result())

	dir, address := t.TempDir(), must(controlplane.FreeAddress(e.ctx))(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: unschedwatch, honor_labels: true, static_configs: [{targets: [%q], labels: {namespace: monitoring}}]}
`, filepath.Join(controlplane.Root(), "deploy/chart/files/alerts.yaml"), strings.TrimPrefix(m.metricsURL, "http://")), 0o600))
	e.spawn(prometheus, "--config.file="+filepath.Join(dir, "config.yaml"), "--storage.tsdb.path="+dir, "--web.listen-address="+address)
	query := url.Values{"query": {`ALERTS{alertname="UnschedwatchPodsStuck",alertstate="pending"}`}}
	e.until("the alert is pending for the pod's namespace, though the pod is reset", func() bool {
		_, body := e.fetch("http://" + address + "/api/v1/query?" + query.Encode())
		return strings.Contains(body, `"namespace":"`+e.ns+`"`)
	})
}

func TestStatusPageInABrowser(t *testing.T) {
	chromium := tool(t, "chromium", "chromium-browser", "google-chrome")
	e := onShared(t)
	const markup = `<img src=x onerror="document.title='taken'"><script>document.title='taken'</script>`
	ago := func(d time.Duration) podtest.Option { return podtest.Verdict(time.Now().Add(-d)) }
	e.manyPods("web", 24, ago(3*time.Minute), podtest.CPU("500m"), podtest.Owner("ReplicaSet", "web-7d9c6b5f4"), podtest.Label("pod-template-hash", "7d9c6b5f4"),
		podtest.Message("0/12 nodes are available: 3 node(s) had untolerated taint(s), 9 Insufficient cpu."))
	e.manyPods("train", 8, ago(40*time.Minute), podtest.CPU("4"), podtest.Owner("Job", "train"),
		podtest.Message("0/12 nodes are available: 12 node(s) didn't match Pod's node affinity/selector."))
	e.manyPods("db", 2, ago(3*time.Hour), podtest.CPU("2"), podtest.Owner("StatefulSet", "db"),
		podtest.Message("0/12 nodes are available: pod has unbound immediate PersistentVolumeClaims."))
	m := e.monitor("monitor", "-n", e.ns, "--reset", "--older-than=1h").untilReady()
	m.untilMetric(fmt.Sprintf(`pods{namespace=%q,state="Reset"}`, e.ns), 2)

	browse := func(args ...string) string {
		// Not t.TempDir: the browser's helpers may still write there as it exits.
		profile := must(os.MkdirTemp(e.Dir, "browser"))(t) //nolint:usetesting // See above.
		args = append(args, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
			"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+profile)
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		ctx, cancel := context.WithTimeout(e.ctx, patience)
		defer cancel()
		return string(must(exec.CommandContext(ctx, chromium, append(args, m.statusURL)...).Output())(t))
	}
	if *screenshot != "" {
		browse("--screenshot="+*screenshot, "--window-size=1200,880", "--hide-scrollbars")
	}
	e.pod("markup", ago(0), podtest.Message(markup))
	m.untilMetric(fmt.Sprintf(`pods{namespace=%q,state="%s"}`, e.ns, conditions.Unschedulable), 33)

	dom := browse("--dump-dom")
	assert.Contains(t, dom, "<title>35 stuck")
	assert.Contains(t, dom, `&lt;script&gt;document.title='taken'&lt;/script&gt;`)
	assert.Contains(t, dom, e.ns+"/db-0000", "recent resets")
	for _, element := range []string{"<script", "<img", "http://", "https://"} {
		assert.NotContains(t, dom, element)
	}
}
