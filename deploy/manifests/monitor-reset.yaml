# Rendered from deploy/chart by "make manifests". Set the image before you apply it.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unschedwatch
  namespace: "unschedwatch"
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unschedwatch:unschedwatch:pods
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
rules:
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unschedwatch:unschedwatch:nodes
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
rules:
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods
    - namespaces
    - persistentvolumeclaims
    - persistentvolumes
    verbs:
    - list
  - apiGroups:
    - storage.k8s.io
    resources:
    - storageclasses
    - csidrivers
    - csinodes
    - volumeattachments
    verbs:
    - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unschedwatch:unschedwatch:pods
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unschedwatch:unschedwatch:pods
subjects:
  - kind: ServiceAccount
    name: unschedwatch
    namespace: "unschedwatch"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unschedwatch:unschedwatch:nodes
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unschedwatch:unschedwatch:nodes
subjects:
  - kind: ServiceAccount
    name: unschedwatch
    namespace: "unschedwatch"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: unschedwatch:unschedwatch:lease
  namespace: "unschedwatch"
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - unschedwatch
    resources:
    - leases
    verbs:
    - get
    - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: unschedwatch:unschedwatch:lease
  namespace: "unschedwatch"
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: unschedwatch:unschedwatch:lease
subjects:
  - kind: ServiceAccount
    name: unschedwatch
    namespace: "unschedwatch"
---
apiVersion: v1
kind: Service
metadata:
  name: unschedwatch
  namespace: "unschedwatch"
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
spec:
  clusterIP: None
  # A replica that is not ready must still be scraped, to report why.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
  ports:
    - name: metrics
      port: 9790
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unschedwatch
  namespace: "unschedwatch"
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: unschedwatch
      app.kubernetes.io/instance: "unschedwatch"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: unschedwatch
        app.kubernetes.io/instance: "unschedwatch"
    spec:
      serviceAccountName: unschedwatch
      restartPolicy: Always
      # Restoring outstanding resets takes up to 10s.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: unschedwatch
          image: "unschedwatch:dev"
          imagePullPolicy: IfNotPresent
          args:
            - monitor
            - --metrics-address=:9790
            - --reset
            - --all-namespaces
            - --on-new-nodes
            - --settle=10s
            - --restore-after=1m
            - --cooldown=5m
            - --max-outstanding=500
            - --write-qps=50
            - --leader-elect
            - --leader-elect-resource-namespace=unschedwatch
            - --leader-elect-resource-name=unschedwatch
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 384Mi
            requests:
              cpu: 10m
              memory: 96Mi
          ports:
            - name: metrics
              containerPort: 9790
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
