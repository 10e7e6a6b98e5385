package fit_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// Released programs read these kinds, and then call MarkComplete(Kinds()...).
func TestKindsNeverGrows(t *testing.T) {
	assert.Equal(t, []fit.Kind{
		"nodes", "pods", "namespaces", "persistentvolumeclaims", "persistentvolumes", "storageclasses", "csidrivers", "csinodes", "volumeattachments",
	}, fit.Kinds())
}

func TestRuleSeesTheObjectsOfItsCluster(t *testing.T) {
	const claims = fit.Kind("resourceclaims")
	needsClaim := func(objects *fit.Objects, pod *v1.Pod) fit.NodeCheck {
		return func(*v1.Node) ([]fit.Blocker, []string) {
			switch {
			case objects.Get(claims, pod.Namespace, "gpu") != nil:
				return nil, nil
			case objects.IsComplete(claims, pod.Namespace):
				return []fit.Blocker{{Code: "NoClaim"}}, nil
			default:
				return nil, []string{"claims"}
			}
		}
	}
	cluster, pod := fit.New(fit.Options{Rules: []fit.Rule{fit.RuleWithObjects(needsClaim)}}), pt.Pod("pod")
	cluster.Set(pt.Node("node", "1", time.Now()))
	cluster.MarkComplete(fit.Kinds()...)
	cluster.MarkCompleteIn("another", claims)
	assert.Equal(t, fit.Unknown, cluster.Check(pod).State())

	cluster.MarkCompleteIn(pod.Namespace, claims)
	before := cluster.Check(pod)
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "gpu"}}
	cluster.Set(claim)
	assert.Equal(t, fit.Fits, cluster.Check(pod).State())
	assert.Equal(t, fit.Blocked, before.State(), "a result keeps the objects of its moment")
	assert.False(t, cluster.IsComplete(claims))

	clone := cluster.Clone()
	clone.Delete(claim)
	assert.Empty(t, slices.Collect(clone.Objects().All(claims)))
	assert.Len(t, slices.Collect(cluster.Objects().All(claims)), 1)
}

func TestKindsThatNoBuiltInRuleReadsAreKeptToo(t *testing.T) {
	cluster := fit.New(fit.Options{})
	cluster.Set(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}})
	cluster.Set(&policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}})
	cluster.Set(&v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}})
	assert.NotNil(t, cluster.Objects().Get("priorityclasses", "", "high"))
	assert.NotNil(t, cluster.Objects().Get("poddisruptionbudgets", "shop", "web"))
	assert.Nil(t, cluster.Objects().Get("secrets", "shop", "web"))
}
