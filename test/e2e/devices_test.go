package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	pt "github.com/unschedwatch/unschedwatch/internal/testing/podtest"
)

// A claim from a template goes with its pod. One that the pods name stays, and has to be allocated anew for the replacement.
func TestMovingAPodFreesItsDevice(t *testing.T) {
	if shared.Minor < 34 {
		t.Skip("resource.k8s.io/v1 is served from 1.34")
	}
	c := withKubelets(t)
	for name, claim := range map[string]pt.Option{"from a template": pt.DevicesFrom(gpuTemplate), "by name": pt.DeviceClaims("kept")} {
		t.Run(name, func(t *testing.T) {
			s := c.site(t)
			oneGPU := pt.Devices(pt.GPUDriver, 1)
			s.create(pt.DeviceClass(pt.GPUDriver, pt.GPUDriver), pt.DeviceTemplate(gpuTemplate, oneGPU), pt.DeviceClaim("kept", oneGPU))
			s.node("a", "4")
			s.create(pt.GPUs("a", "a100", 1))
			holder := service{name: "holder", kind: "Deployment", replicas: 1}.with(claim).object()
			s.applyObjects(holder)
			s.until("the holder runs", func() bool { return s.runsWhole(holder) })

			s.node("b", "4")
			s.create(pt.GPUs("b", "a100", 1))
			app := service{name: "app", kind: "Deployment", replicas: 1}.with(pt.DevicesFrom(gpuTemplate), pt.Selects(v1.LabelHostname, "a")).object()
			s.applyObjects(app)
			s.untilExplained("Deployment DeviceClaim(" + pt.GPUDriver + ") no [FreeNode]")

			fixes := s.fixesFor()
			i := slices.IndexFunc(fixes, func(fix printedFix) bool { return fix.Verified && strings.HasPrefix(fix.Text, "Move the pod holder-") })
			require.GreaterOrEqual(t, i, 0, "%+v", fixes)
			require.Empty(t, fixes[i].Manual)
			s.carryOutFix(fixes[i])
			s.until("both run", func() bool { return s.runsWhole(holder, app) })
		})
	}
}
