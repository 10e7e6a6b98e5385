// Package api_test has the tests that span all public packages.
package api_test

import (
	"context"
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/unschedwatch/unschedwatch/await"
	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/dra"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/fit"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/recent"
	"github.com/unschedwatch/unschedwatch/reset"
	"github.com/unschedwatch/unschedwatch/scenario"
)

func newCluster() *fit.Cluster {
	cluster := fit.New(fit.Options{Rules: append(recent.Rules(), dra.Rule(), nil, fit.RuleFunc(nil), fit.RuleWithObjects(nil))})
	cluster.Set(pt.Node("node", "1", time.Now()))
	cluster.MarkComplete(fit.Kinds()...)
	return cluster
}

// choicesFor returns the arguments to try for a parameter: nil, what holds a nil, and something sound.
func choicesFor(t *testing.T, parameter reflect.Type) []reflect.Value {
	pod := pt.Pod("pod", pt.Verdict(time.Now().Add(-time.Hour)))
	choices := []reflect.Value{reflect.Zero(parameter)}
	if parameter == reflect.TypeFor[context.Context]() {
		return []reflect.Value{reflect.ValueOf(t.Context())}
	}
	for _, candidate := range []reflect.Value{
		reflect.ValueOf(pod), reflect.ValueOf((*v1.Pod)(nil)), reflect.ValueOf((*v1.Node)(nil)), reflect.ValueOf("node"),
		reflect.ValueOf([]*v1.Pod{nil, pod}), reflect.ValueOf([]*v1.Node{nil}), reflect.ValueOf([]string{"node"}),
		reflect.ValueOf(newCluster()), reflect.ValueOf(kubernetes.Interface(fake.NewClientset())),
		reflect.ValueOf(reset.OlderThan(time.Minute)), reflect.ValueOf(reset.Options{DryRun: true, Policy: reset.OnNewNodes(reset.NodesOptions{})}),
		reflect.ValueOf(scenario.Scenario{Drain: []string{"node"}, Apply: []k8sruntime.Object{nil, (*v1.Pod)(nil)}}), reflect.ValueOf(scenario.CheckOptions{Apply: []k8sruntime.Object{nil}}),
		reflect.ValueOf(lister.ClusterOptions{Nodes: []*v1.Node{nil}}),
		reflect.ValueOf(demand.PlanOptions{Kinds: []fit.NodeKind{{}}, Rollouts: []demand.Rollout{{New: []*v1.Pod{nil}, OldWaiting: []*v1.Pod{nil}}}}),
	} {
		if candidate.Type().AssignableTo(parameter) {
			choices = append(choices, candidate)
		}
	}
	return choices
}

// callEachWay calls f with every combination of the choices for its parameters.
func callEachWay(t *testing.T, name string, f reflect.Value, chosen ...reflect.Value) {
	if len(chosen) < f.Type().NumIn() {
		for _, choice := range choicesFor(t, f.Type().In(len(chosen))) {
			callEachWay(t, name, f, append(chosen, choice)...)
		}
		return
	}
	call := f.Call
	if f.Type().IsVariadic() {
		call = f.CallSlice
	}
	assert.NotPanics(t, func() { call(chosen) }, "%s%v", name, chosen)
}

func TestNilArgumentsCauseNoPanic(t *testing.T) {
	of := reflect.ValueOf
	for _, f := range []reflect.Value{
		of(conditions.Get), of(conditions.Set), of(conditions.StateOf), of(conditions.Count), of(conditions.TransitionTime), of(conditions.Since), of(conditions.Slice),
		of(explain.Groups), of(explain.GroupsIn), of(explain.WorkloadOf), of(explain.Requests), of(demand.Kinds), of(demand.NewPlan), of(scenario.New),
		of(lister.New), of(lister.Fetch), of(lister.FetchCluster), of(lister.FetchRelated), of(lister.FollowCluster), of(lister.FollowKind),
		of(reset.NewLoop), of(reset.Once), of(reset.IsStale), of(reset.NewNodeTracker), of(await.Pods), of(await.Workloads),
	} {
		callEachWay(t, runtime.FuncForPC(f.Pointer()).Name(), f)
	}

	filter, err := demand.NewFilter(demand.FilterOptions{})
	require.NoError(t, err)
	tracker, err := reset.NewNodeTracker(reset.NodesOptions{}, nil)
	require.NoError(t, err)
	for _, receiver := range []reflect.Value{
		of(newCluster()), of((*fit.Cluster)(nil)), of(&fit.Cluster{}), of(newCluster().Check(nil)), of(newCluster().NodeKinds()[0]), of(fit.NodeKind{}),
		of(fit.Occupant{}), of((*fit.Objects)(nil)), of(&explain.Related{}), of((*explain.Related)(nil)), of(filter), of(tracker), of(recent.Rules()[0]), of(recent.Rules()[1]),
		of(scenario.New(nil, scenario.Options{})), of(scenario.New(newCluster(), scenario.Options{Waiting: []*v1.Pod{nil}, NodeKinds: []fit.NodeKind{{}}})),
		of(reset.OlderThan(time.Minute)), of(reset.Before(time.Now())), of(reset.OnNewNodes(reset.NodesOptions{})),
	} {
		for method, f := range receiver.Methods() {
			callEachWay(t, receiver.Type().String()+"."+method.Name, f)
		}
	}
}

func TestNilGetsTheCarefulAnswer(t *testing.T) {
	pod := pt.Pod("pod", pt.Verdict(time.Now()))
	assert.Equal(t, fit.Unknown, newCluster().Check(nil).State())
	assert.Equal(t, -1, newCluster().FirstFit(nil, []string{"node"}))
	assert.Error(t, newCluster().Place(nil, "node"))
	assert.Equal(t, fit.Unknown, (*fit.Cluster)(nil).Check(pod).State())

	filter, err := demand.NewFilter(demand.FilterOptions{})
	require.NoError(t, err)
	assert.Equal(t, []*v1.Pod{pod}, filter.Apply(nil, []*v1.Pod{pod}).Kept)
	unplaced := demand.NewPlan(nil, []*v1.Pod{pod}, demand.PlanOptions{}).Unplaced
	require.Len(t, unplaced, 1)
	assert.Equal(t, demand.Unknown, unplaced[0].Reason)
}
