package e2e

import (
	"context"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/explain"
	"github.com/unschedwatch/unschedwatch/internal/kube/autoscaler"
	"github.com/unschedwatch/unschedwatch/internal/testing/answerkey"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// groupSite is a cluster with Cluster Autoscaler. The group general has one full node of 4 cpu, and the group large, of 16 cpu, has none.
type groupSite struct {
	*site
	process *process
	// isBootHeld keeps new nodes from becoming ready.
	isBootHeld atomic.Bool
}

func withNodeGroups(c livingCluster) *groupSite {
	g := &groupSite{site: c.asSite()}
	g.everyNode(func(ctx context.Context, node *v1.Node) {
		if !g.isBootHeld.Load() && slices.ContainsFunc(node.Spec.Taints, isNotReadyTaint) {
			node.Labels[v1.LabelHostname] = node.Name
			g.makeReady(ctx, node)
		}
	})
	g.node("system", "2", podtest.Taint("CriticalAddonsOnly", ""))
	return g
}

// start starts the autoscaler, or starts it again, with the maximum size of each group.
func (g *groupSite) start(general, large int) {
	if g.process != nil {
		g.process.terminate()
	}
	groups := []*v1.Node{nodeGroup("general", "4", general), nodeGroup("large", "16", large, podtest.Taint("large", "only"))}
	g.process = g.startClusterAutoscaler(groups, "--scale-down-enabled=false")
}

func (g *groupSite) withFullNode(maxSize int) {
	g.start(maxSize, 5)
	g.runOther("3")
	g.untilStatus("the scale-up is over", func(group autoscaler.Group) bool {
		return group.Health.Nodes.Registered.Ready == 1 && group.ScaleUp.Status != autoscaler.InProgress
	})
}

// untilStatus waits until something holds of some group.
func (g *groupSite) untilStatus(what string, holds func(autoscaler.Group) bool) {
	g.t.Helper()
	g.until(what, func() bool {
		text := g.kubectl("get", "configmap/"+autoscaler.StatusName, "-n", "kube-system", "-o", "jsonpath={.data.status}")
		return slices.ContainsFunc(autoscaler.ParseStatus(&v1.ConfigMap{Data: map[string]string{"status": text}}).Groups, holds)
	})
}

// buysFor deploys the workload, and waits until some nodes are booting for it.
func (g *groupSite) buysFor(replicas int32, nodes int, options ...podtest.Option) {
	g.isBootHeld.Store(true)
	g.process.Signal(syscall.SIGSTOP) // So it sees all of the pods at once.
	g.deploy(replicas, options...)
	g.untilCount(conditions.Unschedulable, int(replicas))
	g.process.Signal(syscall.SIGCONT)
	g.untilStatus("the nodes are coming", func(group autoscaler.Group) bool { return group.Coming() == nodes })
}

// follow also adds the nodes, since a group can be grown by hand.
func (g *groupSite) follow(fix printedFix) {
	g.isBootHeld.Store(false)
	g.carryOutFix(fix)
}

const noNewNodes = `---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: cloud}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}]},
  validations: [{expression: "false", message: out of quota}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: cloud}, spec: {policyName: cloud, validationActions: [Deny]}}`

func statesOfGroups() []stagedState[*groupSite] {
	large := []podtest.Option{podtest.CPU("10"), podtest.Tolerates("large", "only")}
	resume := func(g *groupSite) { g.process.Signal(syscall.SIGCONT) }
	raiseMaximum := func(g *groupSite) { g.start(5, 5) }
	return []stagedState[*groupSite]{
		{"nodes are booting", func(g *groupSite) {
			g.withFullNode(10)
			g.buysFor(4, 4, podtest.CPU("3"))
		}, answerkey.Key{State: explain.ScalingUp, Action: explain.Wait, Says: says("4 nodes are on their way"), Coming: 4}, nil},
		{"maximum cuts a scale-up short", func(g *groupSite) {
			g.withFullNode(3)
			g.buysFor(4, 2, podtest.CPU("3"))
			g.untilEvent("max node group size")
		}, answerkey.Key{State: explain.NotScalingUp, Action: explain.FixAutoscaler, Says: says("2 of the 4 pods", "general from 3 to 5"), Coming: 2}, raiseMaximum},
		{"at its maximum", func(g *groupSite) {
			g.withFullNode(1)
			g.stuck(2, podtest.CPU("3"))
			g.untilEvent("max node group size")
		}, answerkey.Key{State: explain.NotScalingUp, Action: explain.FixAutoscaler, Says: says("general from 1 to 3")}, raiseMaximum},
		{"group at size zero, not seen yet", func(g *groupSite) {
			g.withFullNode(10)
			g.process.Signal(syscall.SIGSTOP)
			g.stuck(1, large...)
		}, answerkey.Key{Later: time.Second, State: explain.MayScaleUp, Action: explain.Wait, Says: says("size zero.*large"), SaysNot: says("Lower")}, resume},
		{"group at size zero grows", func(g *groupSite) {
			g.withFullNode(10)
			g.buysFor(2, 2, large...)
		}, answerkey.Key{State: explain.ScalingUp, Action: explain.Wait, Says: says("group large"), SaysNot: says("Lower"), Coming: 2}, nil},
		{"under the priority cutoff", func(g *groupSite) {
			g.withFullNode(10)
			g.create(podtest.PriorityClass(-20, v1.PreemptNever))
			g.stuck(1, podtest.CPU("3"), podtest.Priority(-20, v1.PreemptNever))
		}, answerkey.Key{State: explain.NotScalingUp, Action: explain.ChangePriority, Says: says("priority of -20 is under its cutoff"), Add: 1}, func(g *groupSite) {
			update(g.incident, &appsv1.Deployment{}, answerkey.Workload, func(d *appsv1.Deployment) { d.Spec.Template = template(podtest.CPU("3")) })
		}},
		{"it has stopped", func(g *groupSite) {
			g.withFullNode(10)
			g.process.Signal(syscall.SIGSTOP)
			g.stuck(1, podtest.CPU("3"))
		}, answerkey.Key{Later: 5 * time.Minute, State: explain.NotScalingUp, Action: explain.FixAutoscaler, Says: says("seems to have stopped"), Add: 1}, resume},
		{"backing off", func(g *groupSite) {
			g.withFullNode(10)
			g.env.apply(noNewNodes)
			g.until("the policy holds", func() bool {
				return g.tryKubectl("create", "--dry-run=server", "-f", g.file("---\n{apiVersion: v1, kind: Node, metadata: {name: trial}}")).code != 0
			})
			g.stuck(1, podtest.CPU("3"))
			g.untilStatus("it backs off", func(group autoscaler.Group) bool { return group.ScaleUp.Status == autoscaler.Backoff })
			g.untilEvent("in backoff")
		}, answerkey.Key{State: explain.ScaleUpFailed, Action: explain.FixAutoscaler, Says: says("general.*couldn't create new node")}, func(g *groupSite) {
			g.kubectl("delete", "validatingadmissionpolicybinding/cloud")
			g.start(10, 5) // It would try again only after 5 minutes.
		}},
	}
}

func TestClusterAutoscalerStates(t *testing.T) {
	needClusterAutoscaler(t)
	playStates(t, "cluster-autoscaler", withNodeGroups, statesOfGroups())
}
