package lister_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

func TestFetchClusterReadsAllThatAPodNeeds(t *testing.T) {
	read := map[fit.Kind]int{}
	options := lister.ClusterOptions{Fit: clustergen.FitOptions(), Progress: func(kind fit.Kind, count int) {
		if count == 0 {
			read[kind]++
		}
	}}
	for seed := range uint64(6) {
		generated := clustergen.Small(seed)
		whole, client := clustergen.Model(generated.Objects()...), fake.NewSimpleClientset(generated.Objects()...)
		for i := range generated.Waiting {
			pods := generated.Waiting[i : i+1]
			model, unread, err := lister.FetchCluster(t.Context(), client, pods, options)
			require.NoError(t, err)
			require.Empty(t, unread)
			require.Equal(t, clustergen.Answers(whole, pods), clustergen.Answers(model, pods), "seed %d", seed)
		}
	}
	for _, kind := range fit.Kinds()[2:] {
		assert.Positive(t, read[kind], kind)
		assert.Less(t, read[kind], read[fit.Nodes]/2, "most pods do not need %s", kind)
	}
}

func TestFetchClusterKeepsNothingOfAFailedOrExpiredList(t *testing.T) {
	for _, failure := range []error{apierrors.NewResourceExpired("too old"), apierrors.NewInternalError(assert.AnError)} {
		client, calls := fake.NewClientset(pt.Node("node", "4", metav1.Now().Time)), 0
		client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			switch calls++; calls {
			case 2:
				return true, &v1.PodList{ListMeta: metav1.ListMeta{Continue: "next"}, Items: []v1.Pod{*pt.Pod("gone", pt.Bound, pt.CPU("4"))}}, nil
			case 3:
				return true, nil, failure
			default:
				return false, nil, nil
			}
		})
		pod := pt.Pod("pod", pt.CPU("1"))
		model, unread, err := lister.FetchCluster(t.Context(), client, []*v1.Pod{pod}, lister.ClusterOptions{})
		require.NoError(t, err)
		if apierrors.IsResourceExpired(failure) {
			assert.Empty(t, unread)
			assert.Equal(t, fit.Fits, model.Check(pod).State())
		} else {
			assert.ErrorIs(t, unread[fit.Pods], failure)
			assert.Equal(t, fit.Unknown, model.Check(pod).State())
		}
	}
}

func TestFetchClusterStopsWithoutNodes(t *testing.T) {
	client, pods := fake.NewClientset(), []*v1.Pod{pt.Pod("pod")}
	client.PrependReactor("list", "nodes", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, assert.AnError })
	_, unread, err := lister.FetchCluster(t.Context(), client, pods, lister.ClusterOptions{})
	require.NoError(t, err)
	assert.Len(t, unread, 1)
	assert.Len(t, client.Actions(), 1)

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = lister.FetchCluster(ended, client, pods, lister.ClusterOptions{})
	assert.Error(t, err)
	_, _, err = lister.FetchCluster(t.Context(), nil, pods, lister.ClusterOptions{})
	assert.ErrorIs(t, err, lister.ErrInvalidOptions)
}
