// Package stock is the plain client-go set-up that the benchmark's child
// processes share, so that they differ only in the work that is compared.
package stock

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	goruntime "runtime"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

// Work is one thing that a child process can do.
type Work func(context.Context, kubernetes.Interface) error

// Main does the work that the process's argument names, with an unthrottled
// protobuf client for KUBECONFIG.
func Main(works map[string]Work) {
	if err := run(works[os.Args[len(os.Args)-1]]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(work Work) error {
	if work == nil {
		return errors.New("unknown work; this program is run by make bench")
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.ContentType, config.QPS = runtime.ContentTypeProtobuf, -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	return work(context.Background(), client)
}

// Informer is a pod informer.
type Informer struct{ cache.SharedIndexInformer }

// Lister returns client-go's lister for i.
func (i Informer) Lister() corelisters.PodLister { return corelisters.NewPodLister(i.GetIndexer()) }

// Pods returns a synced informer that drops managedFields, as Cluster Autoscaler's does.
func Pods(ctx context.Context, client kubernetes.Interface, fieldSelector string) Informer {
	informer := coreinformers.NewFilteredPodInformer(client, "", 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
		func(o *metav1.ListOptions) { o.FieldSelector = fieldSelector })
	_ = informer.SetTransform(func(object any) (any, error) { // It fails only once the informer runs.
		if pod, ok := object.(*v1.Pod); ok {
			pod.ManagedFields = nil
		}
		return object, nil
	})
	go informer.RunWithContext(ctx)
	<-informer.HasSyncedChecker().Done()
	return Informer{informer}
}

// AwaitLine blocks until the benchmark says to go on.
func AwaitLine() { bufio.NewScanner(os.Stdin).Scan() }

// PrintMedianTime prints the median nanoseconds of a call of list, and then the
// number of pods that it found.
func PrintMedianTime(list func() (int, error)) (err error) {
	times := make([]time.Duration, 51)
	var found int
	goruntime.GC() // The calls are so short that one collection could slow all of them.
	for i := range times {
		start := time.Now()
		if found, err = list(); err != nil {
			return err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	fmt.Printf("%d\n%d\n", times[len(times)/2], found)
	return nil
}
