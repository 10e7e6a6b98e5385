package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

// process is a running program. Its stdout may be read once it has exited.
type process struct {
	*controlplane.Process
	e      *env
	stdout bytes.Buffer
}

type result struct {
	code           int
	stdout, stderr string
}

// item has the fields of every command's JSON that these tests look at.
type item struct {
	Name, State, Outcome, Detail, Stage, Reason string
	Stale                                       bool
	Since                                       time.Time
	LastTransitionTime                          *time.Time
}

// spawn starts a program whose default cluster and namespace are the test's.
func (e *env) spawn(program string, args ...string) *process {
	e.t.Helper()
	return e.spawnWithStderr(nil, program, args...)
}

// spawnWithStderr sends stderr to the process's log if it is nil.
func (e *env) spawnWithStderr(stderr io.Writer, program string, args ...string) *process {
	e.t.Helper()
	p, dir := &process{e: e}, e.t.TempDir()
	cmd := exec.CommandContext(e.ctx, program, args...)
	cmd.Stderr = stderr
	cmd.Stdout, cmd.Dir, cmd.WaitDelay = &p.stdout, controlplane.Root(), time.Second
	cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0", "KUBECACHEDIR="+dir, "KUBERNETES_SERVICE_HOST=",
		"KUBECONFIG="+strings.TrimPrefix(e.kubeconfig(e.Config), "--kubeconfig="))
	p.Process = must(controlplane.StartProcess(cmd, filepath.Join(dir, "stderr")))(e.t)
	e.t.Cleanup(func() {
		p.Kill()
		if log := p.Log(); e.t.Failed() {
			e.t.Logf("%s %v:\n%s", filepath.Base(program), args, log[max(0, len(log)-2000):])
		}
	})
	return p
}

func (e *env) start(args ...string) *process { return e.spawn(binary, args...) }

func (e *env) run(args ...string) result { return e.start(args...).result() }

func (e *env) kubectl(args ...string) string {
	e.t.Helper()
	return e.succeeds(e.tryKubectl(args...)).stdout
}

func (e *env) tryKubectl(args ...string) result {
	e.t.Helper()
	return e.spawn(filepath.Join(e.Bin, "kubectl"), args...).result()
}

func (p *process) result() result {
	p.e.t.Helper()
	select {
	case <-p.Exited():
	case <-time.After(patience):
		require.FailNow(p.e.t, "the process did not exit")
	}
	return result{p.Wait(), p.stdout.String(), p.Log()}
}

func (p *process) terminate() result {
	p.Signal(syscall.SIGTERM)
	return p.result()
}

func (p *process) untilLogs(text string) {
	p.e.t.Helper()
	p.e.until("the log says "+text, func() bool { return strings.Contains(p.Log(), text) })
}

func (e *env) succeeds(r result) result {
	e.t.Helper()
	require.Zero(e.t, r.code, "%s%s", r.stdout, r.stderr)
	return r
}

// items decodes JSON output, by name.
func (e *env) items(output string) map[string]item {
	e.t.Helper()
	var list struct{ Items []item }
	require.NoError(e.t, json.Unmarshal([]byte(output), &list), output)
	byName := map[string]item{}
	for _, it := range list.Items {
		byName[it.Name] = it
	}
	return byName
}

func (e *env) json(args ...string) map[string]item {
	e.t.Helper()
	return e.items(e.succeeds(e.run(append(args, "-o", "json")...)).stdout)
}

type monitorProcess struct {
	*process
	metricsURL, statusURL string
}

// monitor starts a command line that begins with "monitor", on loopback.
func (e *env) monitor(args ...string) *monitorProcess {
	metrics, status := must(controlplane.FreeAddress(e.ctx))(e.t), must(controlplane.FreeAddress(e.ctx))(e.t)
	p := e.start(append(args, "--metrics-address="+metrics, "--status-address="+status)...)
	return &monitorProcess{p, "http://" + metrics, "http://" + status}
}

// fetch returns status 0 if nothing answers.
func (e *env) fetch(url string) (status int, body string) {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(e.ctx, http.MethodGet, url, http.NoBody))(e.t))
	if err != nil {
		return 0, ""
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(e.t))
}

func (m *monitorProcess) status(path string) int {
	status, _ := m.e.fetch(m.metricsURL + path)
	return status
}

func (m *monitorProcess) untilReady() *monitorProcess {
	m.e.t.Helper()
	m.e.until("the monitor is ready", func() bool { return m.status("/readyz") == http.StatusOK })
	return m
}

// metric returns the value of a series, named without the prefix, or -1.
func (m *monitorProcess) metric(series string) float64 {
	_, body := m.e.fetch(m.metricsURL + "/metrics")
	for line := range strings.Lines(body) {
		if value, ok := strings.CutPrefix(line, "unschedwatch_"+series+" "); ok {
			return must(strconv.ParseFloat(strings.TrimSpace(value), 64))(m.e.t)
		}
	}
	return -1
}

func (m *monitorProcess) untilMetric(series string, want float64) {
	m.e.t.Helper()
	m.e.until(series+" is "+strconv.FormatFloat(want, 'f', -1, 64), func() bool { return m.metric(series) == want })
}
