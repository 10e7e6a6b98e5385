# Needs Kubernetes 1.34.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: classless}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: absent}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: no-device, labels: {cause: DeviceClaim}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-class, labels: {cause: DeviceClaim}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  resourceClaims: [{name: gpu, resourceClaimName: classless}]
  containers: [{name: c, image: app}]
