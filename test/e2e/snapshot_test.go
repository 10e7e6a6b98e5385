package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// kubectlGet saves a cluster without "snapshot".
func (e *env) kubectlGet() string {
	kinds := "pods,nodes,namespaces,priorityclasses,pvc,pv,storageclasses,csidrivers,csinodes,csistoragecapacities,volumeattachments," +
		"deployments,replicasets,statefulsets,daemonsets,jobs,events,limitranges,runtimeclasses"
	if e.Minor >= 34 {
		kinds += ",resourceclaims,resourceclaimtemplates,deviceclasses,resourceslices"
	}
	if e.Minor >= 37 {
		kinds += ",devicetaintrules"
	}
	return e.kubectl("get", kinds, "-A", "-o", "json", "--show-managed-fields")
}

func (e *env) snapshot() (path string) {
	e.t.Helper()
	path = filepath.Join(e.t.TempDir(), "cluster.json.gz")
	e.succeeds(e.run("snapshot", path))
	return path
}

// asJSON runs some commands side by side, each with the same further flags.
func (e *env) asJSON(commands [][]string, flags ...string) (results []result) {
	e.t.Helper()
	var started []*process
	for _, args := range commands {
		started = append(started, e.start(slices.Concat(args, []string{"-o", "json"}, flags)...))
	}
	for _, p := range started {
		results = append(results, e.succeeds(p.result()))
	}
	return results
}

// expectTheSameFromASnapshot compares the JSON of some commands, and returns the live results. The
// controllers may still be at work, so a snapshot counts once the live answers before and after it agree.
func (e *env) expectTheSameFromASnapshot(commands ...[]string) (live []result) {
	e.t.Helper()
	sameJSON := func(a, b result) bool { return a.stdout == b.stdout }
	var saved []result
	e.until("the cluster is at rest", func() bool {
		live, saved = e.asJSON(commands), e.asJSON(commands, "-f", e.snapshot())
		return slices.EqualFunc(live, saved, sameJSON) || slices.EqualFunc(live, e.asJSON(commands), sameJSON)
	})
	for i, args := range commands {
		assert.Equal(e.t, live[i].stdout, saved[i].stdout, args)
	}
	return live
}

const withSecrets = `apiVersion: apps/v1
kind: Deployment
metadata: {name: app, annotations: {example.com/token: hunter2}}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxUnavailable: 0}}
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}, annotations: {example.com/token: hunter2}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: hunter2
          command: [hunter2]
          args: [hunter2]
          env: [{name: DB_PASSWORD, value: hunter2}]
          readinessProbe: {exec: {command: [hunter2]}}
          resources: {limits: {cpu: "2"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {status: hunter2}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: app}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: app}}}}
`

// reportingTo returns the same incident for a subtest.
func (in *incident) reportingTo(t *testing.T) *incident {
	return (&env{in.Cluster, t, t.Context(), in.ns}).incident()
}

func TestSnapshot(t *testing.T) {
	in := withControllers(t).incident()
	in.node("a", "4")
	in.env.apply(withSecrets)
	in.untilRolledOut(2, "hunter2", false)
	in.pod("waiting", podtest.CPU("1"))
	in.untilCount(conditions.Unschedulable, 1)

	t.Run("keeps no secret", func(t *testing.T) {
		in := in.reportingTo(t)
		require.Contains(t, in.kubectlGet(), "hunter2")
		saved := in.succeeds(in.run("snapshot")).stdout
		assert.NotRegexp(t, "hunter2|DB_PASSWORD|last-applied", saved)
		assert.Contains(t, saved, `"kind":"PodDisruptionBudget"`)
		assert.Contains(t, in.kubectl("label", "--local", "-f", in.file(saved), "a=b", "-o", "name"), "deployment.apps/app", "kubectl reads it as a List")
	})

	t.Run("cannot tell that a template is unchanged", func(t *testing.T) {
		in := in.reportingTo(t)
		gate := []string{"plan", "-n", in.ns, "--fail-if-short", "--add", in.file(withSecrets)}
		in.succeeds(in.run(gate...))
		r := in.run(append(gate, "-f", in.snapshot())...)
		assert.Equal(t, 3, r.code)
		assert.Contains(t, r.stderr, "the template of Deployment/app is taken to have changed")
	})

	t.Run("names what it may not read", func(t *testing.T) {
		in := in.reportingTo(t)
		in.kubectl("create", "clusterrole", in.ns, "--verb=list", "--resource=pods,nodes")
		in.kubectl("create", "clusterrolebinding", in.ns, "--clusterrole="+in.ns, "--serviceaccount="+in.ns+":reader")
		reader := in.user("reader")
		in.untilMayList(reader, "")
		path := filepath.Join(t.TempDir(), "cluster.json")
		assert.Regexp(t, `Grant "list" on namespaces, .*resourceslices, .*poddisruptionbudgets`, in.succeeds(in.run("snapshot", path, in.kubeconfig(reader))).stderr)
		r := in.succeeds(in.run("explain", "deploy/app", "waiting", "-n", in.ns, "-f", path))
		assert.Contains(t, r.stderr, "events could not be saved in the snapshot (denied)")
		assert.Contains(t, r.stderr, "Whether it exists is not known")
		assert.Contains(t, r.stdout, "[verified]")
	})

	t.Run("leaves no file if it is cut off", func(t *testing.T) {
		in := in.reportingTo(t)
		p, dir := in.proxy(in.Config), t.TempDir()
		p.Set(proxy.On("list events", proxy.Hang))
		saving := in.start("snapshot", filepath.Join(dir, "cluster.json"), in.kubeconfig(p.Config()))
		in.until("it lists Events", func() bool { return len(p.Requests("list events")) > 0 })
		assert.Equal(t, 1, saving.terminate().code)
		assert.Empty(t, must(os.ReadDir(dir))(t))
	})

	t.Run("kubectl's partial dumps pass no gate", func(t *testing.T) {
		in := in.reportingTo(t)
		home := &env{in.Cluster, t, in.ctx, "default"}
		home.pod("small", podtest.On("a"))
		add := []string{"plan", "--fail-if-short", "--add", in.file(app("Deployment", "", "v1", "1"))}
		for _, save := range [][]string{{"cluster-info", "dump"}, {"get", "nodes,pods", "-o", "json"}} {
			r := home.run(append(add, "-f", in.file(home.kubectl(save...)))...)
			assert.Equal(t, 3, r.code, save)
			assert.Contains(t, r.stdout, "1 unknown", save)
			assert.Contains(t, r.stderr, "other pods may wait or take up room", save)
		}
		r := home.run(append(add, "-f", in.file(home.kubectl("cluster-info", "dump", "--all-namespaces")))...)
		assert.NotContains(t, r.stdout+r.stderr, "unknown")
	})
}
