package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

func dashboardFile() string {
	return filepath.Join(controlplane.Root(), "deploy/chart/files/dashboard.json")
}

// prometheus is a server that scrapes some monitors, and has the chart's alerts.
type prometheus struct {
	*env
	url string
}

func (e *env) prometheus(monitors ...*monitorProcess) prometheus {
	program := tool(e.t, "prometheus")
	var targets []string
	for _, m := range monitors {
		targets = append(targets, strings.TrimPrefix(m.metricsURL, "http://"))
	}
	dir, address := e.t.TempDir(), must(controlplane.FreeAddress(e.ctx))(e.t)
	require.NoError(e.t, os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: unschedwatch, honor_labels: true, static_configs: [{targets: %s, labels: {namespace: monitoring}}]}
`, filepath.Join(controlplane.Root(), "deploy/chart/files/alerts.yaml"), must(json.Marshal(targets))(e.t)), 0o600))
	e.spawn(program, "--config.file="+filepath.Join(dir, "config.yaml"), "--storage.tsdb.path="+dir, "--web.listen-address="+address)
	return prometheus{e, "http://" + address}
}

// query returns the value of each series, by its value for one label. It fails the test if the query is bad.
func (p prometheus) query(expression, label string) map[string]string {
	p.t.Helper()
	status, body := p.fetch(p.url + "/api/v1/query?" + url.Values{"query": {expression}}.Encode())
	values := map[string]string{}
	if status == 0 || status == http.StatusServiceUnavailable { // It is starting.
		return values
	}
	require.Equal(p.t, http.StatusOK, status, "%s: %s", expression, body)
	var reply struct {
		Data struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.RawMessage
			}
		}
	}
	require.NoError(p.t, json.Unmarshal([]byte(body), &reply))
	for _, series := range reply.Data.Result {
		values[series.Metric[label]] = strings.Trim(string(series.Value[1]), `"`)
	}
	return values
}

func (p prometheus) untilPending(alert, namespace string) {
	p.t.Helper()
	p.until(alert+" is pending for "+namespace, func() bool { return p.query(`ALERTS{alertname="`+alert+`"}`, "namespace")[namespace] == "1" })
}

func (m *monitorProcess) checkMetrics() (text string) {
	_, text = m.e.fetch(m.metricsURL + "/metrics")
	check := exec.CommandContext(m.e.ctx, tool(m.e.t, "promtool"), "check", "metrics")
	check.Stdin = strings.NewReader(text)
	out, err := check.CombinedOutput()
	require.NoError(m.e.t, err, "%s", out)
	return text
}

func TestPrometheus(t *testing.T) {
	promtool := tool(t, "promtool")
	e := onShared(t)
	e.stalePod("secret-name", podtest.CPU("1"), podtest.Message("secret words"))
	m := e.monitor("monitor", "-n", e.ns, "--reset").untilReady()
	m.untilMetric("resets_total", 1)

	assert.NotContains(t, m.checkMetrics(), "secret")
	e.succeeds(e.spawn(promtool, "test", "rules", "deploy/alerts_test.yaml").result())
	e.prometheus(m).untilPending("UnschedwatchPodsStuck", e.ns) // Though the pod is reset.
}

// TestDashboardAndAlerts runs the dashboard's queries as Grafana would send them, over two replicas.
func TestDashboardAndAlerts(t *testing.T) {
	tool(t, "prometheus")
	s := stageBadDay(t)
	// A scheduler cannot answer for this pod, and an API server lets no test date a pod's creation.
	s.shop.pod("erring", podtest.Condition("False", "SchedulerError", longAgo), scheduledBy("another"))
	s.batch.pod("gated", podtest.Condition("False", "SchedulingGated", longAgo), scheduledBy("another"), s.gate)
	replicas := []*monitorProcess{s.monitor("monitor", "--check").untilReady(), s.monitor("monitor", "--check").untilReady()}
	p := s.prometheus(replicas...)
	p.untilPending("UnschedwatchPodsUnanswered", "shop")
	p.untilPending("UnschedwatchNewNodesRefusePods", "ml")
	assert.NotContains(t, replicas[0].checkMetrics(), "train")
	if s.Minor >= 27 {
		assert.NotContains(t, p.query(`ALERTS{alertname!="UnschedwatchPodsNotCreated"}`, "namespace"), "batch", "a gated pod stays quiet")
	}

	s.until("both replicas are scraped", func() bool { return len(p.query("unschedwatch_time_to_schedule_seconds_count", "instance")) == 2 })
	require.NoError(t, s.Bind(s.ctx, s.shop.stalePod("placed", scheduledBy("another")), "elsewhere"))

	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal(must(os.ReadFile(dashboardFile()))(t), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if arguments, isQuery := strings.CutPrefix(variable.Query, "label_values("); isQuery {
			metric, label, _ := strings.Cut(strings.TrimSuffix(arguments, ")"), ", ")
			assert.Contains(t, p.query(metric, label), map[string]string{"job": "unschedwatch", "namespace": "shop"}[variable.Name])
		}
	}
	// Each panel's first query must give these, and not twice as much. "some" is any number above 0.
	want := map[string]map[string]string{
		"Stuck pods":                          {"": "35"},
		"Longest wait":                        {"": "some"},
		"Longest with no verdict":             {"": "some"},
		"Nodes needed":                        {"": "12"},
		"Refused by a new node":               {"": "8"},
		"Monitor":                             {"": "1"},
		"Pods by root cause":                  {"InsufficientResource": "25", "UntoleratedTaint": "8", "SchedulerSilent": "1", "Admission": "2"},
		"Would a new node help?":              {"yes": "24"},
		"Nodes needed, by pool and zone":      {"general/eu-1a": "12"},
		"Pods by state":                       {"Unschedulable": "33", "Gated": "1"},
		"Stuck pods by the scheduler's cause": {"InsufficientResource": "25"},
		"Longest wait, by namespace":          {"ml": "some"},
		"Cores that stuck pods request":       {"": "52"},
		"Time from a verdict to a node":       {"": "some"},
		"Resets":                              {"restored": "0"},
		"Failed checks":                       {"": "3"},
		"Workloads at risk, by check":         {"Drain": "3"},
	}
	require.Len(t, dashboard.Panels, len(want))
	expand := strings.NewReplacer("$job", ".*", "$namespace", ".*", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		require.Contains(t, want, panel.Title)
		for i, target := range panel.Targets {
			_, label, _ := strings.Cut(strings.TrimSuffix(target.LegendFormat, "}}"), "{{")
			var got map[string]string
			t.Cleanup(func() { t.Log(panel.Title, got) })
			s.until("the panel "+panel.Title+" is right", func() bool {
				got = p.query(expand.Replace(target.Expr), label)
				for key, value := range want[panel.Title] {
					isSome := value == "some" && got[key] != "" && got[key] != "0" && got[key] != "NaN"
					if i == 0 && got[key] != value && !isSome {
						return false
					}
				}
				return len(got) > 0
			})
		}
	}

	inEmpty := strings.NewReplacer("$job", ".*", "$namespace", "empty")
	assert.Equal(t, map[string]string{"": "0"}, p.query(inEmpty.Replace(dashboard.Panels[0].Targets[0].Expr), ""), "no pods is 0")
	notScraped := strings.NewReplacer("$job", "absent", "$namespace", ".*")
	assert.Empty(t, p.query(notScraped.Replace(dashboard.Panels[0].Targets[0].Expr), ""), "no monitor is not 0")
}
