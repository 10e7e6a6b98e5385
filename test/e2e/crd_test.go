package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/unschedwatch/unschedwatch/internal/kube/custom"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// install makes a CRD that has no schema. The tests of "make karpenter" and "make kueue" have the real ones.
func (e *env) install(group, version, kind, scope string) {
	plural := strings.ToLower(kind) + "s"
	e.apply(fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s}, spec: {group: %[2]s, scope: %[3]s, names: {kind: %[4]s, plural: %[1]s},
  versions: [{name: %[5]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, group, scope, kind, version))
	e.kubectl("wait", "--for=condition=Established", "crd/"+plural+"."+group)
}

func TestCRDsAreNotMissedAndAreNoticedWhenTheyCome(t *testing.T) {
	s := withKubelets(t).asSite()
	s.node("a", "4")
	s.stuck(1, podtest.CPU("1"), podtest.Selects("team", "ml"))
	m := s.monitor("monitor", "--fit").untilReady()
	m.untilMetric("fit_current", 1)
	for _, command := range []string{"explain", "plan", "plan --drain a", "check", "snapshot"} {
		r := s.succeeds(s.run(strings.Fields(command)...))
		assert.NotRegexp(t, "(?i)warning|nodepool|nodeclaim|karpenter|kueue|cannot list", r.stderr, command)
	}
	_, page := s.fetch(m.statusURL)
	assert.NotRegexp(t, "(?i)nodepool|nodeclaim|karpenter|kueue", page+m.Log())

	untilSays := func(text string) {
		s.until("the monitor says "+text, func() bool {
			_, served := s.fetch(m.statusURL + "/api/v1/explain")
			return strings.Contains(served, text)
		})
	}
	s.install(custom.KarpenterGroup, "v1", "NodePool", "Cluster")
	s.install(custom.KarpenterGroup, "v1", "NodeClaim", "Cluster")
	s.install(custom.KueueGroup, "v1beta1", "Workload", "Namespaced") // As in an older Kueue.
	untilSays("no NodePool exists")
	s.env.apply(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: ml}, spec: {limits: {cpu: 0}, template: {metadata: {labels: {team: ml}}}}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	untilSays("the NodePool ml has used 0 of its limit of 0 cpu")

	job := jobOf(1, 0)
	job.Name, job.Spec.Suspend = "train", new(true)
	s.create(job)
	s.env.apply(fmt.Sprintf(`---
{apiVersion: kueue.x-k8s.io/v1beta1, kind: Workload, metadata: {name: train, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: %s}]},
  spec: {queueName: team, podSets: [{count: 1}]}, status: {conditions: [{type: QuotaReserved, status: "False", message: "LocalQueue team doesn't exist"}]}}`,
		s.kubectl("get", "job/train", "-o", "jsonpath={.metadata.uid}")))
	untilSays("Kueue holds it in the LocalQueue team")
	m.untilServes("/api/v1/explain", "explain", "-A")

	s.kubectl("delete", "crd", "--all")
	s.until("the monitor has forgotten them", func() bool {
		_, served := s.fetch(m.statusURL + "/api/v1/explain")
		return !strings.Contains(served, "NodePool") && !strings.Contains(served, "Kueue")
	})
	m.untilServes("/api/v1/plan", "plan", "-A")
	assert.Equal(t, 1.0, m.metric("fit_current"))
}
