package lister_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

func TestFollowClusterKeepsTheModelCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset(pt.Node("n", "4", time.Now()), pt.Pod("running", pt.On("n"), pt.CPU("3")))
		factory := informers.NewSharedInformerFactory(client, 0)
		cluster, err := lister.FollowCluster(t.Context(), factory, fit.Options{})
		require.NoError(t, err)
		state := func() fit.State {
			time.Sleep(time.Second)
			return cluster.Check(pt.Pod("pod", pt.CPU("2"))).State()
		}
		assert.Equal(t, fit.Unknown, state())

		factory.Start(t.Context().Done())
		assert.Equal(t, fit.Blocked, state())
		for _, kind := range fit.Kinds() {
			assert.True(t, cluster.IsComplete(kind), kind)
		}
		require.NoError(t, client.CoreV1().Pods("default").Delete(t.Context(), "running", metav1.DeleteOptions{}))
		assert.Equal(t, fit.Fits, state())
	})
}

func TestFollowKindAddsAKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		factory := informers.NewSharedInformerFactory(fake.NewClientset(pt.Capacity("n", "local", "1Gi")), 0)
		cluster := fit.New(fit.Options{})
		require.ErrorIs(t, lister.FollowKind(t.Context(), cluster, fit.CSIStorageCapacities, nil), lister.ErrInvalidOptions)
		require.NoError(t, lister.FollowKind(t.Context(), cluster, fit.CSIStorageCapacities, factory.Storage().V1().CSIStorageCapacities().Informer()))
		time.Sleep(time.Second)
		assert.False(t, cluster.IsComplete(fit.CSIStorageCapacities))

		factory.Start(t.Context().Done())
		time.Sleep(time.Second)
		assert.True(t, cluster.IsComplete(fit.CSIStorageCapacities))
		assert.Len(t, slices.Collect(store.All[*storagev1.CSIStorageCapacity]((*store.Store)(cluster.Objects()))), 1)
	})
}
