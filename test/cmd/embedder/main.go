// Command embedder does with the library what command baseline does without it.
package main

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/test/stock"
)

func main() { stock.Main(map[string]stock.Work{"all-pods": allPods, "watch": watch}) }

// allPods prints the time that List takes on a host's informer.
func allPods(ctx context.Context, client kubernetes.Interface) error {
	pods, err := lister.New(nil, lister.Options{Informer: stock.Pods(ctx, client, "")})
	if err != nil {
		return err
	}
	if err := pods.WaitForSync(ctx); err != nil {
		return err
	}
	return stock.PrintMedianTime(func() (int, error) {
		unschedulable, err := pods.List()
		return len(unschedulable), err
	})
}

// watch prints 0 when it has synced, and then the time of each change signal.
func watch(ctx context.Context, client kubernetes.Interface) error {
	pods, err := lister.New(client, lister.Options{})
	if err != nil {
		return err
	}
	go func() { _ = pods.Run(ctx) }() // Its own watch ends with nil.
	if err := pods.WaitForSync(ctx); err != nil {
		return err
	}
	for at := int64(0); ; at = time.Now().UnixNano() {
		changed := pods.Changed()
		fmt.Println(at)
		<-changed
	}
}
