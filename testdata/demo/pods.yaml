apiVersion: v1
kind: Pod
metadata:
  name: web-7d9c6b5f4-4xk2p
  labels: {app: web, pod-template-hash: 7d9c6b5f4}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: web, controller: true}]
spec:
  containers: [{name: web, image: web, resources: {requests: {cpu: 2500m, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9c6b5f4-8mzq7
  labels: {app: web, pod-template-hash: 7d9c6b5f4}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: web, controller: true}]
spec:
  containers: [{name: web, image: web, resources: {requests: {cpu: 2500m, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9c6b5f4-b9v5t
  labels: {app: web, pod-template-hash: 7d9c6b5f4}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: web, controller: true}]
spec:
  containers: [{name: web, image: web, resources: {requests: {cpu: 2500m, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: web-7d9c6b5f4-q6wjh
  labels: {app: web, pod-template-hash: 7d9c6b5f4}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9c6b5f4, uid: web, controller: true}]
spec:
  containers: [{name: web, image: web, resources: {requests: {cpu: 2500m, memory: 1Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]
spec:
  containers: [{name: db, image: db, resources: {requests: {cpu: "8", memory: 8Gi}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: train-h7c4n
  labels: {app: train}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: train, controller: true}]
spec:
  nodeSelector: {gpu: "yes"}
  containers: [{name: train, image: train, resources: {requests: {cpu: "1", memory: 4Gi}}}]
