package dra_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unschedwatch/unschedwatch/fit"
	"github.com/unschedwatch/unschedwatch/internal/testing/clustergen"
	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

func withClaim(claim *resourcev1.ResourceClaim, slice *resourcev1.ResourceSlice) []runtime.Object {
	return []runtime.Object{pt.Node("a", "8", time.Unix(0, 0)), pt.DeviceClass(pt.GPUDriver, pt.GPUDriver), claim, slice}
}

func TestAClaimThatIsTooCostlyIsUnknown(t *testing.T) {
	// Each request could be met by itself. The allocator must try every way to take 16 of 24, before it knows that the last never is.
	search := pt.DeviceClaim("c")
	for i, count := range []int64{8, 8, 9} {
		request := pt.Devices(pt.GPUDriver, count)
		request.Name = fmt.Sprint("request-", i)
		search.Spec.Devices.Requests = append(search.Spec.Devices.Requests, request)
	}
	const digits = "[0,1,2,3,4,5,6,7,8,9]"
	loops := fmt.Sprintf("%[1]s.all(a, %[1]s.all(b, %[1]s.all(c, %[1]s.all(d, %[1]s.all(e, a+b+c+d+e >= 0)))))", digits)

	for name, claim := range map[string]*resourcev1.ResourceClaim{"a search": search, "a selector": pt.DeviceClaim("c", pt.Devices(pt.GPUDriver, 1, loops))} {
		result := clustergen.Model(withClaim(claim, pt.GPUs("a", "a100", 24))...).Check(pt.Pod("p", pt.DeviceClaims("c")))
		assert.Equal(t, fit.Unknown, result.State(), name)
		assert.Contains(t, fmt.Sprint(result.Unchecked()), "too costly", name)
	}
}

func TestAClaimIsUnknownWithoutTheRuleOrItsObjects(t *testing.T) {
	objects, pod := withClaim(pt.DeviceClaim("c", pt.Devices(pt.GPUDriver, 1)), pt.GPUs("a", "a100", 1)), pt.Pod("p", pt.DeviceClaims("c"))
	stateIn := func(options fit.Options, unread fit.Kind) fit.State {
		cluster := fit.New(options)
		for _, object := range objects {
			cluster.Set(object)
		}
		for _, kind := range clustergen.Kinds() {
			if kind != unread {
				cluster.MarkComplete(kind)
			}
		}
		return cluster.Check(pod).State()
	}
	assert.Equal(t, fit.Fits, stateIn(clustergen.FitOptions(), ""))
	assert.Equal(t, fit.Unknown, stateIn(fit.Options{}, ""))
	for _, unread := range []fit.Kind{fit.ResourceSlices, fit.ResourceClaims, fit.DeviceTaintRules} {
		assert.Equal(t, fit.Unknown, stateIn(clustergen.FitOptions(), unread), unread)
	}
}
