// Command autoscaler is a small, complete autoscaler built on unschedwatch. It
// "buys" a node by creating a Node object, so run it only on a test cluster.
package main

import (
	"context"
	"flag"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

type settings struct {
	interval, settle, restoreAfter time.Duration
	maxNodes                       int
	plainList                      bool
}

func main() {
	var s settings
	flag.DurationVar(&s.interval, "interval", 10*time.Second, "time between decisions; at least 2s, since verdicts are dated in seconds")
	flag.DurationVar(&s.settle, "settle", 0, "see reset.NodesOptions")
	flag.DurationVar(&s.restoreAfter, "restore-after", 0, "see reset.Options")
	flag.IntVar(&s.maxNodes, "max-nodes", 10, "most nodes to buy")
	flag.BoolVar(&s.plainList, "plain-list", false, "scale on every unschedulable pod, to see that buy too many")
	flag.Parse()
	if err := connectAndRun(s); err != nil {
		klog.Background().Error(err, "Stopped")
		os.Exit(1)
	}
}

func connectAndRun(s settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return err
	}
	config.QPS, config.Burst = 2*reset.DefaultWriteQPS, 2*reset.DefaultWriteQPS // The default of 5 would slow the loop.
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return run(ctx, client, s)
}

func run(ctx context.Context, client kubernetes.Interface, s settings) error {
	pods, err := lister.New(client, lister.Options{Trim: true})
	if err != nil {
		return err
	}
	loop, err := reset.NewLoop(client, pods, reset.Options{
		Policy:       reset.OnNewNodes(reset.NodesOptions{Settle: s.settle}),
		RestoreAfter: s.restoreAfter,
	})
	if err != nil {
		return err
	}
	demand := loop.Demand
	if s.plainList {
		demand = pods.List
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return pods.Run(ctx) })
	group.Go(func() error { return loop.Run(ctx) })
	group.Go(func() error { return scale(ctx, client, s, demand) })
	return group.Wait()
}
