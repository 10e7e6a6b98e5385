package dump_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/component-helpers/storage/volume"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
)

func TestErrorNamesTheFieldAndItsValue(t *testing.T) {
	withRequest := func(amount string) string {
		return strings.Replace(podA, `"containers":[]`, `"containers":[{},{"resources":{"requests":{"memory":`+amount+`}}}]`, 1)
	}
	const field = "spec.containers.1.resources.requests.memory is "
	for text, want := range map[string]string{
		withRequest(`"512GB"`):                                                  field + `"512GB": write an amount like 500m, 2 or 4Gi`,
		withRequest(`[1]`):                                                      field + `[1]: write an amount`,
		withRequest(`"1e99999999"`):                                             field + `"1e99999999": the amount is out of range`,
		withRequest(`"1E-99999999"`):                                            "out of range",
		withRequest(`"1e9999999999999999999999"`):                               "out of range",
		withRequest(`"` + strings.Repeat("9", 2000) + `"`):                      "out of range",
		strings.Replace(podA, "2026-01-02T12:00:00Z", "noon", 1):                `metadata.creationTimestamp is "noon": write a time like`,
		strings.Replace(podA, `"later":1`, `"priority":"high"`, 1):              `spec.priority is "high": write a whole number`,
		strings.Replace(podA, `"later":1`, `"tolerations":{}`, 1):               `spec.tolerations is {}: write a list`,
		strings.Replace(node, `"name":"n"`, `"name":"n","labels":{"a/b":7}`, 1): `Node n: metadata.labels.a/b is 7: write text, in quotes`,
		strings.Replace(node, `"status":{"allocatable":{"cpu":"1"`, `"status":{"images":7,"allocatable":{"cpu":"x"`, 1): `status.allocatable.cpu is "x"`,
	} {
		for _, form := range []string{text, "---\n" + text} {
			_, err := read(form)
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "save it again")
		}
	}
}

func TestDamagedFieldThatIsNeverReadIsPassedOver(t *testing.T) {
	damagedNode := strings.Replace(node, `"status":{`, `"status":{"nodeInfo":{"machineID":1234},"capacity":{"cpu":"1e99999999"},`, 1)
	damagedPod := strings.Replace(podA, `"containers":[]`, `"containers":[{"env":[{"value":5}],"Resources":{"requests":{"cpu":"2"}}}],"hostname":[]`, 1)
	damagedClaim := strings.Replace(claim, `"data"`, `"data","annotations":{"replicas":3,"volume.kubernetes.io/selected-node":"n"}`, 1)
	s, err := read(damagedNode + damagedPod + damagedClaim + system)
	require.NoError(t, err)
	assert.Empty(t, s.told)
	assert.Equal(t, "needs 2 cpu, 1 free (1 short)", s.Check(s.Pods()[0]).Closest(1)[0].Blockers[1].String())
	assert.Equal(t, map[string]string{volume.AnnSelectedNode: "n"}, slices.Collect(s.Claims())[0].Annotations)
}

func TestDamagedWorkloadOnlyMakesItsKindPartial(t *testing.T) {
	s, err := read(podA + `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"replicas":"3"}}`)
	require.NoError(t, err)
	assert.Contains(t, s.told, `each damaged Deployment is left out. The first is Deployment web: spec.replicas is "3"`)
	assert.ErrorIs(t, s.Gap(catalog.Deployments), dump.ErrPartial)
}

func TestAdviceFitsTheError(t *testing.T) {
	for text, want := range map[string]string{
		"\xfd7zXZ\x00\x00\x04\xe6\xd6":    "unpack it first, with tar -xf or unxz",
		"\x28\xb5\x2f\xfd\x04\x58\x01":    "unpack it first, with tar -xf or unzstd",
		"BZh91AY&SY\x01\x02":              "unpack it first, with tar -xf or bunzip2",
		"$ kubectl get pods\n" + podA:     "remove it",
		podA[:50]:                         "save it again with: unschedwatch snapshot",
		"NAME   READY\nweb    0/1\n":      "save it again with: unschedwatch snapshot",
		"Error from server: etcd is down": "save it again with: unschedwatch snapshot",
	} {
		_, err := read(text)
		require.ErrorContains(t, err, want)
		assert.Equal(t, strings.Contains(want, "save it again"), strings.Contains(err.Error(), "save it again"), err)
	}
}
