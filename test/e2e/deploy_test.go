package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/mirror"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

func (e *env) restricted() *env {
	e.kubectl("label", "namespace", e.ns, "pod-security.kubernetes.io/enforce=restricted")
	return e
}

func (e *env) apply(manifests string) {
	e.kubectl("apply", "-f", e.file(manifests))
}

// admit creates a pod from a template, since only pods are refused outright.
func (e *env) admit(template v1.PodTemplateSpec) {
	e.t.Helper()
	template.Name = "admitted"
	must(e.Client.CoreV1().Pods(e.ns).Create(e.ctx, &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))(e.t)
}

func TestChart(t *testing.T) {
	helm := tool(t, "helm")
	cluster := onOwnCluster(t).Cluster
	for name, c := range map[string]struct {
		values string
		writes bool
		denied []string
	}{
		"monitor":                 {"mode=Deployment", false, []string{"patch pods/status", "list nodes", "create events", "get pods"}},
		"monitor that follows":    {"fit=true,clusterWide=false,listAllPods=true", false, []string{"patch pods/status", "create events", "list configmaps", "list secrets"}},
		"monitor that checks":     {"check=true", false, []string{"patch pods/status", "create pods/eviction", "list secrets"}},
		"monitor that resets":     {"reset.enabled=true,deployment.replicas=2", true, []string{"list nodes", "patch pods", "delete pods"}},
		"monitor in a namespace":  {"reset.enabled=true,clusterWide=false,policy=nodes,settle=0", false, []string{"list pods", "patch pods/status"}},
		"that may list all pods":  {"reset.enabled=true,clusterWide=false,policy=nodes,settle=0,listAllPods=true", true, []string{"watch pods", "patch pods/status"}},
		"cron job":                {"mode=CronJob,policy=nodes,settle=0", true, []string{"create events", "watch nodes"}},
		"cron job in a namespace": {"mode=CronJob,clusterWide=false,reset.nudge=true", true, []string{"list pods", "list nodes"}},
		"cron job as a dry run":   {"mode=CronJob,reset.dryRun=true", false, []string{"patch pods/status", "watch pods"}},
	} {
		t.Run(name, func(t *testing.T) {
			home, work := inNamespace(t, cluster).restricted(), inNamespace(t, cluster)
			values, scope := c.values+",reset.restoreAfter=2s,selector=case="+work.ns, ""
			if strings.Contains(values, "clusterWide=false") {
				values, scope = values+",watchNamespace="+work.ns, work.ns
			}
			home.apply(home.succeeds(home.spawn(helm, "template", "unschedwatch", "deploy/chart", "-n", home.ns, "--set", values).result()).stdout)
			work.stalePod("pod", podtest.Label("case", work.ns))
			nextSecond()
			work.node(work.ns, "4")

			account := must(cluster.ConfigFor(home.ctx, home.ns, "unschedwatch"))(t)
			home.untilMayList(account, scope)
			if strings.Contains(values, "CronJob") {
				job := must(cluster.Client.BatchV1().CronJobs(home.ns).Get(home.ctx, "unschedwatch", metav1.GetOptions{}))(t)
				assert.EqualValues(t, "Forbid", job.Spec.ConcurrencyPolicy)
				template := job.Spec.JobTemplate.Spec.Template
				home.admit(template)
				assert.Equal(t, strings.Contains(values, "nudge"), slices.Contains(template.Spec.Containers[0].Args, "--nudge"))
				assert.Contains(t, home.succeeds(home.run(append(template.Spec.Containers[0].Args, home.kubeconfig(account))...)).stdout, "pod ")
			} else {
				template := must(cluster.Client.AppsV1().Deployments(home.ns).Get(home.ctx, "unschedwatch", metav1.GetOptions{}))(t).Spec.Template
				home.admit(template)
				m := home.monitor(append(template.Spec.Containers[0].Args, home.kubeconfig(account))...).untilReady()
				if c.writes {
					m.untilMetric(`reset_outcomes_total{outcome="restored"}`, 1)
				}
				if strings.Contains(values, "fit=true") {
					m.untilMetric("fit_current", 1)
				}
				if strings.Contains(values, "check=true") {
					m.untilMetric("check_complete", 1)
				}
				m.untilMetric(`pods{namespace="`+work.ns+`",state="Unschedulable"}`, 1)
				assert.NotContains(t, home.succeeds(m.terminate()).stderr, "forbidden")
			}
			assert.Equal(t, c.writes, len(work.everReset()) == 1)
			assert.Len(t, work.inState(conditions.Unschedulable), 1)

			for _, right := range c.denied {
				verb, what, _ := strings.Cut(right, " ")
				resource, subresource, _ := strings.Cut(what, "/")
				review := must(home.client(account).AuthorizationV1().SelfSubjectAccessReviews().Create(home.ctx, &authorizationv1.SelfSubjectAccessReview{
					Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
						Namespace: "default", Verb: verb, Resource: resource, Subresource: subresource,
					}},
				}, metav1.CreateOptions{}))(t)
				assert.False(t, review.Status.Allowed, right)
			}
		})
	}
}

func TestChartExtrasAndPlainManifests(t *testing.T) {
	helm := tool(t, "helm")
	e := onShared(t)
	e.succeeds(e.spawn(helm, "lint", "--strict", "deploy/chart").result())
	out := e.succeeds(e.spawn(helm, "template", "deploy/chart", "--set", "serviceMonitor.enabled=true,prometheusRule.enabled=true,prometheusRule.labels.a=b").result()).stdout
	assert.Contains(t, out, "honorLabels: true")
	assert.Contains(t, out, "alert: UnschedwatchPodsStuck")
	e.apply(e.succeeds(e.spawn(helm, "template", "unschedwatch", "deploy/chart", "-n", e.ns, "-s", "templates/dashboard.yaml", "--set", "grafanaDashboard.enabled=true").result()).stdout)
	dashboard := must(e.Client.CoreV1().ConfigMaps(e.ns).Get(e.ctx, "unschedwatch", metav1.GetOptions{}))(t)
	assert.Equal(t, "1", dashboard.Labels["grafana_dashboard"])
	assert.JSONEq(t, string(must(os.ReadFile(dashboardFile()))(t)), dashboard.Data["unschedwatch.json"])
	for _, bad := range []string{
		"mode=DaemonSet", "olderThan=-5m", "mode=CronJob,serviceMonitor.enabled=true", "reset.enabled=true,deployment.replicas=2,deployment.leaderElect=false",
		"mode=CronJob,fit=true", "clusterWide=false,fit=true", "mode=CronJob,grafanaDashboard.enabled=true", "mode=CronJob,check=true", "clusterWide=false,check=true",
	} {
		assert.NotZero(t, e.spawn(helm, "template", "deploy/chart", "--set", bad).result().code, bad)
	}

	dir := t.TempDir()
	e.succeeds(e.spawn(filepath.Join(controlplane.Root(), "deploy/render.sh"), dir).result())
	for _, file := range must(os.ReadDir(dir))(t) {
		committed := must(os.ReadFile(filepath.Join(controlplane.Root(), "deploy/manifests", file.Name())))(t)
		assert.Equal(t, string(must(os.ReadFile(filepath.Join(dir, file.Name())))(t)), string(committed), "run make manifests")
	}
}

// TestSidecar runs the commands of docs/deploy.md.
func TestSidecar(t *testing.T) {
	const name = "my-release-aws-cluster-autoscaler"
	e := onOwnCluster(t)
	host := &env{e.Cluster, t, e.ctx, "kube-system"}
	host.restricted().kubectl("apply", "-f", "testdata/autoscaler-host.yaml")
	_, section, _ := strings.Cut(string(must(os.ReadFile(filepath.Join(controlplane.Root(), "docs/deploy.md")))(t)), "## Sidecar")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, 3)
	follow := func(block int) []v1.Container {
		setUp := fmt.Sprintf("PATH=%s:$PATH NS=%s NAME=%s\n", e.Bin, host.ns, name)
		host.succeeds(host.spawn("bash", "-ec", setUp+blocks[block][1]).result())
		template := must(e.Client.AppsV1().Deployments(host.ns).Get(e.ctx, name, metav1.GetOptions{}))(t).Spec.Template
		host.admit(template)
		assert.Equal(t, "aws-cluster-autoscaler", template.Spec.Containers[0].Name, "kubectl logs shows the first container")
		return template.Spec.Containers
	}
	e.stalePod("pod")
	nextSecond()
	e.node("new", "4")
	account := host.kubeconfig(must(e.ConfigFor(e.ctx, host.ns, name))(t))

	sidecar := follow(0)[1]
	assert.Nil(t, sidecar.ReadinessProbe)
	assert.NotContains(t, sidecar.Args, "--reset")
	m := host.monitor(append(sidecar.Args, account)...).untilReady()
	m.untilMetric(`pods{namespace="`+e.ns+`",state="Unschedulable"}`, 1)
	assert.NotContains(t, host.succeeds(m.terminate()).stderr, "forbidden")

	m = host.monitor(append(follow(1)[1].Args, account)...)
	e.untilCount(conditions.Reset, 1)
	assert.NotContains(t, host.succeeds(m.terminate()).stderr, "forbidden")
	assert.Len(t, follow(2), 1)
}

// rightsOf returns each "verb resource" that some manifests grant.
func rightsOf(t *testing.T, manifests string) sets.Set[string] {
	rights := sets.New[string]()
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var role rbacv1.ClusterRole
		require.NoError(t, yaml.Unmarshal([]byte(document), &role))
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					rights.Insert(verb + " " + schema.GroupResource{Group: rule.APIGroups[0], Resource: resource}.String())
				}
			}
		}
	}
	return rights
}

func TestChartGrantsWhatTheCatalogSaysIsRead(t *testing.T) {
	helm, e := tool(t, "helm"), onShared(t)
	granted := func(values string) sets.Set[string] {
		return rightsOf(t, e.succeeds(e.spawn(helm, "template", "deploy/chart", "-s", "templates/rbac.yaml", "--set", values).result()).stdout)
	}
	needed := func(uses catalog.Use, verbs ...string) sets.Set[string] {
		rights := sets.New[string]()
		for _, entry := range catalog.Used(uses) {
			for _, verb := range verbs {
				rights.Insert(verb + " " + schema.GroupResource{Group: entry.GroupVersionKind.Group, Resource: string(entry.Kind)}.String())
			}
		}
		return rights
	}
	assert.Equal(t, needed(mirror.Options{}.Uses(), "list", "watch"), granted("fit=true"))
	assert.Equal(t, needed(mirror.Options{ForChecks: true}.Uses(), "list", "watch"), granted("check=true"))
	assert.Equal(t, needed(catalog.ForFit, "list"), granted("mode=CronJob,policy=nodes,reset.dryRun=true"))
}

// isWithin reports whether two JSON values are the same, but for fields that only the later one has.
func isWithin(t *testing.T, earlier, later json.RawMessage) bool {
	switch {
	case earlier[0] == '{' && later[0] == '{':
		var from, to map[string]json.RawMessage
		require.NoError(t, errors.Join(json.Unmarshal(earlier, &from), json.Unmarshal(later, &to)))
		maps.DeleteFunc(to, func(name string, _ json.RawMessage) bool { return from[name] == nil })
		return maps.EqualFunc(from, to, func(a, b json.RawMessage) bool { return isWithin(t, a, b) })
	case earlier[0] == '[' && later[0] == '[':
		var from, to []json.RawMessage
		require.NoError(t, errors.Join(json.Unmarshal(earlier, &from), json.Unmarshal(later, &to)))
		return slices.EqualFunc(from, to, func(a, b json.RawMessage) bool { return isWithin(t, a, b) })
	default:
		return bytes.Equal(earlier, later)
	}
}

func TestRoleOfTheLastReleaseGivesItsAnswers(t *testing.T) {
	helm := tool(t, "helm")
	in := withControllers(t).incident()
	commit := releases(t)[len(releases(t))-1]
	released := in.buildRelease(commit)
	chart := filepath.Join(filepath.Dir(released), "deploy/chart")
	in.env.apply(in.succeeds(in.spawn(helm, "template", "unschedwatch", chart, "-n", in.ns, "-s", "templates/rbac.yaml", "--set", "fit=true").result()).stdout)
	config := must(in.ConfigFor(in.ctx, in.ns, "unschedwatch"))(t)
	in.untilMayList(config, "")
	account := in.kubeconfig(config)

	in.node("a", "4")
	in.deploy(3, podtest.CPU("2"))
	in.pod("with-claim", podtest.Claims("absent"))
	in.untilCount(conditions.Unschedulable, 2)
	for _, command := range []string{"list", "explain", "plan"} {
		args := []string{command, "-A", "-o", "json", account}
		in.until(command+" gives the answer of the release", func() bool {
			before, now := in.succeeds(in.spawn(released, args...).result()), in.succeeds(in.run(args...))
			return before.stderr == now.stderr && isWithin(t, []byte(before.stdout), []byte(now.stdout))
		})
	}

	m := in.monitor("monitor", "--fit", account)
	m.untilMetric("fit_current", 1) // The only alert about rights is on this metric.
	_, served := in.fetch(m.statusURL + "/api/v1/plan")
	assert.True(t, isWithin(t, []byte(in.succeeds(in.spawn(released, "plan", "-A", "-o", "json", account).result()).stdout), []byte(served)), served)
	assert.NotRegexp(t, "forbidden|Cannot list", in.succeeds(m.terminate()).stderr)
}
