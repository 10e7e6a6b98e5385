# A Deployment's pod, with the status that a kubelet would give it.
apiVersion: v1
kind: Pod
metadata:
  generateName: app-6d5f8c7b94-
  labels:
    app.kubernetes.io/name: app
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/version: 4.12.1
    pod-template-hash: 6d5f8c7b94
  annotations:
    checksum/config: 9f2c1d7be4a35086c1f7d2e9b0a4c6d83e5f71a29b8c0d4e6f13579bdf2468ac
    prometheus.io/port: "9090"
    prometheus.io/scrape: "true"
  ownerReferences:
  - {apiVersion: apps/v1, kind: ReplicaSet, name: app-6d5f8c7b94, uid: 0b9d5a52-7c1e-4f0a-9d53-3f6f1c2a8e47, controller: true, blockOwnerDeletion: true}
spec:
  serviceAccountName: app
  nodeSelector: {pool: general}
  containers:
  - name: app
    image: example.com/shop/app:4.12.1
    args: [--config=/etc/app/config.yaml, --listen=:8080]
    ports:
    - {name: http, containerPort: 8080}
    env:
    - {name: SERVICE, value: app}
    - {name: LOG_LEVEL, value: info}
    - {name: CACHE_URL, value: "redis://cache.shop.svc.cluster.local:6379/0"}
    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: DATABASE_PASSWORD, valueFrom: {secretKeyRef: {name: database, key: password}}}
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 1Gi}
    readinessProbe: {httpGet: {path: /readyz, port: http}}
    livenessProbe: {httpGet: {path: /healthz, port: http}}
    volumeMounts:
    - {name: config, mountPath: /etc/app}
    - {name: kube-api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  - name: proxy
    image: example.com/mesh/proxy:1.9.3
    ports:
    - {name: metrics, containerPort: 9090}
    env:
    - {name: UPSTREAM, value: "127.0.0.1:8080"}
    resources:
      requests: {cpu: 100m, memory: 64Mi}
      limits: {memory: 128Mi}
    readinessProbe: {httpGet: {path: /ready, port: metrics}}
    volumeMounts:
    - {name: kube-api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  volumes:
  - {name: config, configMap: {name: app}}
  - name: kube-api-access
    projected:
      sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3607}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
status:
  phase: Running
  hostIP: 192.0.2.10
  podIP: 198.51.100.23
  startTime: "2026-01-02T12:00:00Z"
  conditions:
  - {type: Initialized, status: "True", lastTransitionTime: "2026-01-02T12:00:00Z"}
  - {type: ContainersReady, status: "True", lastTransitionTime: "2026-01-02T12:00:09Z"}
  - {type: Ready, status: "True", lastTransitionTime: "2026-01-02T12:00:09Z"}
  - {type: PodScheduled, status: "True", lastTransitionTime: "2026-01-02T12:00:00Z"}
  containerStatuses:
  - name: app
    ready: true
    started: true
    image: example.com/shop/app:4.12.1
    imageID: example.com/shop/app@sha256:3b1f6c0d9e8a7254c1d0e9f8a7b6c5d4e3f2019a8b7c6d5e4f30211203f4e5d6
    containerID: containerd://7e5d3c1b9a8f6e4d2c0b1a3958776a5b4c3d2e1f0a9b8c7d6e5f4a3b2c1d0e9f
    state: {running: {startedAt: "2026-01-02T12:00:04Z"}}
  - name: proxy
    ready: true
    started: true
    image: example.com/mesh/proxy:1.9.3
    imageID: example.com/mesh/proxy@sha256:c4a2e0f8d6b49270e5c3a1f9d7b58361f0e2d4c6b8a09172f3e5d7c9b1a30485
    containerID: containerd://1a3c5e7092b4d6f81c3e5a7990b2d4f6e8c0a2b4d6f8193b5d7f9a1c3e507294
    state: {running: {startedAt: "2026-01-02T12:00:05Z"}}
