package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/internal/testing/podtest"
	"github.com/unschedwatch/unschedwatch/test/controlplane"
)

// lastWithoutCEL is the last commit whose command did not have the package dra.
const lastWithoutCEL = "1bfc3ea"

const gpuNodes, gpusPerNode = 1_000, 8

// gpuFleet has nodes of three models, whose devices are allocated at random, in one claim each.
func gpuFleet() []runtime.Object {
	random := rand.New(rand.NewPCG(1, 0))
	objects := []runtime.Object{podtest.DeviceClass(podtest.GPUDriver, podtest.GPUDriver)}
	for i := range gpuNodes {
		node, busy := fleetNode(i), random.Float64()
		slice := podtest.GPUs(node.Name, []string{"a100", "h100", "l4"}[i%3], gpusPerNode)
		objects = append(objects, node, slice)
		for j := range slice.Spec.Devices {
			device := &slice.Spec.Devices[j]
			device.Attributes["index"] = resourcev1.DeviceAttribute{IntValue: new(int64(j))}
			device.Attributes["pcieRoot"] = resourcev1.DeviceAttribute{StringValue: new(fmt.Sprint("pci0000:", j/4))}
			device.Attributes["driverVersion"] = resourcev1.DeviceAttribute{VersionValue: new("570.86.15")}
			device.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse([]string{"40Gi", "80Gi", "24Gi"}[i%3])}}
			if random.Float64() < busy {
				claim := podtest.DeviceClaim(node.Name+"-"+device.Name, podtest.Devices(podtest.GPUDriver, 1))
				objects = append(objects, podtest.Allocate(claim, slice, podtest.Pod(claim.Name), device.Name))
			}
		}
	}
	return objects
}

// gpuClaims has the usual sorts: any device, a model, a size, devices that are close to each other, and a whole node.
func gpuClaims() []*resourcev1.ResourceClaim {
	const large = `device.capacity["gpu.example.com"].memory.compareTo(quantity("40Gi")) >= 0`
	adjacent := podtest.DeviceClaim("adjacent", podtest.Devices(podtest.GPUDriver, 2))
	adjacent.Spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName(podtest.GPUDriver + "/pcieRoot"))}}
	return []*resourcev1.ResourceClaim{
		podtest.DeviceClaim("any", podtest.Devices(podtest.GPUDriver, 1)),
		podtest.DeviceClaim("model", podtest.Devices(podtest.GPUDriver, 2, podtest.OfModel("h100"))),
		podtest.DeviceClaim("size", podtest.Devices(podtest.GPUDriver, 4, large)),
		adjacent,
		podtest.DeviceClaim("whole", podtest.Devices(podtest.GPUDriver, gpusPerNode)),
	}
}

// devices measures what DRA costs a pod that has a claim, and a monitor that has no use for it.
func (b *bench) devices(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	objects := gpuFleet()
	for _, claim := range gpuClaims() {
		objects = append(objects, claim)
	}
	compare := b.besideThePlugins(ctx, objects)
	for _, claim := range gpuClaims() {
		pod := podtest.Pod(claim.Name, podtest.CPU("1"), podtest.DeviceClaims(claim.Name))
		compare(fmt.Sprintf("`fit`: CPU for one pod with the claim %q, on 1,000 nodes of 8 devices", claim.Name), slices.Repeat([]*v1.Pod{pod}, 30))
	}

	b.pending.resize(ctx, 1_000)
	earlier := *b
	earlier.ours = must(controlplane.BuildRelease(ctx, lastWithoutCEL))
	s := samples{}
	for range b.runs {
		b.exercise(ctx, s, "now")
		earlier.exercise(ctx, s, "before")
	}
	now, before := s.median("now peak"), s.median("before peak")
	printRow("`monitor` peak memory, 1,000 pending", now, "commit `"+lastWithoutCEL+"`, without CEL", before, bytes, target{})
	printRow("the same: the difference", now-before, "its allowance", 10e6, bytes, atMost(1))
}
