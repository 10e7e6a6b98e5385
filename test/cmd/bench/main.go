// Command bench compares unschedwatch with stock client-go and kubectl. Each runs
// as a process of its own against one real API server, and the medians of
// alternating runs are printed as a Markdown table. It needs Linux, and at full
// size about 14 GB of memory.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

// firstModelRelease is the first whose explain reads the running pods.
const firstModelRelease = "38ab5e1"

type bench struct {
	*controlplane.Cluster
	etcd *clientv3.Client
	runs int

	ours, embedder, baseline, kubectl string
	running, pending                  *stored
	// nodes and fleet are the same nodes in two forms, so only one may be in use.
	nodes, fleet *stored
}

// failure carries an error up to main. A benchmark can do nothing else with one.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	runs := flag.Int("runs", 3, "runs of each measurement")
	only := flag.String("only", "signal,reset,nodes,pending,readers,output,large,snapshot,follow,dump,growth,fit,devices,plan,scenarios,check", "the parts to run")
	against := flag.String("against", "", "run each part first with the command and the library as they were at this commit")
	flag.Parse()
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			fmt.Fprintln(os.Stderr, "bench:", cause.error)
			os.Exit(1)
		default:
			panic(cause)
		}
	}()
	run(max(*runs, 1), strings.Split(*only, ","), *against)
}

func run(runs int, only []string, against string) {
	b := &bench{runs: runs}
	parts := map[string]func(context.Context){
		"signal": b.changeSignal, "reset": b.resetRate, "nodes": b.nodeEvents, "pending": b.manyPending, "large": b.largeCluster, "snapshot": b.snapshot,
		"explain": func(ctx context.Context) { b.explainInTurn(ctx, cmp.Or(against, firstModelRelease)) },
		"readers": b.manyReaders, "follow": b.followCluster, "output": b.listFormats, "dump": b.wideDump, "growth": b.growth, "fit": b.allNodes,
		"devices": b.devices, "plan": b.plan, "scenarios": b.scenarios, "check": b.followWithChecks,
	}
	if i := slices.IndexFunc(only, func(name string) bool { return parts[name] == nil }); i >= 0 {
		check(fmt.Errorf("-only: no part is called %q", only[i]))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	printHeading := sync.OnceFunc(b.printHeading)
	for _, name := range only {
		// "fit" and "plan" run in this process, "explain" and "devices" run both sides themselves, and an earlier command may have no "snapshot", "scenarios" or "check".
		if against != "" && !slices.Contains([]string{"fit", "plan", "explain", "devices", "snapshot", "scenarios", "check"}, name) {
			b.onNewControlPlane(ctx, func() {
				printHeading()
				b.useCommit(ctx, against)
				fmt.Printf("| *%s at %s* |\n", name, against)
				parts[name](ctx)
				fmt.Printf("| *%s now* |\n", name)
			})
		}
		b.onNewControlPlane(ctx, func() {
			printHeading()
			parts[name](ctx)
		})
	}
}

// onNewControlPlane runs work against an empty cluster. An API server keeps deleted pods
// in its watch cache, so one that was filled twice would run out of memory.
func (b *bench) onNewControlPlane(ctx context.Context, work func()) {
	b.Cluster = must(controlplane.Start(ctx))
	defer b.Stop()
	b.etcd = must(clientv3.New(clientv3.Config{Endpoints: []string{b.EtcdURL}}))
	defer func() { _ = b.etcd.Close() }()
	b.ours = must(controlplane.Build(ctx, b.Dir, "cmd/unschedwatch"))
	b.embedder = must(controlplane.Build(ctx, b.Dir, "test/cmd/embedder"))
	b.baseline = must(controlplane.Build(ctx, b.Dir, "test/cmd/baseline"))
	b.kubectl = filepath.Join(b.Bin, "kubectl")
	b.prepare(ctx)
	work()
}

// useCommit replaces the command and the library with those of a commit.
func (b *bench) useCommit(ctx context.Context, commit string) {
	b.ours = must(controlplane.BuildRelease(ctx, commit))
	b.embedder += "-" + commit
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", b.embedder, ".")
	build.Dir = filepath.Join(filepath.Dir(b.ours), "test", "cmd", "embedder")
	build.Stderr = os.Stderr
	check(build.Run())
}

// printHeading says what is being measured, and starts the table. It needs a running control plane.
func (b *bench) printHeading() {
	fmt.Printf("Kubernetes %s, %s, %d cores, medians of %d runs. A running pod takes %s in etcd, and a pending one %s.\n\n",
		b.Version, runtime.Version(), runtime.NumCPU(), b.runs,
		bytes(float64(len(encode(b.running.object(0))))), bytes(float64(len(encode(b.pending.object(0))))))
	fmt.Println(tableHeader)
}
