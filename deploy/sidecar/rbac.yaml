# What a sidecar that resets needs beyond Cluster Autoscaler's own role, which can already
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
  # These show whether a pod fits a new node.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csidrivers, csinodes, volumeattachments]
    verbs: [list]
