package dra_test

import (
	"fmt"
	"time"

	"github.com/unschedwatch/unschedwatch/dra"
	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func ExampleRule() {
	cluster := fit.New(fit.Options{Rules: []fit.Rule{dra.Rule()}})
	cluster.Set(podtest.Node("gpu-1", "8", time.Now()))
	cluster.Set(podtest.GPUs("gpu-1", "a100", 2))
	cluster.Set(podtest.DeviceClass("gpu", podtest.GPUDriver))
	cluster.Set(podtest.DeviceTemplate("two-gpus", podtest.Devices("gpu", 2)))
	for _, kind := range append(fit.Kinds(), dra.Kinds()...) {
		cluster.MarkComplete(kind)
	}

	first, second := podtest.Pod("first", podtest.DevicesFrom("two-gpus")), podtest.Pod("second", podtest.DevicesFrom("two-gpus"))
	fmt.Println(cluster.Check(first).State())
	if err := cluster.Place(first, "gpu-1"); err != nil {
		panic(err)
	}
	fmt.Println(cluster.Check(second).Closest(1)[0].Blockers[0].Detail)
	// Output:
	// fits
	// its claim from the template two-gpus asks for 2 devices of the class gpu, and all 2 that it could use are allocated to the pod default/first
}
