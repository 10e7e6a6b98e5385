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
apiVersion: batch/v1
kind: CronJob
metadata:
  name: unschedwatch
  namespace: "unschedwatch"
  labels:
    app.kubernetes.io/name: unschedwatch
    app.kubernetes.io/instance: "unschedwatch"
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec:
      activeDeadlineSeconds: 300
      # A retry restores what a killed pod left outstanding.
      backoffLimit: 1
      template:
        metadata:
          labels:
            app.kubernetes.io/name: unschedwatch
            app.kubernetes.io/instance: "unschedwatch"
        spec:
          serviceAccountName: unschedwatch
          restartPolicy: Never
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
                - reset
                - --wait
                - --all-namespaces
                - --older-than=5m
                - --restore-after=1m
                - --cooldown=5m
                - --max-outstanding=500
                - --write-qps=50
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
