// Command autoscaler is a small, complete autoscaler built on unschedwatch. It
// "buys" a node by creating a Node object, so run it only on a test cluster.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/unschedwatch/unschedwatch/demand"
)

type settings struct {
	interval, boot, hold  time.Duration
	maxNodes, faultyNodes int
	fault                 string
	plainList             bool
}

func main() {
	var s settings
	flag.DurationVar(&s.interval, "interval", 10*time.Second, "time between decisions")
	flag.DurationVar(&s.boot, "boot", 30*time.Second, "time from a purchase until the node is ready")
	flag.DurationVar(&s.hold, "hold", demand.DefaultHold, "see demand.FilterOptions")
	flag.IntVar(&s.maxNodes, "max-nodes", 10, "most nodes to buy")
	flag.StringVar(&s.fault, "fault", "", "make nodes differ from their template, in their zone, a label or a taint: zone, label or taint")
	flag.IntVar(&s.faultyNodes, "faulty-nodes", 0, "with -fault, how many nodes have it; 0 is all")
	flag.BoolVar(&s.plainList, "plain-list", false, "plan for every unschedulable pod, to see what the filter saves")
	// An autoscaler that filters resets nothing, but these flags are still accepted.
	flag.Duration("settle", 0, "no effect")
	flag.Duration("restore-after", 0, "no effect")
	flag.Parse()
	if err := connectAndRun(s); err != nil {
		klog.Background().Error(err, "Stopped")
		os.Exit(1)
	}
}

func connectAndRun(s settings) error {
	if !slices.Contains([]string{"", "zone", "label", "taint"}, s.fault) {
		return fmt.Errorf("-fault is %q, but must be zone, label or taint", s.fault)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return run(ctx, client, s)
}
