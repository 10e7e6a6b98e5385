# Run with: promtool test rules deploy/alerts_test.yaml
rule_files: [chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stuck pod fires once for two replicas, and stays firing through resets
    interval: 1m
    input_series:
      - {series: 'unschedwatch_oldest_pod_age_seconds{namespace="shop",instance="a"}', values: 0+60x30}
      - {series: 'unschedwatch_oldest_pod_age_seconds{namespace="shop",instance="b"}', values: 0+60x30}
      - {series: 'unschedwatch_pods{namespace="shop",state="Unschedulable",instance="a"}', values: 1x9 0 1x8 0 0 1x8}
      - {series: 'unschedwatch_pods{namespace="shop",state="Reset",instance="a"}', values: 0x9 1 0x8 1 1 0x8}
    alert_rule_test:
      - {eval_time: 15m, alertname: UnschedwatchPodsStuck}
      - eval_time: 16m
        alertname: UnschedwatchPodsStuck
        exp_alerts: &stuck
          - exp_labels: {namespace: shop, severity: warning}
            exp_annotations:
              summary: Pods in shop have been unschedulable for over 15 minutes.
              description: Run "unschedwatch explain -n shop" to see why.
      - {eval_time: 20m, alertname: UnschedwatchPodsStuck, exp_alerts: *stuck}
      - {eval_time: 21m, alertname: UnschedwatchPodsStuck, exp_alerts: *stuck}
      - {eval_time: 23m, alertname: UnschedwatchPodsStuck, exp_alerts: *stuck}

  - name: a pod that is gated for an hour, and then waits five minutes for a node, stays quiet
    interval: 1m
    input_series:
      - {series: 'unschedwatch_pods{namespace="batch",state="Gated"}', values: 1x59 0x5 stale}
      - {series: 'unschedwatch_oldest_pod_age_seconds{namespace="batch"}', values: 0x59 3600+60x5 stale}
    alert_rule_test:
      - {eval_time: 59m, alertname: UnschedwatchPodsStuck}
      - {eval_time: 61m, alertname: UnschedwatchPodsStuck}
      - {eval_time: 65m, alertname: UnschedwatchPodsStuck}
      - {eval_time: 71m, alertname: UnschedwatchPodsStuck}

  - name: a restart of the API server stays quiet, and an outage fires
    interval: 1m
    input_series:
      - {series: 'unschedwatch_api_reachable{instance="a"}', values: 1 0 0 1x6 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: UnschedwatchAPIUnreachable}
      - {eval_time: 14m, alertname: UnschedwatchAPIUnreachable}
      - eval_time: 15m
        alertname: UnschedwatchAPIUnreachable
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: unschedwatch cannot watch pods, so its metrics are out of date.
              description: Read the log of a, and check the API server and RBAC.
