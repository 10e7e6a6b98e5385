package e2e

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/scenario"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

// injectSidecars has a webhook give each new pod a container that asks for 1 cpu.
func (s *site) injectSidecars() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(s.t, json.NewDecoder(r.Body).Decode(&review))
		patch := `[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy", "resources": {"requests": {"cpu": "1"}}}}]`
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
		assert.NoError(s.t, json.NewEncoder(w).Encode(review))
	}))
	s.t.Cleanup(server.Close)
	s.create(&admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: named("sidecars"), Webhooks: []admissionregistrationv1.MutatingWebhook{{
		Name: "sidecars.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionregistrationv1.SideEffectClassNone),
		ClientConfig: admissionregistrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		Rules: []admissionregistrationv1.RuleWithOperations{{
			Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
			Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}})
	s.until("the webhook applies", func() bool {
		pod, err := s.Client.CoreV1().Pods(s.ns).Create(s.ctx, unsaved(pt.Pod("probe", pt.In(s.ns))).(*v1.Pod), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err == nil && len(pod.Spec.Containers) == 2
	})
}

func TestAReplacementKeepsWhatAWebhookAdded(t *testing.T) {
	s := withKubelets(t).site(t)
	s.injectSidecars()
	s.node("a", "4")
	s.node("small", "1500m")
	web := service{name: "web", kind: "Deployment", replicas: 1, milliCPU: 1000, mebibytes: 64}
	s.create(web.object(), &policyv1.PodDisruptionBudget{ObjectMeta: named("web"), Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(0)), Selector: &metav1.LabelSelector{},
	}})
	s.until("web runs", func() bool { return s.runsWhole(web.object()) })
	s.kubectl("wait", "poddisruptionbudget/web", "--for=jsonpath={.status.disruptionsAllowed}=1")

	assert.Equal(t, "unsafe", s.foresee("--drain", "a").Verdict)
	assert.Equal(t, "safe", s.foresee("--scale", "deploy/web=2").Verdict)
	assert.Equal(t, "unsafe", s.foresee("--scale", "deploy/web=3").Verdict)
	s.expectTheSameFromASnapshot([]string{"plan", "--drain", "a"})
	s.expectTheSameFromASnapshot([]string{"check", "-n", s.ns})

	outcome := must(scenario.New(s.modelForScenarios(), scenario.Options{}).Play(s.ctx, scenario.Scenario{Drain: []string{"a"}}))(t)
	assert.Equal(t, scenario.Unsafe, outcome.Verdict)
	assert.Empty(t, outcome.Unknown)

	// The drain of the empty node is safe, unless a list is refused. Nothing is written.
	p := s.proxy(s.Config)
	for _, kind := range []string{"", "pods", "deployments", "poddisruptionbudgets", "resourcequotas", "limitranges", "priorityclasses", "namespaces"} {
		p.Set(proxy.When(func(r *http.Request) bool {
			assert.Equal(t, http.MethodGet, r.Method)
			return path.Base(r.URL.Path) == kind
		}, proxy.Status(http.StatusForbidden)))
		r := s.run("plan", "--drain", "small", "--fail-if-short", s.kubeconfig(p.Config()))
		assert.Equal(t, kind == "", r.code == 0, "without %s: %s", kind, r.stdout)
		assert.Equal(t, kind == "", strings.HasPrefix(r.stdout, "Safe"), "without %s: %s", kind, r.stdout)
	}

	require.True(t, s.drain([]string{"a"}))
	assert.False(t, s.recovers(layout{"web": {"a"}}, "a"))
}
