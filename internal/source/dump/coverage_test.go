package dump_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

const (
	claim     = `{"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{"name":"data"}}`
	namespace = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"default"}}`
	priority  = `{"apiVersion":"scheduling.k8s.io/v1","kind":"PriorityClass","metadata":{"name":"system-node-critical"}}`
)

func TestWhichKindsADumpCompletes(t *testing.T) {
	const whole = namespace + priority
	allBut := func(kinds ...fit.Kind) []fit.Kind {
		return slices.DeleteFunc(fit.Kinds(), func(kind fit.Kind) bool { return slices.Contains(kinds, kind) })
	}
	for text, want := range map[string][]fit.Kind{
		podA:                          {},
		podA + boundB + system + node: {fit.Nodes, fit.Pods},
		podA + claim + namespace:      {fit.Namespaces, fit.PersistentVolumeClaims},
		podA + priority:               {},
		podA + node + whole:           fit.Kinds(),
		strings.Replace(podA, `"message":"`, `"message":"no nodes available`, 1) + whole: fit.Kinds(),
		podA + whole: allBut(fit.Nodes),
		strings.Replace(node, `"status":{`, `"status":{"nodeInfo":{"kubeletVersion":"v1.34.3"},`, 1) + whole: allBut(fit.Pods, fit.CSINodes),
		node + strings.Replace(claim, `}}`, `},"status":{"phase":"Bound"}}`, 1) + whole:                      allBut(fit.PersistentVolumes),
		node + strings.Replace(boundB, `"n"`, `"n","volumes":[{"persistentVolumeClaim":{}}]`, 1) + whole:     allBut(fit.PersistentVolumeClaims),
		`{"apiVersion":"storage.k8s.io/v1","kind":"CSINodeList","items":[]}{"kind":"PodList","items":[]}`:    {fit.CSINodes},
		toYAML(typedList("PersistentVolume", `{"metadata":{"name":"pv"}}`)):                                  {fit.PersistentVolumes},
		`{"kind":"StorageClassList","items":[{"metadata":{"name":"fast"}}]}`:                                 {fit.StorageClasses},
		`{"apiVersion":"example.com/v1","kind":"StorageClass","metadata":{"name":"custom"}}`:                 {},
	} {
		cluster, err := read(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, cluster.completeKinds(), text)
	}
}

func TestWhichKindsOfDRAADumpCompletes(t *testing.T) {
	const slice = `{"apiVersion":"resource.k8s.io/v1","kind":"ResourceSlice","metadata":{"name":"gpus"}}`
	holder := strings.Replace(boundB, `"n"`, `"n","resourceClaims":[{"name":"gpu","resourceClaimName":"gpu"}]`, 1)
	for text, want := range map[string][]catalog.Kind{
		podA + node + namespace + priority: nil,
		podA + slice:                       {catalog.ResourceSlices, catalog.ResourceClaims, catalog.DeviceTaintRules},
		holder + slice:                     {catalog.ResourceSlices, catalog.DeviceTaintRules},
		podA + strings.Replace(slice, "/v1", "/v1beta1", 1): nil,
	} {
		s, err := read(text)
		require.NoError(t, err, text)
		var whole []catalog.Kind
		for _, kind := range []catalog.Kind{catalog.ResourceSlices, catalog.ResourceClaims, catalog.DeviceTaintRules, catalog.CSIStorageCapacities} {
			if s.Gap(kind) == nil {
				whole = append(whole, kind)
			}
		}
		assert.Equal(t, want, whole, text)
	}
}

func TestModelFollowsWatchEvents(t *testing.T) {
	const small = `{"kind":"Node","metadata":{"name":"n"},"status":{"allocatable":{"pods":"1"}}}`
	for text, want := range map[string]string{
		small + boundB: "the node is at its limit of 1 pods",
		small + boundB + event("DELETED", boundB): "",
		small + boundB + podB:                     "",
	} {
		cluster, err := read(text)
		require.NoError(t, err)
		var got string
		for _, blocker := range cluster.Check(pt.Pod("pod")).Closest(1)[0].Blockers {
			got += blocker.String()
		}
		assert.Equal(t, want, got)
	}
	cluster, err := read(node + event("DELETED", node))
	require.NoError(t, err)
	assert.Empty(t, cluster.Nodes())
}

func TestDamagedObjectIsAnErrorOnlyIfItIsWanted(t *testing.T) {
	for text, name := range map[string]string{
		strings.Replace(claim, `}}`, `},"spec":{"accessModes":7}}`, 1): "PersistentVolumeClaim data",
		strings.Replace(boundB, `"n"`, `"n","containers":7`, 1):        "pod default/b",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, name)
		_, err = read(text, catalog.Nodes)
		assert.NoError(t, err)
	}
}
