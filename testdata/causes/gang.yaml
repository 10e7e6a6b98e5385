# Needs Kubernetes 1.37 with GenericWorkload. One pod would fit, but not both.
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: pair}
spec:
  schedulingPolicy: {gang: {minCount: 2}}
---
apiVersion: v1
kind: Pod
metadata: {name: gang-a, labels: {cause: Gang}}
spec:
  schedulingGroup: {podGroupName: pair}
  nodeSelector: {kubernetes.io/hostname: roomy}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: gang-b}
spec:
  schedulingGroup: {podGroupName: pair}
  containers: [{name: c, image: app, resources: {requests: {cpu: "5"}}}]
