package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/podset"
	"github.com/unschedwatch/unschedwatch/internal/source"
	"github.com/unschedwatch/unschedwatch/internal/source/dump"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// Each file is as a release wrote it, and is never changed. It is of a control plane on which the StatefulSet
// db waits for the zone of its volume, and a quota refuses the pods of the Deployment report.
const snapshotV1 = testdata + "snapshots/v1.json"

func TestSnapshotOfEachVersionOpensWhole(t *testing.T) {
	text, err := os.ReadFile(snapshotV1)
	require.NoError(t, err)
	var list metav1.PartialObjectMetadataList
	require.NoError(t, json.Unmarshal(text, &list))

	src, err := dump.Open(t.Context(), dump.Files{Paths: []string{snapshotV1}}, source.Options{
		Kinds: append(source.KindsFor(^0), catalog.PodDisruptionBudgets), Note: func(note string) { t.Error(note) },
	})
	require.NoError(t, err)
	waiting, err := src.WaitingPods(t.Context(), podset.Selection{})
	require.NoError(t, err)
	cluster := src.Cluster()
	for _, item := range list.Items {
		kind := fit.Kind(catalog.Named(item.Kind).Kind)
		assert.True(t, cluster.IsComplete(kind), kind)
		switch kind {
		case fit.Nodes:
			assert.NotNil(t, cluster.Free(item.Name), item.Name)
		case fit.Pods:
			_, runs := cluster.Pod(types.NamespacedName{Namespace: item.Namespace, Name: item.Name})
			assert.True(t, runs || slices.Contains(pt.Names(waiting), item.Name), item.Name)
		default:
			assert.NotNil(t, cluster.Objects().Get(kind, item.Namespace, item.Name), "%s/%s", kind, item.Name)
		}
	}

	code, stdout, stderr := execute(t, "explain -f "+snapshotV1)
	require.Equal(t, exitDone, code)
	assert.Empty(t, stderr)
	assert.Regexp(t, `StatefulSet/db +1 +\d+s +InsufficientResource\(cpu\) +yes`, stdout, "the age is as of the snapshot's own time")
	assert.Regexp(t, `Deployment/report .* Quota\(pods\)`, stdout)
	assert.Contains(t, stdout, "Add a node like b (zone b). [verified]")

	code, _, stderr = execute(t, "explain -n shop job.batch/absent -f "+snapshotV1)
	assert.Equal(t, exitBadInput, code, "a kind with no item has no objects")
	assert.Contains(t, stderr, "not found")
}

func TestSnapshotThatCannotBeTrustedIsRefused(t *testing.T) {
	text, err := os.ReadFile(snapshotV1)
	require.NoError(t, err)
	for says, changed := range map[string]string{
		"has the format 2":    strings.Replace(string(text), `"version":1,"time":"`, `"version":2,"time":[],"more":"`, 1),
		"is damaged":          strings.Replace(string(text), `"version":1,"time":"`, `"version":1,"time":"noon`, 1),
		"the file is cut off": string(text[:bytes.LastIndex(text, []byte("\n],"))]),
	} {
		path := filepath.Join(t.TempDir(), "cluster.json")
		require.NoError(t, os.WriteFile(path, []byte(changed), 0o600))
		code, stdout, stderr := execute(t, "explain -f "+path)
		assert.Equal(t, exitBadInput, code)
		assert.Contains(t, stderr, says)
		assert.Empty(t, stdout)
	}
}
