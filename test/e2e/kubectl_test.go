package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

func TestConnectionFlags(t *testing.T) {
	e := onShared(t)
	e.stalePod("pod")
	help := e.succeeds(e.run("list", "--help")).stdout
	flags := regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)=`).FindAllStringSubmatch(e.kubectl("options"), -1)
	require.Greater(t, len(flags), 15)
	for _, flag := range flags {
		isOfKubectlItself := slices.ContainsFunc([]string{"--kuberc", "--log", "--match-server-version", "--profile", "--vmodule", "--warnings-as-errors"},
			func(prefix string) bool { return strings.HasPrefix(flag[1], prefix) })
		assert.True(t, isOfKubectlItself || strings.Contains(help, flag[1]+" "), flag[1])
	}

	authority := e.incident().file(string(e.Config.CAData))
	byFlags := []string{"list", "-o", "name", "--kubeconfig", os.DevNull, "-n", e.ns, "-s", e.Config.Host, "--token", e.Config.BearerToken}
	for _, c := range []struct {
		flags []string
		code  int
		says  string
	}{
		{[]string{"--certificate-authority", authority}, 0, ""},
		{[]string{"--insecure-skip-tls-verify", "--disable-compression", "--cache-dir=unused"}, 0, ""},
		{nil, 1, "certificate authority"},
		{[]string{"--certificate-authority", authority, "--tls-server-name=other"}, 1, "other"},
		{[]string{"--insecure-skip-tls-verify", "--as=visitor"}, 1, `User "visitor" cannot list`},
		{[]string{"--insecure-skip-tls-verify", "--as=visitor", "--as-group=system:masters", "--as-uid=7"}, 0, ""},
		{[]string{"--insecure-skip-tls-verify", "--as-group=system:masters"}, 2, "impersonat"},
	} {
		r := e.run(slices.Concat(byFlags, c.flags)...)
		assert.Equal(t, c.code, r.code, "%v: %s", c.flags, r.stderr)
		assert.Contains(t, r.stderr, c.says, c.flags)
		assert.Equal(t, c.code == 0, r.stdout == e.ns+"/pod\n", c.flags)
	}

	p := e.proxy(e.Config)
	p.Set(proxy.Before(func(r *http.Request) {
		assert.Equal(t, []string{"a", "b=c"}, r.Header.Values("Impersonate-Extra-Team"))
	}))
	e.succeeds(e.run("list", e.kubeconfig(p.Config()), "--as=visitor", "--as-group=system:masters", "--as-user-extra=team=a", "--as-user-extra=team=b=c"))
	assert.NotEmpty(t, p.Requests("list pods"))
}

func TestCompletion(t *testing.T) {
	e := onShared(t)
	e.stalePod("stuck")
	e.pod("running", podtest.Bound)
	e.incident().create(deploymentOf(1, nil), jobOf(1, 0))
	dir := t.TempDir()
	for _, name := range []string{"kubectl-unschedwatch", "kubectl_complete-unschedwatch"} {
		require.NoError(t, os.Symlink(binary, filepath.Join(dir, name)))
	}
	offered := func(r result) []string {
		return slices.DeleteFunc(strings.Fields(e.succeeds(r).stdout), func(line string) bool { return strings.HasPrefix(line, ":") })
	}
	for typed, want := range map[string][]string{
		"list -n " + e.ns:            {e.ns},
		"list --context ":            {"test"},
		"list --state R":             {"Reset"},
		"explain ":                   {"deployment/", "statefulset/", "daemonset/", "job/", "replicaset/", "cronjob/", "stuck"},
		"explain deploy/":            {"deploy/app"},
		"explain -n default deploy/": {},
		"explain -f dump.json stu":   {},
		"wait r":                     {"running"},
		"wait pod/running pod/":      {"pod/stuck"},
		"wait job/a":                 {"job/app"},
	} {
		words := strings.Split(typed, " ")
		assert.Equal(t, want, offered(e.run(append([]string{"__complete"}, words...)...)), typed)
		asPlugin := append([]string{"PATH=" + dir, filepath.Join(e.Bin, "kubectl"), "__complete", "unschedwatch"}, words...)
		if e.Minor >= 26 { // Earlier kubectls do not ask plugins.
			assert.Equal(t, want, offered(e.spawn("env", asPlugin...).result()), "kubectl unschedwatch "+typed)
		}
	}
	assert.Empty(t, offered(e.run("__complete", "explain", "--server=https://"+must(controlplane.FreeAddress(e.ctx))(t), "stu")))
}

func TestListWatch(t *testing.T) {
	e := onShared(t)
	first := e.stalePod("first-of-all")
	e.pod("later")
	p := e.proxy(e.Config)
	// Its stdout goes to the log, where it can be read while it runs.
	table := e.spawn("sh", "-c", `exec "$0" "$@" >&2`, binary, "list", "-w", "--older-than=2h", e.kubeconfig(p.Config()))
	table.untilLogs("first-of-all")
	asJSON := e.spawn("sh", "-c", `exec "$0" "$@" >&2`, binary, "list", "-w", "-o", `jsonpath={range .items[*]}{.name} {.state} {.departure};{end}`)
	asJSON.untilLogs("first-of-all")

	e.kubectl("label", "pod", "first-of-all", "no=news")
	e.setStatus("later", podtest.Verdict(longAgo))
	e.setStatus("later", podtest.Condition(v1.ConditionUnknown, v1.PodReasonUnschedulable, longAgo))
	require.NoError(t, e.Bind(e.ctx, first, "node"))
	e.delete("later")
	table.untilLogs("Gone")
	assert.Equal(t, `NAME           STATE           AGE   STALE   CAUSE
first-of-all   Unschedulable   1h   false   InsufficientResource(cpu)
later          Unschedulable   1h   false   InsufficientResource(cpu)
later          Reset           1h   false   InsufficientResource(cpu)
first-of-all   Placed          1h   false   InsufficientResource(cpu)
later          Gone            1h   false   InsufficientResource(cpu)
`, regexp.MustCompile(`\d+m`).ReplaceAllString(table.Log(), "1h"))
	asJSON.untilLogs("Placed")
	assert.Equal(t, "first-of-all Unschedulable ;later Unschedulable ;later Reset ;first-of-all Unschedulable Placed;", asJSON.Log())

	p.Set(proxy.Status(http.StatusServiceUnavailable))
	p.Cut()
	table.untilLogs("Changes are not seen")
	p.Set(nil)
	table.untilLogs("The watch is back")
	table.Signal(syscall.SIGINT)
	e.succeeds(table.result())
}
