# One pod in each state, and one whose text tries to act on a terminal.
apiVersion: v1
kind: List
items:
  - kind: Pod
    metadata: {namespace: batch, name: gated, creationTimestamp: "2026-12-25T05:00:00Z"}
    spec: {schedulingGates: [{name: example.com/admission}]}
    status:
      conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated, lastTransitionTime: null}]
  - kind: Pod
    metadata: {namespace: batch, name: unjudged, creationTimestamp: "2026-12-25T06:00:00Z"}
    spec: {schedulerName: volcano}
  - kind: Pod
    metadata: {namespace: batch, name: errored}
    status:
      conditions: [{type: PodScheduled, status: "False", reason: SchedulerError, message: binding rejected, lastTransitionTime: "2026-12-25T06:10:00Z"}]
  - kind: Pod
    metadata: {namespace: batch, name: nominated}
    status:
      nominatedNodeName: worker-9
      conditions:
        - {type: PodScheduled, status: "False", reason: Unschedulable, message: "0/2 nodes are available: 2 Insufficient memory.", lastTransitionTime: "2026-12-25T06:20:00Z"}
  - kind: Pod
    metadata:
      namespace: batch
      name: reset
      uid: a1
      annotations:
        unschedwatch.io/reset: '{"v":1,"uid":"a1","resetAt":"2026-12-25T06:50:00Z","verdictAt":"2026-12-25T04:00:00Z","since":"2026-12-25T04:00:00Z","count":1}'
    status:
      conditions:
        - {type: PodScheduled, status: Unknown, reason: Unschedulable, message: "0/2 nodes are available: 2 Too many pods.", lastTransitionTime: "2026-12-25T06:50:00Z"}
  - kind: Pod
    metadata: {namespace: batch, name: "odd\e[2J", labels: {app: odd}}
    status:
      conditions:
        - {type: PodScheduled, status: "False", reason: Unschedulable, message: "\e]0;title\a\r\nnext\tline \x9b31m\x7f \u202e", lastTransitionTime: "2026-12-25T06:58:00Z"}
