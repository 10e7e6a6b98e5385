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

  - name: a pod with no verdict fires once for two replicas, and a gated one never does
    interval: 1m
    input_series:
      - {series: 'unschedwatch_oldest_waiting_pod_age_seconds{namespace="shop",state="Unjudged",instance="a"}', values: 0+60x30}
      - {series: 'unschedwatch_oldest_waiting_pod_age_seconds{namespace="shop",state="Unjudged",instance="b"}', values: 0+60x30}
      - {series: 'unschedwatch_oldest_waiting_pod_age_seconds{namespace="batch",state="Gated"}', values: 86400+60x30}
      - {series: 'unschedwatch_oldest_waiting_pod_age_seconds{namespace="batch",state="Unjudged"}', values: _x10 86400 stale}
      - {series: 'unschedwatch_oldest_waiting_pod_age_seconds{namespace="full",state="Unschedulable"}', values: 0+60x30}
      - {series: 'unschedwatch_oldest_waiting_pod_age_seconds{namespace="busy",state="Unjudged"}', values: 2x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: UnschedwatchPodsUnanswered}
      - eval_time: 25m
        alertname: UnschedwatchPodsUnanswered
        exp_alerts:
          - exp_labels: {namespace: shop, severity: warning}
            exp_annotations:
              summary: Pods in shop have waited over 15 minutes with no verdict from a scheduler.
              description: Run "unschedwatch explain -n shop". Suspect the schedulerName, the scheduler or a volume provisioner.

  - name: a node that gets its label late stays quiet, and one that never does fires
    interval: 1m
    input_series:
      - {series: 'unschedwatch_pods_refused_by_new_node{namespace="shop"}', values: 0 4 4 0 0 4x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: UnschedwatchNewNodesRefusePods}
      - {eval_time: 7m, alertname: UnschedwatchNewNodesRefusePods}
      - eval_time: 8m
        alertname: UnschedwatchNewNodesRefusePods
        exp_alerts:
          - exp_labels: {namespace: shop, severity: warning}
            exp_annotations:
              summary: Nodes that were added for pods in shop refuse them, so the autoscaler may keep buying.
              description: Run "unschedwatch explain -n shop" to see how the nodes differ from their template.

  - name: a missing right fires, and an outage is left to its own alert
    interval: 1m
    input_series:
      - {series: 'unschedwatch_fit_current{instance="a"}', values: 0x20}
      - {series: 'unschedwatch_api_reachable{instance="a"}', values: 1x20}
      - {series: 'unschedwatch_fit_current{instance="b"}', values: 0x20}
      - {series: 'unschedwatch_api_reachable{instance="b"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: UnschedwatchModelIncomplete}
      - eval_time: 15m
        alertname: UnschedwatchModelIncomplete
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: unschedwatch cannot follow all that --fit needs, so root causes may be unknown.
              description: The status page and the log of a name what it cannot read. Check RBAC.

  - name: a quota that is full for a moment stays quiet, and one that stays full fires once for two replicas
    interval: 1m
    input_series:
      - {series: 'unschedwatch_pods_not_created{namespace="shop",cause="Quota",instance="a"}', values: 5x20}
      - {series: 'unschedwatch_pods_not_created{namespace="shop",cause="Quota",instance="b"}', values: 5x20}
      - {series: 'unschedwatch_pods_not_created{namespace="busy",cause="Quota",instance="a"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: UnschedwatchPodsNotCreated}
      - eval_time: 15m
        alertname: UnschedwatchPodsNotCreated
        exp_alerts:
          - exp_labels: {namespace: shop, severity: warning}
            exp_annotations:
              summary: For 15 minutes, the API server has refused to create pods in shop.
              description: Run "unschedwatch explain -n shop". Suspect a ResourceQuota, or an object that the pod template names.

  - name: a risk that lasts for one upgrade stays quiet, and one that stays fires
    interval: 1m
    input_series:
      - {series: 'unschedwatch_workloads_at_risk{namespace="shop",check="Drain"}', values: 2x70}
      - {series: 'unschedwatch_workloads_at_risk{namespace="shop",check="Restart"}', values: 1x30 stale}
    alert_rule_test:
      - {eval_time: 59m, alertname: UnschedwatchWorkloadsAtRisk}
      - eval_time: 60m
        alertname: UnschedwatchWorkloadsAtRisk
        exp_alerts:
          - exp_labels: {namespace: shop, check: Drain, severity: warning}
            exp_annotations:
              summary: Workloads in shop have failed the check Drain for an hour.
              description: Run "unschedwatch check -n shop --only Drain -o wide" for the fixes. To accept the risk, annotate a workload with unschedwatch.io/skip-checks.
