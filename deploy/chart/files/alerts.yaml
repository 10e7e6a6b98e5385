groups:
  - name: unschedwatch
    rules:
      # The age leaves out gated pods and counts through resets. It includes
      # time once spent gated, so "for" is what keeps a just-ungated pod quiet.
      - alert: UnschedwatchPodsStuck
        expr: max by (namespace) (unschedwatch_oldest_pod_age_seconds) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pods in {{ $labels.namespace }} have been unschedulable for over 15 minutes.
          description: Run "unschedwatch explain -n {{ $labels.namespace }}" to see why.
      # These pods have no verdict, so the rule above does not see them. Gated is left out.
      - alert: UnschedwatchPodsUnanswered
        expr: max by (namespace) (unschedwatch_oldest_waiting_pod_age_seconds{state=~"Unjudged|SchedulerError|Other"}) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Pods in {{ $labels.namespace }} have waited over 15 minutes with no verdict from a scheduler.
          description: Run "unschedwatch explain -n {{ $labels.namespace }}". Suspect the schedulerName, the scheduler or a volume provisioner.
      # This rule and the next two need --fit. These pods do not exist, so the rules above do not see them.
      - alert: UnschedwatchPodsNotCreated
        expr: max by (namespace) (unschedwatch_pods_not_created) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: For 15 minutes, the API server has refused to create pods in {{ $labels.namespace }}.
          description: Run "unschedwatch explain -n {{ $labels.namespace }}". Suspect a ResourceQuota, or an object that the pod template names.
      # The wait leaves a node time to get its labels.
      - alert: UnschedwatchNewNodesRefusePods
        expr: max by (namespace) (unschedwatch_pods_refused_by_new_node) > 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: Nodes that were added for pods in {{ $labels.namespace }} refuse them, so the autoscaler may keep buying.
          description: Run "unschedwatch explain -n {{ $labels.namespace }}" to see how the nodes differ from their template.
      - alert: UnschedwatchModelIncomplete
        expr: unschedwatch_fit_current == 0 unless unschedwatch_api_reachable == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: unschedwatch cannot follow all that --fit needs, so root causes may be unknown.
          description: The status page and the log of {{ $labels.instance }} name what it cannot read. Check RBAC.
      # This rule needs --check. The wait outlasts a rollout or a drain that is under way.
      - alert: UnschedwatchWorkloadsAtRisk
        expr: max by (namespace, check) (unschedwatch_workloads_at_risk) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: Workloads in {{ $labels.namespace }} have failed the check {{ $labels.check }} for an hour.
          description: Run "unschedwatch check -n {{ $labels.namespace }} --only {{ $labels.check }} -o wide" for the fixes. To accept the risk, annotate a workload with unschedwatch.io/skip-checks.
      - alert: UnschedwatchAPIUnreachable
        expr: unschedwatch_api_reachable == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: unschedwatch cannot watch pods, so its metrics are out of date.
          description: Read the log of {{ $labels.instance }}, and check the API server and RBAC.
