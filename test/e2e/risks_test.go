package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// paste runs some commands as a shell would.
func (e *env) paste(commands string) {
	e.t.Helper()
	require.Regexp(e.t, "^kubectl ", commands)
	e.succeeds(e.spawn("bash", "-ec", fmt.Sprintf("PATH=%s:$PATH\n%s", e.Bin, commands)).result())
}

// TestFromARiskToASafeDrainInABrowser does only what the page says, and judges the result by the cluster.
func TestFromARiskToASafeDrainInABrowser(t *testing.T) {
	findChromium(t)
	c := withKubelets(t)
	s, auth := c.asSite(), c.namespace("auth").incident()
	for _, name := range []string{"node-a", "node-b"} {
		s.node(name, "4")
	}
	login, web := deploymentOf(1, nil, podtest.CPU("100m")), deploymentOf(2, nil, podtest.CPU("1"))
	login.Name, web.Name = "login", "web"
	auth.create(login, &policyv1.PodDisruptionBudget{ObjectMeta: named("login"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: appSelector(), MinAvailable: new(intstr.FromInt32(1))}})
	target := autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
	s.create(web, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: named("web"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{ScaleTargetRef: target, MaxReplicas: 20}})
	runsAll := func(logins int32) bool {
		return s.runsWhole(web) && auth.kubectl("get", "pdb/login", "-o", "jsonpath={.status.currentHealthy}") == fmt.Sprint(logins)
	}
	s.until("all runs", func() bool { return runsAll(1) })
	node := auth.pods()[0].Spec.NodeName

	m, narrow := s.monitor("monitor", "--check").untilReady(), s.monitor("monitor", "--check", "-n", "auth").untilReady()
	m.untilServes("/api/v1/check", "check", "-A")
	narrow.untilServes("/api/v1/check", "check", "-n", "auth")
	assert.Equal(t, 1.0, m.metric(`workloads_at_risk{check="Drain",namespace="auth"}`))
	assert.Equal(t, 1.0, m.metric(`workloads_at_risk{check="Autoscale",namespace="`+s.ns+`"}`))
	assert.Equal(t, 1.0, m.metric("check_complete"))
	s.prometheus(m).untilPending("UnschedwatchWorkloadsAtRisk", "auth")

	b := s.tab()
	b.open(m.statusURL)
	b.follow("#tabs a", "At risk (2)")
	assert.Equal(t, "2 at risk · unschedwatch", b.title())
	assert.Equal(t, []string{"web", "login"}, b.texts(workloadLinks))
	b.checkLayout("risks")
	for query, want := range map[string][]string{"check=Autoscale": {"web"}, "namespace=auth": {"login"}, "q=auth/login": {"login"}, "q=budget+" + node: {"login"}, "check=Restart": {}} {
		b.open(m.statusURL + "?view=risks&" + query)
		assert.Equal(t, want, b.texts(workloadLinks), query)
	}
	b.open(m.statusURL + "?view=risks&namespace=auth")
	b.follow(workloadLinks, "login")
	assert.Contains(t, b.texts("#risks")[0], "It would block a drain.")
	b.follow(".where a", node)
	assert.Equal(t, strings.Split(s.run("plan", "--drain", node).stdout, "\n")[:1], b.texts("#verdict"))
	assert.Contains(t, b.shown(), "places 2 of 2 pods")
	assert.NotContains(t, b.shown(), "kubectl drain")
	b.checkLayout("node")

	s.paste(b.copyAndPaste("#drain"))
	s.until("the fix has worked", func() bool { return runsAll(2) })
	b.open(m.statusURL + "?node=" + node)
	b.untilRefreshed(`document.getElementById("verdict").textContent.startsWith("Safe")`)
	s.paste(b.copyAndPaste("#drain"))
	s.until("all runs on the other node", func() bool { return runsAll(2) })
	assert.Empty(t, s.kubectl("get", "pods", "-A", "-o", "name", "--field-selector=spec.nodeName="+node))

	b.open(m.statusURL + "?view=nodes&q=disabled")
	b.untilRefreshed(`document.querySelector(".nodes a")?.textContent === "` + node + `"`)
	b.checkLayout("nodes")
	b.open(m.statusURL + "?node=absent")
	assert.Contains(t, b.shown(), "It was not found.")
}

func TestCheckSaysWhatItCannotSee(t *testing.T) {
	e := withControllers(t)
	for _, name := range []string{"a", "b"} {
		e.node(name, "4")
	}
	e.incident().deploy(1)
	e.incident().untilPlaced(1)
	node := e.incident().pods()[0].Spec.NodeName

	m := e.monitor("monitor", "--check", e.without("poddisruptionbudgets")).untilReady()
	e.until("the check has been made", func() bool { status, _ := e.fetch(m.statusURL + "/api/v1/check"); return status == http.StatusOK })
	for _, query := range []string{"?view=risks", "?node=" + node} {
		_, page := e.fetch(m.statusURL + query)
		assert.Contains(t, page, "Unknown: nothing was found to break", query)
		assert.Contains(t, page, "At risk (?)", query)
		assert.NotContains(t, page, "kubectl drain", query)
	}
	assert.Zero(t, m.metric("check_complete"))
	assert.Zero(t, m.metric("fit_current"), "which raises the alert about rights")

	plain := e.monitor("monitor", "--fit").untilReady()
	plain.untilMetric("fit_current", 1)
	status, _ := e.fetch(plain.statusURL + "/api/v1/check")
	assert.Equal(t, http.StatusNotFound, status)
	_, page := e.fetch(plain.statusURL + "?node=" + node)
	assert.Contains(t, page, "Unknown: this monitor does not run with --check")
	assert.Equal(t, -1.0, plain.metric("check_complete"))
}
