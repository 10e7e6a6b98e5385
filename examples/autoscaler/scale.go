package main

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/demand"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/recent"
)

type autoscaler struct {
	cloud *cloud
	// filter is nil under -plain-list.
	filter *demand.Filter
}

func run(ctx context.Context, client kubernetes.Interface, s settings) error {
	factory := informers.NewSharedInformerFactory(client, 0)
	cluster, err := lister.FollowCluster(ctx, factory, fit.Options{Rules: recent.Rules()})
	if err != nil {
		return err
	}
	pending, err := lister.New(nil, lister.Options{Informer: factory.Core().V1().Pods().Informer()})
	if err != nil {
		return err
	}
	a := &autoscaler{cloud: &cloud{client: client, settings: s}}
	if !s.plainList {
		if a.filter, err = demand.NewFilter(demand.FilterOptions{GroupOf: groupOf, Templates: templates, Hold: s.hold}); err != nil {
			return err
		}
	}

	factory.Start(ctx.Done())
	defer factory.Shutdown()
	go func() { _ = pending.Run(ctx) }()
	if err := pending.WaitForSync(ctx); err != nil {
		return err
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if pods, err := pending.List(); err == nil && len(pods) > 0 {
			a.decide(ctx, cluster.Clone(), pods)
		}
	}, s.interval)
	return nil
}

// decide buys nodes for pods. It may change cluster.
func (a *autoscaler) decide(ctx context.Context, cluster *fit.Cluster, pods []*v1.Pod) {
	logger := klog.FromContext(ctx)
	kinds := map[string]fit.NodeKind{}
	var options demand.PlanOptions
	for _, group := range slices.Sorted(maps.Keys(templates())) {
		kinds[group] = cluster.KindLike(templates()[group])
		options.Kinds = append(options.Kinds, kinds[group])
	}

	// A node that is booting counts as its template, until the model has the node itself.
	a.cloud.booting = slices.DeleteFunc(a.cloud.booting, func(node *v1.Node) bool { return cluster.AddNode(kinds[groupOf(node)], node.Name) != nil })

	if a.filter != nil {
		selection := a.filter.Apply(cluster, pods)
		for _, dropped := range selection.Dropped {
			if dropped.Reason != demand.FitsNow {
				logger.Info("Not buying for a pod", "pod", klog.KObj(dropped.Pod), "reason", dropped.Reason, "detail", dropped.Detail)
			}
		}
		cluster, pods = selection.Cluster, selection.Kept
	}

	plan := demand.NewPlan(cluster, pods, options)
	for _, add := range plan.Add {
		template := add.Kind.Nodes[0]
		// No spare nodes: if the scheduler strands a pod, a later decision buys for it.
		if a.cloud.grow(ctx, template, add.Count-add.Spare) > 0 && a.filter != nil {
			a.filter.Bought(template.Name, podsOf(add.Pods))
		}
	}
	for _, unplaced := range plan.Unplaced {
		logger.Info("No node is known to help a pod", "pod", klog.KObj(unplaced.Pod), "reason", unplaced.Reason, "detail", unplaced.Detail)
	}
}

func podsOf(placements []demand.Placement) (pods []*v1.Pod) {
	for _, placement := range placements {
		pods = append(pods, placement.Pod)
	}
	return pods
}
