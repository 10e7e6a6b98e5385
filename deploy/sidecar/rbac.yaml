# What the sidecar needs beyond Cluster Autoscaler's own role, which can already
# read pods and nodes, write Events and create Leases. On pods/status that role
# has update but not patch.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unschedwatch-sidecar
rules:
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [unschedwatch]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unschedwatch-sidecar
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unschedwatch-sidecar
subjects:
  - kind: ServiceAccount
    name: cluster-autoscaler
    namespace: kube-system
