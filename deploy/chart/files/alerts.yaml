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
      - alert: UnschedwatchAPIUnreachable
        expr: unschedwatch_api_reachable == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: unschedwatch cannot watch pods, so its metrics are out of date.
          description: Read the log of {{ $labels.instance }}, and check the API server and RBAC.
