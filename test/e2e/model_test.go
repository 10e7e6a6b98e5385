package e2e

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// fits runs explain, and returns each group's fit by its first pod, and stderr.
func (e *env) fits(args ...string) (map[string]explain.Fit, string) {
	e.t.Helper()
	r := e.succeeds(e.run(append([]string{"explain", "-o", "json"}, args...)...))
	var output struct {
		Items []struct {
			Pods []string
			Fit  explain.Fit
		}
	}
	require.NoError(e.t, json.Unmarshal([]byte(r.stdout), &output))
	byPod := map[string]explain.Fit{}
	for _, it := range output.Items {
		byPod[it.Pods[0]] = it.Fit
	}
	return byPod, r.stderr
}

func TestExplainReadsOnlyWhatItNeedsAndMay(t *testing.T) {
	e := onOwnCluster(t)
	e.node("node", "4")
	e.pod("running", podtest.Bound, podtest.CPU("3"))
	listed := func(args ...string) (resources []string) {
		p := e.proxy(e.Config)
		e.fits(append(args, e.kubeconfig(p.Config()))...)
		for _, request := range p.Requests("") {
			resources = append(resources, path.Base(strings.TrimPrefix(request.What, "list ")))
		}
		return resources
	}
	assert.Equal(t, []string{"version", "pods", "events", "deployments", "kueue.x-k8s.io", "get namespaces", "jobs"}, listed(), "no pod waits")

	e.stalePod("plain", podtest.CPU("2"))
	related := []string{
		"version", "pods", "events", "deployments",
		"karpenter.sh", "configmaps", "kueue.x-k8s.io", // A group that is not served costs one request for discovery.
		"resourcequotas", "statefulsets", "poddisruptionbudgets", "limitranges", "daemonsets", "priorityclasses", "runtimeclasses", "namespaces",
	}
	assert.Equal(t, slices.Concat(related, []string{"nodes", "pods", "pods", "pods"}), listed())
	e.stalePod("stateful", podtest.Claims("data"))
	assert.Equal(t, slices.Concat(related, []string{"nodes", "pods", "pods", "persistentvolumeclaims", "pods"}), listed(), "the claim is missing")
	assert.Equal(t, []string{"version", "pods", "nodes"}, listed("--quick"))

	fits, stderr := e.fits()
	assert.Empty(t, stderr)
	assert.Equal(t, "needs 2 cpu, 1 free (1 short)", fits["plain"].Nodes[0].Blockers[0].String())
	assert.Equal(t, fit.VolumeUnbound, fits["stateful"].Nodes[0].Blockers[0].Code)
	e.expectTheSameFromADump("-A") // The cluster has no claim at all, which leaves no trace in a dump.

	// This user may list the nodes, and the pods of one namespace.
	config := e.user("reader", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}})
	meta := metav1.ObjectMeta{Name: "node-reader"}
	must(e.Client.RbacV1().ClusterRoles().Create(e.ctx, &rbacv1.ClusterRole{
		ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{v1.GroupName}, Resources: []string{"nodes"}, Verbs: []string{"list"}}},
	}, metav1.CreateOptions{}))(t)
	must(e.Client.RbacV1().ClusterRoleBindings().Create(e.ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: e.ns, Name: "reader"}},
	}, metav1.CreateOptions{}))(t)
	e.until("the user may list nodes", func() bool {
		_, err := e.client(config).CoreV1().Nodes().List(e.ctx, metav1.ListOptions{})
		return err == nil
	})
	e.stalePod("huge", podtest.CPU("5"))
	fits, stderr = e.fits(e.kubeconfig(config))
	assert.Equal(t, 1, strings.Count(stderr, "\n"))
	assert.Contains(t, stderr, `Grant "list" on pods, persistentvolumeclaims, events and deployments with a ClusterRole`)
	assert.Equal(t, fit.Unknown, fits["plain"].State)
	assert.Equal(t, fit.Unknown, fits["stateful"].State)
	assert.Equal(t, []string{"persistentvolumeclaims (not read)", "running pods (not read)"}, fits["stateful"].Unchecked)
	assert.Equal(t, fit.Blocked, fits["huge"].State, "the node alone shows this")
}
