package plugins_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/plugins"
	"github.com/unschedwatch/unschedwatch/test/remedy"
)

var fixes = flag.Int("fixes", 300, "verified fixes to put to the plugins")

func TestPluginsAcceptVerifiedFixes(t *testing.T) {
	tried, groups, byAction := 0, 0, map[explain.Action]int{}
	var checks errgroup.Group
	checks.SetLimit(16) // A new scheduler mostly waits for its informers.
	for seed := *firstSeed; tried < *fixes; seed++ {
		nodes := []int{3, 6, 12}[seed%3]
		generated := clustergen.Stuck(clustergen.Options{Seed: seed, Nodes: nodes, Running: 4 * nodes, Waiting: 40, Minor: 37})
		objects := generated.Objects()
		options := explain.Options{Now: time.Unix(0, 0).Add(time.Hour), Related: giveControllers(objects)}
		for _, g := range explain.GroupsIn(clustergen.Model(objects...), generated.Waiting, options) {
			groups++
			pod := g.Pods[slices.IndexFunc(g.Pods, func(p *v1.Pod) bool { return p.Name == g.Fit.Pod })]
			isNamed := false
			for _, fix := range g.Fixes {
				isPromised := g.NewNodeHelps == explain.Yes && fix.Like != "" && len(fix.Actions) == 1
				isNamed = isNamed || isPromised
				if !fix.Verified && !isPromised {
					continue
				}
				tried++
				for _, action := range fix.Actions {
					byAction[action]++
				}
				checks.Go(func() error {
					feasible, err := feasibleAfter(t.Context(), objects, pod, fix)
					assert.Positive(t, feasible, "seed %d, %s: %s", seed, pod.Name, fix.Text)
					return err
				})
			}
			assert.Equal(t, g.NewNodeHelps == explain.Yes, isNamed, "seed %d, %s: a kind that helps is named", seed, pod.Name)
		}
	}
	require.NoError(t, checks.Wait())
	t.Logf("%d verified fixes for %d groups", tried, groups)
	for _, action := range slices.Sorted(maps.Keys(byAction)) {
		t.Logf("%6d with %s", byAction[action], action)
	}
	for _, action := range []explain.Action{
		explain.AddNode, explain.AddToleration, explain.ChangeRequest, explain.ChangeSelector, explain.ChangePodAffinity,
		explain.ChangeSpread, explain.FreeNode, explain.FixNode,
	} {
		assert.Positive(t, byAction[action], action)
	}
}

// giveControllers makes each running pod that has none the only one of a ReplicaSet, so that it may be moved.
func giveControllers(objects []runtime.Object) *explain.Related {
	related := &explain.Related{}
	for _, object := range objects {
		pod, isPod := object.(*v1.Pod)
		if !isPod || pod.Spec.NodeName == "" || len(pod.OwnerReferences) > 0 {
			continue
		}
		podtest.Owner("ReplicaSet", pod.Name)(pod)
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
		set.Spec.Template.Labels, set.Spec.Template.Spec = pod.Labels, pod.Spec
		set.Spec.Template.Spec.NodeName = ""
		related.Set(set)
	}
	return related
}

// feasibleAfter makes a fix to the objects, and asks a new scheduler how many nodes take the pod.
func feasibleAfter(ctx context.Context, objects []runtime.Object, pod *v1.Pod, fix explain.Fix) (int, error) {
	identity := func(object runtime.Object) string {
		named := object.(metav1.Object)
		return fmt.Sprintf("%T %s/%s", object, named.GetNamespace(), named.GetName())
	}
	replaced := map[string]bool{}
	for _, object := range slices.Concat(fix.Change.Set, fix.Change.Delete) {
		replaced[identity(object)] = true
	}
	changed := slices.DeleteFunc(slices.Clone(objects), func(object runtime.Object) bool { return replaced[identity(object)] })
	changed = append(changed, fix.Change.Set...)
	releaseDevices(changed, fix.Change.Delete)
	for _, add := range fix.Add {
		for i := range add.Count {
			changed = append(changed, remedy.NewNodeLike(objects, add.Like, fmt.Sprint(add.Like, "-added-", i))...)
		}
	}
	if fix.Change.Pod != nil {
		pod = fix.Change.Pod
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	scheduler, err := plugins.New(ctx, changed)
	if err != nil {
		return 0, err
	}
	return scheduler.Feasible(ctx, pod)
}

// releaseDevices stands in for the controller manager. That takes a deleted pod off the
// claims that are reserved for it, and deallocates a claim that has lost its last user.
func releaseDevices(objects, deleted []runtime.Object) {
	for i, object := range objects {
		claim, isClaim := object.(*resourcev1.ResourceClaim)
		if !isClaim || len(claim.Status.ReservedFor) == 0 {
			continue
		}
		claim = claim.DeepCopy()
		for _, gone := range deleted {
			if pod, isPod := gone.(*v1.Pod); isPod && pod.Namespace == claim.Namespace {
				claim.Status.ReservedFor = slices.DeleteFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool {
					return user.Name == pod.Name
				})
			}
		}
		if len(claim.Status.ReservedFor) == 0 {
			claim.Status.Allocation = nil
		}
		objects[i] = claim
	}
}
