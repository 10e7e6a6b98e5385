// This file wires unschedwatch's holds into Cluster Autoscaler 1.34. It belongs beside that
// program's main.go, and compiles only there. docs/autoscalers.md has the steps and the flags.

package main

import (
	"context"
	"flag"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	cacontext "k8s.io/autoscaler/cluster-autoscaler/context"
	"k8s.io/autoscaler/cluster-autoscaler/core"
	"k8s.io/autoscaler/cluster-autoscaler/processors/nodeinfosprovider"
	"k8s.io/autoscaler/cluster-autoscaler/processors/pods"
	"k8s.io/autoscaler/cluster-autoscaler/processors/status"
	"k8s.io/autoscaler/cluster-autoscaler/simulator/framework"
	"k8s.io/autoscaler/cluster-autoscaler/utils/errors"
	"k8s.io/autoscaler/cluster-autoscaler/utils/taints"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/lister"
)

var unschedwatchHold = flag.Duration("unschedwatch-hold", demand.DefaultHold,
	"How long to buy nothing for pods whose node group has twice brought up nodes that refuse them. 0 turns that off.")

// addUnschedwatch must be called once the processors are set, and before the informers start.
func addUnschedwatch(ctx context.Context, opts *core.AutoscalerOptions) error {
	if *unschedwatchHold == 0 {
		return nil
	}
	cluster, err := lister.FollowCluster(ctx, opts.InformerFactory, fit.Options{})
	if err != nil {
		return err
	}
	processors := opts.Processors
	groups := &nodeGroups{TemplateNodeInfoProvider: processors.TemplateNodeInfoProvider}
	filter, err := demand.NewFilter(demand.FilterOptions{
		GroupOf:   groups.groupOf,
		Templates: func() map[string]*v1.Node { return groups.templates },
		Hold:      *unschedwatchHold,
		// The processors before ours have filled the room that exists, and the booting nodes.
		HoldsOnly: true,
	})
	if err != nil {
		return err
	}
	processors.TemplateNodeInfoProvider = groups
	processors.PodListProcessor = pods.NewCombinedPodListProcessor([]pods.PodListProcessor{processors.PodListProcessor, podHolder{cluster, filter}})
	processors.ScaleUpStatusProcessor = status.NewCombinedScaleUpStatusProcessor([]status.ScaleUpStatusProcessor{processors.ScaleUpStatusProcessor, purchaseRecorder{filter}})
	return nil
}

// nodeGroups notes what the autoscaler knows of its groups at the start of each loop. The
// filter asks later in that loop, on the same goroutine.
type nodeGroups struct {
	nodeinfosprovider.TemplateNodeInfoProvider
	provider  cloudprovider.CloudProvider
	taints    taints.TaintConfig
	templates map[string]*v1.Node
}

func (g *nodeGroups) Process(ctx *cacontext.AutoscalingContext, nodes []*v1.Node, daemonSets []*appsv1.DaemonSet,
	config taints.TaintConfig, now time.Time,
) (map[string]*framework.NodeInfo, errors.AutoscalerError) {
	infos, err := g.TemplateNodeInfoProvider.Process(ctx, nodes, daemonSets, config, now)
	g.provider = ctx.CloudProvider
	g.taints = config
	g.templates = map[string]*v1.Node{}
	for group, info := range infos {
		g.templates[group] = info.Node()
	}
	return infos, err
}

// groupOf returns "" for a node that has a taint of --startup-taint or --status-taint, since that is not wrong for good.
func (g *nodeGroups) groupOf(node *v1.Node) string {
	isPassing := func(taint v1.Taint) bool {
		return g.taints.IsStartupTaint(taint.Key) || g.taints.IsStatusTaint(taint.Key)
	}
	if slices.ContainsFunc(node.Spec.Taints, isPassing) {
		return ""
	}
	group, err := g.provider.NodeGroupForNode(node)
	if err != nil || group == nil || reflect.ValueOf(group).IsNil() {
		return ""
	}
	return group.Id()
}

// podHolder takes the held pods out of those that the autoscaler buys for.
type podHolder struct {
	cluster *fit.Cluster
	filter  *demand.Filter
}

func (h podHolder) Process(_ *cacontext.AutoscalingContext, pending []*v1.Pod) ([]*v1.Pod, error) {
	selection := h.filter.Apply(h.cluster, pending)
	if held := selection.Dropped; len(held) > 0 {
		klog.InfoS("Holding pods back from a scale-up", "count", len(held), "first", klog.KObj(held[0].Pod), "why", held[0].Detail)
	}
	return selection.Kept, nil
}

func (podHolder) CleanUp() {}

// purchaseRecorder tells the filter of each scale-up.
type purchaseRecorder struct{ filter *demand.Filter }

func (r purchaseRecorder) Process(_ *cacontext.AutoscalingContext, scaleUp *status.ScaleUpStatus) {
	for _, info := range scaleUp.ScaleUpInfos {
		r.filter.Bought(info.Group.Id(), scaleUp.PodsTriggeredScaleUp)
	}
}

func (purchaseRecorder) CleanUp() {}
