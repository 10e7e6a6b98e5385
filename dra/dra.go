// Package dra lets a [fit.Cluster] judge the pods that ask for devices through Dynamic Resource
// Allocation: by a ResourceClaim, or by an extended resource that a DeviceClass backs.
//
// It runs kube-scheduler's own allocator, and so brings in CEL, and needs k8s.io v0.37. Without
// this package the fit of such a pod is unknown. docs/fit.md says what is checked.
package dra

import (
	v1 "k8s.io/api/core/v1"

	"github.com/unschedwatch/unschedwatch/fit"
)

// Rule returns the rule for [fit.Options]. The model then needs the objects of [Kinds].
// It must be passed as it is: it checks nothing by itself, nor within a rule of your own.
func Rule() fit.Rule { return newAllocator() }

// Kinds returns the kinds that the rule reads, all of resource.k8s.io/v1. The list never grows.
func Kinds() []fit.Kind {
	return []fit.Kind{fit.DeviceClasses, fit.ResourceClaims, fit.ResourceClaimTemplates, fit.ResourceSlices, fit.DeviceTaintRules}
}

// For implements [fit.Rule]. A cluster asks the allocator in other ways.
func (*allocator) For(*v1.Pod) fit.NodeCheck { return nil }
