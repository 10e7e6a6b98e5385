package podtest

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GPUDriver publishes the slices of [GPUs].
const GPUDriver = "gpu.example.com"

// DeviceClass makes a class of all devices of a driver.
func DeviceClass(name, driver string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: resourcev1.DeviceClassSpec{Selectors: Selectors(fmt.Sprintf("device.driver == %q", driver))}}
}

// Selectors makes one of each expression.
func Selectors(expressions ...string) (selectors []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// OfModel returns the expression that selects the [GPUs] of a model.
func OfModel(model string) string {
	return fmt.Sprintf("device.attributes[%q].model == %q", GPUDriver, model)
}

// GPUs makes a node's slice, whose devices are called gpu-0 and so on.
func GPUs(node, model string, count int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "gpus-of-" + node}}
	slice.Spec = resourcev1.ResourceSliceSpec{Driver: GPUDriver, NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1}}
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i), Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"model": {StringValue: &model},
			"uuid":  {StringValue: new(fmt.Sprintf("GPU-5e1f07ab-%s-%d", node, i))},
		}})
	}
	return slice
}

// Devices makes a request.
func Devices(class string, count int64, selectors ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: "devices", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count, Selectors: Selectors(selectors...),
	}}
}

// DeviceClaim makes a ResourceClaim in the namespace default.
func DeviceClaim(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	claim.Spec.Devices.Requests = requests
	return claim
}

// DeviceTemplate makes a ResourceClaimTemplate in the namespace default.
func DeviceTemplate(name string, requests ...resourcev1.DeviceRequest) *resourcev1.ResourceClaimTemplate {
	claim := DeviceClaim(name, requests...)
	return &resourcev1.ResourceClaimTemplate{ObjectMeta: claim.ObjectMeta, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}}
}

// Allocate gives a claim some devices of a slice, reserves it for a pod unless that is nil, and returns it.
func Allocate(claim *resourcev1.ResourceClaim, slice *resourcev1.ResourceSlice, pod *v1.Pod, devices ...string) *resourcev1.ResourceClaim {
	allocation := &resourcev1.AllocationResult{NodeSelector: slice.Spec.NodeSelector}
	if node := slice.Spec.NodeName; node != nil {
		byName := v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{*node}}
		allocation.NodeSelector = &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{byName}}}}
	}
	for _, device := range devices {
		allocation.Devices.Results = append(allocation.Devices.Results, resourcev1.DeviceRequestAllocationResult{
			Request: claim.Spec.Devices.Requests[0].Name, Driver: slice.Spec.Driver, Pool: slice.Spec.Pool.Name, Device: device,
		})
	}
	claim.Status.Allocation = allocation
	if pod != nil {
		claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	}
	return claim
}

// DeviceClaims gives a pod some ResourceClaims.
func DeviceClaims(names ...string) Option {
	return func(p *v1.Pod) {
		for _, name := range names {
			p.Spec.ResourceClaims = append(p.Spec.ResourceClaims, v1.PodResourceClaim{Name: name, ResourceClaimName: &name})
		}
	}
}

// DevicesFrom gives a pod a claim from a ResourceClaimTemplate.
func DevicesFrom(template string) Option {
	return func(p *v1.Pod) {
		p.Spec.ResourceClaims = append(p.Spec.ResourceClaims, v1.PodResourceClaim{Name: template, ResourceClaimTemplateName: &template})
	}
}
