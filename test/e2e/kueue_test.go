package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/testing/answerkey"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

var (
	kueue       = flag.String("kueue", "", "Kueue's controller manager")
	kueueModule = flag.String("kueue-module", "", "the folder of its Go module, which has the CRDs")
)

// kueueSite is a cluster with Kueue, the flavor plain, and a node that has room for everything.
type kueueSite struct {
	*site
	workload ctrlclient.Object
}

func (k *kueueSite) app() ctrlclient.Object { return k.workload }

func withKueue(c livingCluster) *kueueSite {
	k := &kueueSite{site: c.asSite()}
	k.kubectl("create", "-f", filepath.Join(*kueueModule, "config/components/crd/bases"))
	k.kubectl("wait", "--for=condition=Established", "crd", "--all")
	k.node("roomy", "64", podtest.Allocatable(gpu, "8"))

	// Kueue reads a certificate from a fixed place, so it gets an /etc of its own.
	etc, port := k.t.TempDir(), freePort(k.env)
	certs := filepath.Join(etc, "kueue/metrics/certs")
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	require.NoError(k.t, err)
	require.NoError(k.t, os.MkdirAll(certs, 0o700))
	require.NoError(k.t, os.WriteFile(filepath.Join(certs, "tls.crt"), certificate, 0o600))
	require.NoError(k.t, os.WriteFile(filepath.Join(certs, "tls.key"), key, 0o600))
	config := k.file(fmt.Sprintf(`---
{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, internalCertManagement: {enable: false}, leaderElection: {leaderElect: false},
  webhook: {host: 127.0.0.1, port: %s, certDir: %q}, health: {healthProbeBindAddress: "0"}, metrics: {bindAddress: "0"},
  featureGates: {VisibilityOnDemand: false, MultiKueue: false}, integrations: {frameworks: [batch/job, pod]}}`, port, certs))
	k.spawn("unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc && exec "$@"`, etc, *kueue, "--config="+config).untilLogs("Serving webhook server")

	hook := func(group, resource, path string) admissionregistrationv1.MutatingWebhook {
		return admissionregistrationv1.MutatingWebhook{
			Name: resource + ".kueue.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionregistrationv1.SideEffectClassNone),
			ClientConfig: admissionregistrationv1.WebhookClientConfig{URL: new("https://127.0.0.1:" + port + path), CABundle: certificate},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
		}
	}
	k.create(&admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: named("kueue"), Webhooks: []admissionregistrationv1.MutatingWebhook{
		hook("batch", "jobs", "/mutate-batch-v1-job"), hook("", "pods", "/mutate--v1-pod"),
	}})
	k.set("ResourceFlavor", "plain", "")
	return k
}

// set makes or changes one of Kueue's objects. spec is YAML in flow style, without its brackets.
func (k *kueueSite) set(kind, name, spec string) {
	k.env.apply(fmt.Sprintf("---\n{apiVersion: %s/v1beta2, kind: %s, metadata: {name: %s}, spec: {%s}}", custom.KueueGroup, kind, name, spec))
}

// quota is a ClusterQueue's for one resource.
func quota(flavor, resource, amount string) string {
	return fmt.Sprintf("{coveredResources: [%[2]s], flavors: [{name: %[1]s, resources: [{name: %[2]s, nominalQuota: %[3]q}]}]}", flavor, resource, amount)
}

// queues makes or changes the ClusterQueue shared, and the LocalQueue team that leads to it. more has further fields of the former's spec.
func (k *kueueSite) queues(quotas, more string) {
	k.set("ClusterQueue", "shared", "namespaceSelector: {}, resourceGroups: ["+quotas+"], "+more)
	k.set("LocalQueue", "team", "clusterQueue: shared")
}

func (k *kueueSite) withCPU(amount string) { k.queues(quota("plain", "cpu", amount), "") }

// takeQuota has a Workload with no pods take 3 cpu.
func (k *kueueSite) takeQuota() {
	k.set("Workload", "earlier", `queueName: team, podSets: [{name: main, count: 1, template: {spec: {containers: [{name: main, image: none, resources: {requests: {cpu: "3"}}}]}}}]`)
	k.untilWorkloadSays("The workload is admitted")
}

func (k *kueueSite) untilWorkloadSays(text string) {
	k.t.Helper()
	k.untilShows("workloads", "{.items[*].status}", text)
}

// submit puts a Job with two pods of 1 cpu in the queue team, and waits for Kueue to say something.
func (k *kueueSite) submit(text string, options ...podtest.Option) {
	job := jobOf(2, 0)
	job.Labels = map[string]string{custom.QueueLabel: "team"}
	job.Spec.Parallelism, job.Spec.Suspend = new(int32(2)), new(true)
	policy := job.Spec.Template.Spec.RestartPolicy
	job.Spec.Template = template(append(options, podtest.CPU("1"))...)
	job.Spec.Template.Spec.RestartPolicy = policy
	k.workload = job
	k.create(job)
	k.untilWorkloadSays(text)
}

// deployGated is like submit, for a Deployment with one pod.
func (k *kueueSite) deployGated(text, cpu string) {
	k.workload = deploymentOf(1, nil, podtest.CPU(cpu), podtest.Label(custom.QueueLabel, "team"))
	k.create(k.workload)
	k.untilCount(conditions.Gated, 1)
	k.untilWorkloadSays(text)
}

func (k *kueueSite) patchWorkload(args ...string) {
	k.kubectl(append([]string{"patch", "workload", k.kubectl("get", "workloads", "-o", "jsonpath={.items[0].metadata.name}")}, args...)...)
}

func statesOfQueues() []stagedState[*kueueSite] {
	key := func(action explain.Action, patterns ...string) answerkey.Key {
		return answerkey.Key{Action: action, Says: append(patterns, "LocalQueue team"), SaysNot: says("verified", "No pods wait", "Lift|Remove the")}
	}
	open := func(k *kueueSite) { k.withCPU("4") }
	release := func(k *kueueSite) { k.kubectl("delete", "workload/earlier") }
	return []stagedState[*kueueSite]{
		{"quota is in use", func(k *kueueSite) {
			open(k)
			k.takeQuota()
			k.submit("insufficient unused quota")
		}, key(explain.Wait, "insufficient unused quota for cpu"), release},
		{"larger than the quota", func(k *kueueSite) {
			k.withCPU("1")
			k.submit("insufficient quota")
		}, key(explain.RaiseQuota, "even alone"), open},
		{"resource is not covered", func(k *kueueSite) {
			open(k)
			k.submit("unavailable", asksForGPU)
		}, key(explain.FixQueue, "Add nvidia.com/gpu to the coveredResources"), func(k *kueueSite) {
			k.set("ResourceFlavor", "gpu", "")
			k.queues(quota("plain", "cpu", "4")+", "+quota("gpu", gpu, "2"), "")
		}},
		{"no LocalQueue", func(k *kueueSite) { k.submit("doesn't exist") }, key(explain.FixQueue, "Create the LocalQueue team"), open},
		{"no ClusterQueue", func(k *kueueSite) {
			k.set("LocalQueue", "team", "clusterQueue: shared")
			k.untilShows("localqueues", "{.items[*].status}", "Active")
			k.submit("ClusterQueue")
		}, key(explain.FixQueue, "Create the ClusterQueue"), open},
		{"ClusterQueue is stopped", func(k *kueueSite) {
			k.queues(quota("plain", "cpu", "4"), "stopPolicy: Hold")
			k.untilShows("localqueues", "{.items[*].status}", "ClusterQueueIsInactive")
			k.submit("inactive")
		}, key(explain.FixQueue, "shared is inactive"), open},
		{"namespace is not selected", func(k *kueueSite) {
			open(k)
			k.kubectl("patch", "clusterqueue/shared", "--type=merge", "--patch", `{"spec": {"namespaceSelector": {"matchLabels": {"team": "other"}}}}`)
			k.submit("namespace doesn't match")
		}, key(explain.FixQueue, "namespaceSelector"), func(k *kueueSite) {
			k.kubectl("patch", "clusterqueue/shared", "--type=merge", "--patch", `{"spec": {"namespaceSelector": {"matchLabels": null}}}`)
		}},
		{"admission check", func(k *kueueSite) {
			k.set("AdmissionCheck", "budget", "controllerName: example.com/budget")
			k.kubectl("patch", "admissioncheck/budget", "--subresource=status", "--type=merge", "--patch",
				`{"status": {"conditions": [{"type": "Active", "status": "True", "reason": "Active", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)
			k.queues(quota("plain", "cpu", "4"), "admissionChecksStrategy: {admissionChecks: [{name: budget}]}")
			k.submit("Quota reserved")
			k.untilWorkloadSays("budget")
		}, key(explain.Wait, "ClusterQueue shared, and its admission check budget is Pending"), func(k *kueueSite) {
			k.patchWorkload("--subresource=status", "--type=json", "--patch", `[{"op": "replace", "path": "/status/admissionChecks/0/state", "value": "Ready"}]`)
		}},
		{"deactivated", func(k *kueueSite) {
			open(k)
			k.submit("The workload is admitted")
			k.patchWorkload("--type=merge", "--patch", `{"spec": {"active": false}}`)
			k.untilWorkloadSays("no reservation")
			k.until("its pods are gone", func() bool { return len(k.pods()) == 0 })
		}, key(explain.FixQueue, "deactivated"), func(k *kueueSite) { k.patchWorkload("--type=merge", "--patch", `{"spec": {"active": true}}`) }},
		{"gated pod, quota is in use", func(k *kueueSite) {
			open(k)
			k.takeQuota()
			k.deployGated("insufficient unused quota", "2")
		}, key(explain.Wait, "insufficient unused quota for cpu"), release},
		{"gated pod, larger than the quota", func(k *kueueSite) {
			k.withCPU("1")
			k.deployGated("insufficient quota", "2")
		}, key(explain.RaiseQuota, "even alone"), open},
	}
}

func TestKueueStates(t *testing.T) {
	if *kueue == "" {
		t.Skip("make kueue runs this")
	}
	requireOnlyLoopback(t)
	playStates(t, "kueue", withKueue, statesOfQueues())
}
