# A pool that has no node yet.
apiVersion: v1
kind: Node
metadata:
  name: large
  labels: {pool: large, gpu: "yes"}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
