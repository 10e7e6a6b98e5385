# The example of docs/planned-work.md: three nodes in two zones, on which nothing is stuck yet.
apiVersion: v1
kind: List
items:
- kind: Node
  metadata: {name: node-a, labels: {pool: general, topology.kubernetes.io/zone: eu-1a}}
  status: &size {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
- kind: Node
  metadata: {name: node-b, labels: {pool: general, topology.kubernetes.io/zone: eu-1a}}
  status: *size
- kind: Node
  metadata: {name: node-c, labels: {pool: general, topology.kubernetes.io/zone: eu-1b}}
  status: *size
- apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: shop, name: web}
  spec:
    replicas: 5
    template:
      metadata: {labels: {app: web}}
      spec: &web
        containers: [{name: web, resources: {requests: {cpu: 1500m, memory: 1Gi}}}]
  status: {replicas: 5, updatedReplicas: 5}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {namespace: shop, name: web}
  spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {namespace: shop, name: web}
  spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 8}
- kind: Pod
  metadata: {namespace: shop, name: web-7d9c6-4xk2p, labels: &webLabels {app: web, pod-template-hash: 7d9c6}, ownerReferences: &ofWeb [{kind: ReplicaSet, name: web-7d9c6, controller: true}]}
  spec: {<<: *web, nodeName: node-a}
  status: {phase: Running}
- kind: Pod
  metadata: {namespace: shop, name: web-7d9c6-8mzq7, labels: *webLabels, ownerReferences: *ofWeb}
  spec: {<<: *web, nodeName: node-a}
  status: {phase: Running}
- kind: Pod
  metadata: {namespace: shop, name: web-7d9c6-b9v5t, labels: *webLabels, ownerReferences: *ofWeb}
  spec: {<<: *web, nodeName: node-b}
  status: {phase: Running}
- kind: Pod
  metadata: {namespace: shop, name: web-7d9c6-q6wjh, labels: *webLabels, ownerReferences: *ofWeb}
  spec: {<<: *web, nodeName: node-b}
  status: {phase: Running}
- kind: Pod
  metadata: {namespace: shop, name: web-7d9c6-t2d8n, labels: *webLabels, ownerReferences: *ofWeb}
  spec: {<<: *web, nodeName: node-c}
  status: {phase: Running}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: auth, name: login}
  spec:
    replicas: 1
    template:
      metadata: {labels: {app: login}}
      spec: &login
        containers: [{name: login, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  status: {replicas: 1, updatedReplicas: 1}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {namespace: auth, name: login}
  spec: {minAvailable: 1, selector: {matchLabels: {app: login}}}
- kind: Pod
  metadata: {namespace: auth, name: login-5c9f7-x2k8p, labels: {app: login, pod-template-hash: 5c9f7}, ownerReferences: [{kind: ReplicaSet, name: login-5c9f7, controller: true}]}
  spec: {<<: *login, nodeName: node-c}
  status: {phase: Running}
- kind: ResourceQuota
  metadata: {namespace: shop, name: team}
  spec: {hard: {requests.cpu: "16"}}
  status: {used: {requests.cpu: 7500m}}
