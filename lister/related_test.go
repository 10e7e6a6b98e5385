package lister_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
)

func TestFetchRelatedReadsOnlyWhatIsCalledFor(t *testing.T) {
	event := func(kind, name, reason, component string) runtime.Object {
		return &v1.Event{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, InvolvedObject: v1.ObjectReference{Kind: kind, Name: name},
			Reason: reason, Source: v1.EventSource{Component: component},
		}
	}
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	status := &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "scaling", Name: "cluster-autoscaler-status"}}
	forFixes := []string{"shop/resourcequotas", "shop/statefulsets", "shop/poddisruptionbudgets", "/limitranges", "/daemonsets", "/priorityclasses", "/runtimeclasses", "/namespaces"}
	const usualStatus = "kube-system/configmaps" // An autoscaler that has stopped writes no Event.
	for why, c := range map[string]struct {
		objects []runtime.Object
		more    []string
	}{
		"a Deployment speaks for its ReplicaSet": {[]runtime.Object{web, event("ReplicaSet", "web-abc", "FailedCreate", "")}, []string{usualStatus}},
		"a ReplicaSet is alone":                  {[]runtime.Object{event("ReplicaSet", "web-abc", "FailedCreate", "")}, []string{"shop/replicasets", usualStatus}},
		"a Job was refused":                      {[]runtime.Object{event("Job", "load", "FailedCreate", "")}, []string{"shop/jobs", usualStatus, "shop/cronjobs"}},
		"the pod no longer waits":                {[]runtime.Object{event("Pod", "placed", "TriggeredScaleUp", "")}, []string{usualStatus}},
		"Cluster Autoscaler has spoken":          {[]runtime.Object{status, event("Pod", "pod", "TriggeredScaleUp", "")}, []string{usualStatus, "/configmaps", "scaling/events"}},
		"Karpenter has spoken":                   {[]runtime.Object{event("Pod", "pod", "Nominated", "karpenter")}, []string{usualStatus, "default/events"}},
	} {
		client := fake.NewClientset(c.objects...)
		_, unread, err := lister.FetchRelated(t.Context(), client, []*v1.Pod{pt.Pod("pod", pt.In("shop"))}, lister.RelatedOptions{Namespaces: []string{"shop"}})
		require.NoError(t, err)
		assert.Empty(t, unread)
		var read []string
		for _, action := range client.Actions() {
			read = append(read, action.GetNamespace()+"/"+action.GetResource().Resource)
		}
		assert.Equal(t, slices.Concat([]string{"shop/events", "shop/deployments"}, c.more, forFixes), read, why)
	}
}

func TestFetchRelatedGoesOnAfterAFailure(t *testing.T) {
	client, denied := fake.NewClientset(), errors.New("denied")
	client.PrependReactor("list", "events", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, denied })
	_, unread, err := lister.FetchRelated(t.Context(), client, nil, lister.RelatedOptions{})
	require.NoError(t, err)
	assert.ErrorIs(t, unread["events"], denied)
	assert.Len(t, client.Actions(), 2)
}
