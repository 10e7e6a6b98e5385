# A JSON patch that makes the sidecar reset verdicts. It needs rbac.yaml. If the sidecar is not
# the second container, the test fails and nothing changes: correct both indexes.
- op: test
  path: /spec/template/spec/containers/1/name
  value: unschedwatch
- op: replace
  path: /spec/template/spec/containers/1/args
  value: [monitor, "--metrics-address=:9790", --reset, --on-new-nodes, --leader-elect]
