package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/base/record"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
	"github.com/unschedwatch/unschedwatch/test/proxy"
)

func (e *env) assertVerdictIsBack(name string) {
	e.t.Helper()
	pod := e.get(name)
	assert.Equal(e.t, conditions.Unschedulable, conditions.StateOf(pod), name)
	assert.WithinDuration(e.t, longAgo, conditions.TransitionTime(pod), 0, name)
}

// releases returns the commits that were released, the oldest first.
func releases(t *testing.T) []string {
	return strings.Fields(string(must(os.ReadFile(filepath.Join(controlplane.Root(), ".ci/releases")))(t)))
}

// buildRelease builds the command as it was at a commit.
func (e *env) buildRelease(commit string) string {
	if r := e.spawn(tool(e.t, "git"), "cat-file", "-e", commit).result(); r.code != 0 {
		require.Empty(e.t, os.Getenv("UNSCHEDWATCH_REQUIRE_TOOLS"), r.stderr)
		e.t.Skipf("the checkout lacks the commit %s", commit)
	}
	return must(controlplane.BuildRelease(e.ctx, commit))(e.t)
}

func TestRecordOfEachReleaseIsRestored(t *testing.T) {
	for _, commit := range releases(t) {
		t.Run(commit, func(t *testing.T) {
			e := onShared(t)
			released := e.buildRelease(commit)
			e.stalePod("pod")
			e.succeeds(e.spawn(released, "reset").result())
			written := record.Of(e.get("pod"))
			require.Len(t, e.inState(conditions.Reset), 1)

			assert.Equal(t, "restored", e.json("reset", "--wait", "--restore-after=1s")["pod"].Outcome)
			e.assertVerdictIsBack("pod")
			restored := record.Of(e.get("pod"))
			written.RestoredAt = restored.RestoredAt
			assert.Equal(t, written, restored)
			assert.Contains(t, e.json("reset", "--older-than=0")["pod"].Detail, "cooldown")
		})
	}
}

func TestResetWhoseRecordIsRemovedIsRestored(t *testing.T) {
	e := onShared(t)
	manifest := filepath.Join(t.TempDir(), "pod.json")
	pod := e.stalePod("pod")
	pod.APIVersion, pod.Kind, pod.ResourceVersion, pod.ManagedFields = "v1", "Pod", "", nil
	require.NoError(t, os.WriteFile(manifest, must(json.Marshal(pod))(t), 0o600))

	waiting := e.start("reset", "--wait", "--restore-after=1h", "-o", "json")
	e.untilCount(conditions.Reset, 1)
	e.kubectl("replace", "-f", manifest)
	assert.Equal(t, "restored", e.items(e.succeeds(waiting.result()).stdout)["pod"].Outcome)
	e.assertVerdictIsBack("pod")
}

// stripAnnotations installs a webhook that removes all annotations in status
// updates within the namespace.
func (e *env) stripAnnotations() {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		assert.NoError(e.t, json.NewDecoder(r.Body).Decode(&review))
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: []byte(`[{"op":"add","path":"/metadata/annotations","value":{}}]`),
		}
		assert.NoError(e.t, json.NewEncoder(w).Encode(review))
	}))
	e.t.Cleanup(webhook.Close)
	must(e.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(e.ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: e.ns},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:                    "strip.example.com",
			ClientConfig:            registrationv1.WebhookClientConfig{URL: &webhook.URL, CABundle: must(cert.EncodeCertificates(webhook.Certificate()))(e.t)},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelMetadataName: e.ns}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/status"}},
			}},
		}},
	}, metav1.CreateOptions{}))(e.t)
	e.until("the webhook applies", func() bool {
		return len(must(e.Client.CoreV1().Pods(e.ns).Patch(e.ctx, "pod", types.MergePatchType, []byte(`{"metadata":{"annotations":{"a":"b"}}}`),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, "status"))(e.t).Annotations) == 0
	})
}

func TestRecordThatAWebhookStripsIsUndone(t *testing.T) {
	e := onShared(t)
	e.stalePod("pod")
	e.stripAnnotations()
	for _, args := range [][]string{{"reset"}, {"reset", "--wait"}} {
		r := e.run(append(args, "-o", "json")...)
		require.Equal(t, 1, r.code)
		assert.Equal(t, "failed", e.items(r.stdout)["pod"].Outcome)
		assert.Contains(t, r.stderr, "admission webhook")
		e.assertVerdictIsBack("pod")
	}

	p := e.proxy(e.Config)
	m := e.monitor("monitor", "-n", e.ns, "--reset", "--older-than=0", "--cooldown=0", e.kubeconfig(p.Config()))
	m.untilLogs("Will not reset this pod again")
	e.stalePod("later")
	m.untilMetric("write_failures_total", 2)
	e.succeeds(m.terminate())
	assert.Len(t, p.Requests(proxy.Write), 4, "one reset and one restore for each pod")
	e.assertVerdictIsBack("pod")
}

func TestFullAnnotationsStrandNoPod(t *testing.T) {
	e := onShared(t)
	want := map[string]string{}
	for room, outcome := range map[int]string{150: "failed", 195: "restored", 200: "restored", 250: "restored"} {
		name := fmt.Sprint("room-", room)
		want[name] = outcome
		e.stalePod(name, func(pod *v1.Pod) {
			pod.Annotations = map[string]string{"a": strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB-len("a")-room)}
		})
	}
	items := e.items(e.run("reset", "--wait", "--restore-after=1s", "-o", "json").stdout)
	for name, outcome := range want {
		assert.Equal(t, outcome, items[name].Outcome, name)
		e.assertVerdictIsBack(name)
	}
	assert.False(t, record.Of(e.get("room-200")).Restored(), "there is no room for the time of the restore")
}
