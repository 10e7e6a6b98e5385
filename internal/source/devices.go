package source

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/unschedwatch/unschedwatch/internal/kube/catalog"
	"github.com/unschedwatch/unschedwatch/internal/kube/devices"
	"github.com/unschedwatch/unschedwatch/internal/kube/needs"
	"github.com/unschedwatch/unschedwatch/internal/kube/podclaims"
	"github.com/unschedwatch/unschedwatch/internal/kube/store"
)

// This file reads what only some pods call for, and what the role of an earlier release may lack.

// readDevices reads the objects of DRA if a pod asks for devices. The slices come first, since the rest is of little use without them.
func (s *Source) readDevices(ctx context.Context, pods []*v1.Pod) {
	if devices.AllocatorAmong(s.options.Fit.Rules) == nil {
		return
	}
	if slices.ContainsFunc(pods, needs.HasExtendedResource) {
		s.TryRead(ctx, Query{Kind: catalog.DeviceClasses})
	}
	objects := s.objects()
	if !slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return devices.AreAskedBy(objects, pod) }) || !s.TryRead(ctx, Query{Kind: catalog.ResourceSlices}) {
		return
	}
	for _, entry := range catalog.Used(catalog.ForDevices) {
		s.TryRead(ctx, Query{Kind: entry.Kind})
	}
}

// readCapacities reads them if a driver reports any, and a pod has a claim that is not bound, or more claims may come.
func (s *Source) readCapacities(ctx context.Context, pods []*v1.Pod, mayGetClaims bool) {
	objects := s.objects()
	reports := func(driver *storagev1.CSIDriver) bool { return ptr.Deref(driver.Spec.StorageCapacity, false) }
	if !slices.ContainsFunc(slices.Collect(store.All[*storagev1.CSIDriver](objects)), reports) {
		return
	}
	hasUnboundClaim := func(pod *v1.Pod) bool {
		return slices.ContainsFunc(podclaims.Resolve(objects, pod), func(u podclaims.Use) bool { return u.Claim != nil && u.Claim.Spec.VolumeName == "" })
	}
	if mayGetClaims || slices.ContainsFunc(pods, hasUnboundClaim) {
		s.TryRead(ctx, Query{Kind: catalog.CSIStorageCapacities})
	}
}
