package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/unschedwatch/unschedwatch/conditions"
	"github.com/unschedwatch/unschedwatch/internal/kube/feed"
	"github.com/unschedwatch/unschedwatch/lister"
	"github.com/unschedwatch/unschedwatch/reset"
)

// writerEnv makes the test binary run as the writer. The writer embeds the
// library, because the command has no way to skew its clock.
const writerEnv = "UNSCHEDWATCH_SOAK_WRITER"

// exitDenied is the one exit that is in order: a first list that is refused.
const exitDenied = 3

type writerConfig struct {
	Name, Server string
	// Address serves /pods and /memory.
	Address string
	Skew    time.Duration
}

type memory struct{ Heap, Goroutines uint64 }

type skewedClock struct {
	clock.RealClock
	skew time.Duration
}

func (c skewedClock) Now() time.Time { return time.Now().Add(c.skew) }

func (c skewedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func writerMain(encoded string) int {
	err := runWriter(encoded)
	fmt.Fprintln(os.Stderr, "The writer stopped:", err)
	if feed.IsDenied(err) {
		return exitDenied
	}
	return 1
}

func runWriter(encoded string) error {
	var config writerConfig
	if err := json.Unmarshal([]byte(encoded), &config); err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(&rest.Config{Host: config.Server, UserAgent: config.Name, QPS: -1})
	if err != nil {
		return err
	}
	pods, err := lister.New(client, lister.Options{Namespace: namespace, Trim: true})
	if err != nil {
		return err
	}
	loop, err := reset.NewLoop(client, pods, reset.Options{
		Policy: reset.OlderThan(olderThan), RestoreAfter: restoreAfter, Cooldown: cooldown,
		MaxOutstanding: maxOutstanding, WriteQPS: writeQPS, Workers: workers, Clock: skewedClock{skew: config.Skew},
	})
	if err != nil {
		return err
	}
	stopped := make(chan error)
	go func() { stopped <- pods.Run(context.Background()) }()
	go func() { stopped <- loop.Run(context.Background()) }()
	go func() { stopped <- http.ListenAndServe(config.Address, writerRoutes(pods)) }()
	return <-stopped
}

func writerRoutes(pods *lister.Lister) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/pods", func(w http.ResponseWriter, _ *http.Request) {
		if err := pods.Err(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		cached, _ := pods.ListByState(conditions.States()...)
		versions := map[types.UID]string{}
		for _, pod := range cached {
			versions[pod.UID] = pod.ResourceVersion
		}
		_ = json.NewEncoder(w).Encode(versions)
	})
	mux.HandleFunc("/memory", func(w http.ResponseWriter, _ *http.Request) {
		runtime.GC()
		runtime.GC() // The second empties the pools.
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		_ = json.NewEncoder(w).Encode(memory{stats.HeapAlloc, uint64(runtime.NumGoroutine())})
	})
	return mux
}
