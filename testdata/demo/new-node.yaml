apiVersion: v1
kind: Node
metadata:
  name: worker-2
  labels: {gpu: "yes"}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
