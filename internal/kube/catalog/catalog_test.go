package catalog_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
)

func TestEachRowIsSound(t *testing.T) {
	for _, entry := range catalog.All() {
		plural, _ := meta.UnsafeGuessKindToResource(entry.GroupVersionKind)
		assert.Equal(t, plural.Resource, string(entry.Kind))
		assert.Len(t, entry.JSONPaths(), len(entry.Fields()), "%s names a field that its type lacks", entry.Kind)

		client := fake.NewClientset()
		_, err := entry.Client(client, "shop").List(t.Context(), metav1.ListOptions{})
		if entry.IsCustom {
			assert.True(t, apierrors.IsNotFound(err), "a fake serves no %s", entry.Kind)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, plural, client.Actions()[0].GetResource())
		assert.Equal(t, entry.Scope("shop"), client.Actions()[0].GetNamespace(), entry.Kind)
	}
}

func TestCustomResourceOfTheSameNameIsNotFound(t *testing.T) {
	assert.Equal(t, catalog.Jobs, catalog.Find("batch/v1beta1", "Job").Kind)
	assert.Equal(t, catalog.Jobs, catalog.Find("", "Job").Kind)
	assert.Nil(t, catalog.Find("batch.volcano.sh/v1alpha1", "Job"))
}

func TestDocsNameEveryKind(t *testing.T) {
	page, err := os.ReadFile("../../../docs/dumps.md")
	require.NoError(t, err)
	for _, entry := range catalog.All() {
		assert.Contains(t, string(page), "`"+string(entry.Kind)+"`")
	}
}
