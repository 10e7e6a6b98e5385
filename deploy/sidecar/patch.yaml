# A strategic merge patch that adds the monitor to an autoscaler's Deployment.
# It runs as that pod's ServiceAccount. See docs/deploy.md.
spec:
  template:
    spec:
      containers:
        - name: unschedwatch
          image: unschedwatch:dev
          args:
            - monitor
            - --metrics-address=:9790
            - --reset
            - --on-new-nodes
            - --leader-elect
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
