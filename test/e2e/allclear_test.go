package e2e

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// refuseByQuota creates the Deployment web, all of whose 5 pods a quota refuses.
func refuseByQuota(in *incident) {
	in.create(&v1.ResourceQuota{ObjectMeta: named("tight"), Spec: v1.ResourceQuotaSpec{Hard: amounts("pods", "0")}})
	in.kubectl("wait", "quota/tight", "--for=jsonpath={.status.used.pods}=0")
	web := deploymentOf(5, nil)
	web.Name = "web"
	in.create(web)
	in.kubectl("wait", "deploy/web", "--for=condition=ReplicaFailure")
}

// without returns a flag that has the API server deny all requests for a resource.
func (e *env) without(resource string) string {
	p := e.proxy(e.Config)
	p.Set(proxy.When(func(r *http.Request) bool { return path.Base(r.URL.Path) == resource }, proxy.Status(http.StatusForbidden)))
	return e.kubeconfig(p.Config())
}

func TestRefusedPodsAreNoAllClearInABrowser(t *testing.T) {
	findChromium(t)
	e := withControllers(t)
	e.node("node", "4")
	m, b := e.monitor("monitor", "--fit").untilReady(), e.tab()
	m.untilMetric("fit_current", 1)
	b.open(m.statusURL)
	require.True(t, b.isGreen(), "nothing is stuck yet")
	shop := e.namespace("shop").incident()
	refuseByQuota(shop)
	b.untilShown("Quota")

	b.step("it counts everywhere", func(b tab) {
		assert.Equal(b.t, "5 stuck · unschedwatch", b.title())
		assert.Equal(b.t, []string{"5"}, b.texts("#stuck.bad"))
		assert.Contains(b.t, b.shown(), "5 now, and at most 5")
		assert.Contains(b.t, b.shown(), "5 pods in 1 group")
		assert.Equal(b.t, 5.0, m.metric(`pods_by_root_cause{cause="Quota",namespace="shop",new_node_helps="no"}`))
		require.Equal(b.t, 5.0, m.metric(`pods_not_created{cause="Quota",namespace="shop"}`))
		b.prometheus(m).untilPending("UnschedwatchPodsNotCreated", "shop")
	})

	shop.create(statefulSetOf(appsv1.StatefulSetUpdateStrategy{})) // Only Events show that this one is refused.
	for name, flags := range map[string][]string{"no fit": nil, "no right to Events": {"--fit", e.without("events")}} {
		b.step(name, func(b tab) {
			blind := b.monitor(append([]string{"monitor"}, flags...)...).untilReady()
			b.open(blind.statusURL + "?workload=shop/StatefulSet/app")
			b.untilRefreshed(`/messages alone|answers are unknown/.test(document.body.innerText) && !/still/.test(document.body.innerText)`)
			assert.Regexp(b.t, "^Unknown. .*cannot see .*refuses to create", strings.Join(b.texts("section p"), ""))
			b.open(blind.statusURL)
			assert.Contains(b.t, b.shown(), "cannot see pods that the API server refuses to create")
			assert.NotContains(b.t, b.title(), "0 stuck")
			assert.Empty(b.t, b.texts("#stuck.good"))
		})
	}
	b.step("no right to nodes", func(b tab) {
		b.open(b.monitor("monitor", "--fit", b.without("nodes")).untilReady().statusURL)
		b.untilShown("cannot list and watch nodes")
		assert.Contains(b.t, b.texts(workloadLinks), "web", "a refusal shows without the nodes")
		assert.NotContains(b.t, b.shown(), "http")
	})

	b.step("an outage", func(b tab) {
		b.do(chromedp.EmulateViewport(390, 400))
		b.open(m.statusURL + "?namespace=shop")
		b.untilRefreshed(`document.querySelectorAll("` + workloadLinks + `").length === 2`)
		require.Positive(b.t, evaluate[float64](b, "scrollTo(0, 600); scrollY"))
		b.KillAPIServer()
		defer func() {
			require.NoError(b.t, b.StartAPIServer(b.ctx))
			b.until("the page is current again", func() bool {
				evaluate[bool](b, `document.dispatchEvent(new Event("visibilitychange"))`)
				require.Contains(b.t, b.texts(workloadLinks), "web", "while the monitor catches up")
				return !strings.Contains(b.shown(), "not current")
			})
		}()
		b.until("the model is out of date", func() bool { return m.metric("fit_current") == 0 })
		b.untilShown("The API server does not answer.")
		assert.True(b.t, b.isInView(withText("p", "This page is not current")))
		assert.Regexp(b.t, `^Not current · \d stuck`, b.title())
		assert.Contains(b.t, b.texts(workloadLinks), "web")
		assert.Contains(b.t, b.shown(), "These answers are old")
		assert.NotRegexp(b.t, "http|watch=|dial", b.shown())
		assert.False(b.t, b.isGreen())
		assert.Equal(b.t, 7.0, m.metric(`pods_not_created{cause="Quota",namespace="shop"}`), "the alert must not resolve")
		b.checkLayout("outage")
	})
}

func TestNamesLeadToTheirWorkloadInABrowser(t *testing.T) {
	findChromium(t)
	e := withControllers(t)
	shop, other := e.namespace("shop").incident(), e.namespace("other").incident()
	e.node("node", "4", podtest.NodeLabel(v1.LabelTopologyZone, "a"))
	shop.fill("node", "3")

	// The two pods get the same message, though the second one's volume is in a zone with no node.
	db := statefulSetOf(appsv1.StatefulSetUpdateStrategy{})
	db.Name, db.Spec.PodManagementPolicy, db.Spec.Template = "db", appsv1.ParallelPodManagement, template(podtest.CPU("2"))
	db.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{*podtest.Claim("data", "disk")}
	for i, zone := range []string{"a", "b"} {
		volume := podtest.Volume(fmt.Sprint("pv-", i), "disk", "1Gi", podtest.TiedTo(v1.LabelTopologyZone, zone))
		volume.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: volume.Name}
		claim := podtest.Claim(fmt.Sprint("data-db-", i), "disk")
		claim.Spec.VolumeName = volume.Name
		shop.create(volume, claim)
		shop.kubectl("wait", "pvc/"+claim.Name, "--for=jsonpath={.status.phase}=Bound")
	}
	nightly := &batchv1.CronJob{ObjectMeta: named("nightly"), Spec: batchv1.CronJobSpec{Schedule: "0 0 30 2 *"}}
	nightly.Spec.JobTemplate.Spec.Template = template(podtest.CPU("2"))
	nightly.Spec.JobTemplate.Spec.Template.Spec.RestartPolicy = v1.RestartPolicyNever
	web, well := deploymentOf(1, nil, podtest.CPU("2")), deploymentOf(1, nil)
	web.Name, well.Name = "web", "well"
	shop.create(db, nightly, web, well)
	shop.kubectl("create", "job", "by-hand", "--from=cronjob/nightly")
	other.deploy(1, podtest.CPU("2"))
	shop.untilCount(conditions.Unschedulable, 4)
	other.untilCount(conditions.Unschedulable, 1)

	m, b := e.monitor("monitor", "--fit", "-n", "shop").untilReady(), e.tab()
	b.open(m.statusURL)
	b.untilRefreshed(`["nightly", "verified"].every(word => document.querySelector("main").innerText.includes(word))`)
	replicaSet := strings.TrimPrefix(strings.Fields(shop.kubectl("get", "replicasets", "-o", "name"))[0], "replicaset.apps/")
	b.step("the owning workload", func(b tab) {
		for name, want := range map[string]string{
			"deploy/web": "Deployment/web", "deployments.apps/web": "Deployment/web", "web": "Deployment/web", "rs/" + replicaSet: "Deployment/web",
			"Pod/db-1": "StatefulSet/db", "db-1": "StatefulSet/db", "Job/by-hand": "CronJob/nightly",
		} {
			b.open(m.statusURL + "?workload=shop/" + name)
			assert.Contains(b.t, b.texts("h2")[0], want+" in shop", name)
			assert.NotEmpty(b.t, b.texts(".fix"), name)
		}
	})
	b.step("not found and not watched", func(b tab) {
		selecting := b.monitor("monitor", "--fit", "-l", "tier=front").untilReady()
		selecting.untilMetric("fit_current", 1)
		for url, want := range map[string]string{
			m.statusURL + "?workload=shop/deploy/well":             "No pod of it waits for a node. It has 1 pod on nodes.",
			m.statusURL + "?workload=shop/Deployment/wbe":          "It was not found.",
			m.statusURL + "?workload=web":                          "It was not found.",
			m.statusURL + "?workload=other/Deployment/app":         "It is not watched: this monitor watches only the namespace shop.",
			m.statusURL + "?namespace=other":                       "The namespace other is not watched",
			selecting.statusURL + "?workload=shop/Deployment/web":  "It is not watched: this monitor watches only all namespaces, pods with tier=front.",
			selecting.statusURL + "?workload=shop/Pod/db-1":        "not watched",
			selecting.statusURL + "?workload=shopp/Deployment/web": "there is no namespace shopp",
			m.statusURL: "Watching the namespace shop",
		} {
			b.open(url)
			assert.Contains(b.t, b.shown(), want, url)
		}
	})
	b.step("a slip in the selection", func(b tab) {
		astray := b.monitor("monitor", "--check", "-n", "shopp").untilReady()
		b.open(astray.statusURL)
		b.untilShown("The namespace shopp does not exist.")
		assert.False(b.t, b.isGreen())
		b.open(astray.statusURL + "?view=risks")
		b.untilShown("Nothing was checked")
	})
	b.step("a pod that differs from the oldest", func(b tab) {
		b.open(m.statusURL + "?workload=shop/StatefulSet/db")
		assert.Equal(b.t, []string{"StatefulSet/db in shop: pod db-0", "StatefulSet/db in shop: pod db-1"}, b.texts("h2"))
		assert.Contains(b.t, strings.Join(b.texts("dd"), "\n"), "zone=b, and the cluster has no node there")
	})
}
