# Deployment runs "monitor". CronJob runs "reset --wait", and so always writes.
mode: Deployment

# No image is published. Build one as docs/deploy.md says, and name it here.
image:
  repository: unschedwatch
  tag: ""  # Empty means the chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# false watches one namespace, with a Role alone: watchNamespace, or else the release's.
clusterWide: true
watchNamespace: ""
selector: ""
schedulerName: ""

# Have the monitor follow the whole cluster, so that its page and metrics give root causes,
# fixes and the nodes needed. This grants list and watch on pods, nodes, storage, Events and
# workloads in all namespaces, so with clusterWide=false it needs listAllPods.
fit: false
# Have it also say what would not survive a restart, a rollout, a scale-up, a drain or a lost zone,
# and what a drain of each node would do. This implies fit, and adds the same rights on HorizontalPodAutoscalers.
check: false

# Which verdicts are stale: "age" (olderThan) or "nodes" (settle). Nodes are not
# namespaced, so "nodes" always needs a ClusterRole.
policy: age
olderThan: 5m
settle: 10s
# Under "nodes", a verdict is stale only if the pod fits, and only the pods and storage of all
# namespaces show that. With clusterWide=false, this grants the right to list them.
listAllPods: false

reset:
  # Whether the Deployment writes.
  enabled: false
  # With enabled, or in a CronJob, only report what would be written.
  dryRun: false
  # Have kube-scheduler 1.33+ answer resets at once. It needs no further right,
  # and rests on a side effect: see docs/reset.md.
  nudge: false
  # For each of these, 0 turns it off.
  restoreAfter: 1m
  cooldown: 5m
  maxOutstanding: 500
  writeQPS: 50

deployment:
  replicas: 1
  # Applies while the Deployment writes. More than one writing replica needs it.
  leaderElect: true
  metricsPort: 9790

cronJob:
  schedule: "*/10 * * * *"
  # Must leave time for the pass and for restoreAfter. It also ends a pass that
  # is waiting out an outage.
  activeDeadlineSeconds: 300

# Both need the Prometheus Operator and mode Deployment.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with the dashboard, for the sidecar of Grafana's chart to find by these labels.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

# Memory follows waiting pods: see docs/performance.md. The request covers 5,000 of them
# and the limit 50,000. With fit, running pods count too: request 192Mi for 150,000, or 288Mi with check.
resources:
  requests:
    cpu: 10m
    memory: 96Mi
  limits:
    memory: 384Mi

extraArgs: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
