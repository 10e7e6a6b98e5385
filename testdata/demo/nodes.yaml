apiVersion: v1
kind: Node
metadata: {name: control-plane}
spec:
  taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
status:
  allocatable: {cpu: "2", memory: 4Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: worker-1}
status:
  allocatable: {cpu: "6", memory: 16Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
