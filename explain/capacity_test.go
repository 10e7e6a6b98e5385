package explain_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func TestStorageCapacity(t *testing.T) {
	wants100Gi := func(more ...runtime.Object) []runtime.Object {
		claim := pt.Claim("data", "local")
		claim.Spec.Resources.Requests[v1.ResourceStorage] = resource.MustParse("100Gi")
		pod := stuck("p", pt.Claims("data"), says("2 node(s) did not have enough free storage"))
		return append(more, pt.MeteredDriver("lvm.example.com"), pt.LateClass("local", "lvm.example.com"), claim, pod)
	}
	play(t, map[string]scene{
		"too large": {
			wants100Gi(node("a"), node("b"), pt.Capacity("a", "local", "80Gi"), pt.Capacity("b", "local", "10Gi")),
			"VolumeCapacity(data) unknown [FixVolume]", sayings("asks for 100Gi", "at most 80Gi", "(20Gi short)", "at least 20Gi", "true: Create the claim data again with a request of 80Gi", "!attach"),
		},
		"beside a second claim": {
			append(wants100Gi(node("a"), pt.Capacity("a", "local", "80Gi"), pt.Claim("logs", "local"))[:6], stuck("p", pt.Claims("data", "logs"))),
			"VolumeCapacity(data) unknown [FixVolume]", sayings("at least 21Gi", "a request of 79Gi"),
		},
		"for want of what other volumes take": {
			wants100Gi(node("a"), pt.Capacity("a", "local", "20Gi"), pt.Volume("old", "local", "80Gi", pt.TiedTo(v1.LabelHostname, "a"))),
			"VolumeCapacity(data) yes [AddNode] verified", nil,
		},
		"far too large": {
			wants100Gi(node("a"), pt.Capacity("a", "local", "10Gi")), "VolumeCapacity(data) unknown [FixVolume]", sayings("at least 90Gi", "!a request of"),
		},
		"only behind a taint": {
			wants100Gi(node("a"), node("b", pt.Taint("storage", "yes")), pt.Capacity("b", "local", "200Gi")),
			"UntoleratedTaint(storage) unknown [AddToleration] verified", sayings("storage=yes"),
		},
		"on a node that is full": {
			wants100Gi(node("a", pt.Allocatable(v1.ResourcePods, "1")), filler("a", "1"), pt.Capacity("a", "local", "200Gi")), "TooManyPods yes [AddNode] verified", nil,
		},
		"none is published": {
			wants100Gi(node("a"), node("b")), "VolumeCapacity(data) no [FixVolume]", sayings("has published no CSIStorageCapacity of the class local", "storageCapacity: false"),
		},
	})
}
