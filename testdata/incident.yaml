# The README's example: a cluster with two general nodes and a pool for batch work.
apiVersion: v1
kind: List
items:
- kind: Node
  metadata: {name: general-a, labels: {pool: general, topology.kubernetes.io/zone: eu-1a}}
  status: &size {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
- kind: Node
  metadata: {name: general-b, labels: {pool: general, topology.kubernetes.io/zone: eu-1b}}
  status: *size
- kind: Node
  metadata: {name: batch-a, labels: {pool: batch, topology.kubernetes.io/zone: eu-1a}}
  spec: {taints: [{key: dedicated, value: batch, effect: NoSchedule}]}
  status: *size
- kind: Pod
  metadata: {namespace: catalog, name: search}
  spec:
    nodeName: general-b
    priority: 1000
    containers: [{name: search, resources: {requests: {cpu: 3500m}}}]
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {namespace: shop, name: db}
  spec:
    template: {spec: {containers: [{name: postgres, resources: {requests: {cpu: "2"}}}]}}
    volumeClaimTemplates: [{metadata: {name: data}}]
  status: {replicas: 1}
- kind: Pod
  metadata:
    namespace: shop
    name: db-0
    ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
  spec:
    containers: [{name: postgres, resources: {requests: {cpu: "2"}}}]
    volumes: [{name: data, persistentVolumeClaim: {claimName: data-db-0}}]
  status:
    conditions:
    - type: PodScheduled
      status: "False"
      reason: Unschedulable
      lastTransitionTime: "2026-12-25T06:42:00Z"
      message: "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) didn't match PersistentVolume's node affinity, 1 node(s) had untolerated taint(s)."
- apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: shop, name: report}
  spec:
    template:
      spec: &report
        nodeSelector: {pool: batch}
        containers: [{name: report, resources: {requests: {cpu: "1"}}}]
  status: {replicas: 1, updatedReplicas: 1}
- kind: Pod
  metadata:
    namespace: shop
    name: report-5c9f7-x2k8p
    labels: {pod-template-hash: 5c9f7}
    ownerReferences: [{kind: ReplicaSet, name: report-5c9f7, controller: true}]
  spec: *report
  status:
    conditions:
    - type: PodScheduled
      status: "False"
      reason: Unschedulable
      lastTransitionTime: "2026-12-25T06:55:00Z"
      message: "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 node(s) didn't match Pod's node affinity/selector."
- kind: PersistentVolumeClaim
  metadata: {namespace: shop, name: data-db-0, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
  spec: {volumeName: pv-7}
  status: {phase: Bound}
- kind: PersistentVolume
  metadata: {name: pv-7}
  spec:
    nodeAffinity:
      required:
        nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [eu-1b]}]}]
