# A JSON patch that adds a read-only monitor to an autoscaler's Deployment, as its last
# container. It runs as that pod's ServiceAccount. See docs/deploy.md.
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: unschedwatch
    image: unschedwatch:dev
    args:
      - monitor
      - --metrics-address=:9790
    ports:
      - name: unschedwatch
        containerPort: 9790
    # There is no readiness probe, because a container that is not ready
    # makes its whole pod unready.
    livenessProbe:
      httpGet: {path: /healthz, port: unschedwatch}
      timeoutSeconds: 5
    resources:
      requests: {cpu: 10m, memory: 96Mi}
      limits: {memory: 384Mi}
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
      seccompProfile:
        type: RuntimeDefault
