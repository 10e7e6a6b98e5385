# A pod for each cause that any supported scheduler can give, named in its label.
apiVersion: v1
kind: Node
metadata: {name: main, labels: {kubernetes.io/hostname: main, topology.kubernetes.io/zone: main}}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: roomy, labels: {kubernetes.io/hostname: roomy, topology.kubernetes.io/zone: roomy}}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: full, labels: {kubernetes.io/hostname: full, topology.kubernetes.io/zone: full}}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "0"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: tainted, labels: {kubernetes.io/hostname: tainted, topology.kubernetes.io/zone: tainted}}
spec: {taints: [{key: example.com/dedicated, value: db, effect: NoSchedule}]}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Node
metadata: {name: cordoned, labels: {kubernetes.io/hostname: cordoned, topology.kubernetes.io/zone: cordoned}}
spec: {unschedulable: true}
status:
  allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: main}
spec: {drivers: [{name: disk.example.com, nodeID: main, allocatable: {count: 1}}]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: first}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disk.example.com, volumeHandle: first}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: second}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disk.example.com, volumeHandle: second}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: far}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disk.example.com, volumeHandle: far}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [far]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: first, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: first}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: second, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: second}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: far, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: far}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: unbound}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: local}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: local}
---
apiVersion: v1
kind: Pod
metadata: {name: resident, labels: {app: resident}}
spec:
  nodeName: main
  volumes: [{name: v, persistentVolumeClaim: {claimName: first}}]
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: unwelcome}}}]}}
  containers: [{name: c, image: app, ports: [{containerPort: 80, hostPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: cpu, labels: {cause: InsufficientResource}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  containers: [{name: c, image: app, resources: {requests: {cpu: "5"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gpu, labels: {cause: InsufficientResource}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  containers: [{name: c, image: app, resources: {limits: {example.com/gpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: slots, labels: {cause: TooManyPods}}
spec:
  nodeSelector: {kubernetes.io/hostname: full}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: selector, labels: {cause: NodeAffinity}}
spec:
  nodeSelector: {kubernetes.io/hostname: nowhere}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: pinned, labels: {cause: InsufficientResource}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [main]}]}]}}}
  containers: [{name: c, image: app, resources: {requests: {memory: 9Gi}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: taint, labels: {cause: UntoleratedTaint}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [tainted]}]}]}}}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: cordon, labels: {cause: NodeUnschedulable}}
spec:
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [cordoned]}]}]}}}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: affinity, labels: {cause: PodAffinity}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: absent}}}]}}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: anti-affinity, labels: {cause: PodAntiAffinity}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: resident}}}]}}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: unwelcome, labels: {cause: PodAntiAffinity, app: unwelcome}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: spread, labels: {cause: TopologySpread}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule}]
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: port, labels: {cause: HostPort}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  containers: [{name: c, image: app, ports: [{containerPort: 80, hostPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-claim, labels: {cause: VolumeUnbound}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  volumes: [{name: v, persistentVolumeClaim: {claimName: absent}}]
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: unbound, labels: {cause: VolumeUnbound}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  volumes: [{name: v, persistentVolumeClaim: {claimName: unbound}}]
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: no-volume, labels: {cause: VolumeUnbound}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  volumes: [{name: v, persistentVolumeClaim: {claimName: local}}]
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: far-volume, labels: {cause: VolumeTopology}}
spec:
  nodeSelector: {kubernetes.io/hostname: roomy}
  volumes: [{name: v, persistentVolumeClaim: {claimName: far}}]
  containers: [{name: c, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: attach-limit, labels: {cause: VolumeLimit}}
spec:
  nodeSelector: {kubernetes.io/hostname: main}
  volumes: [{name: v, persistentVolumeClaim: {claimName: second}}]
  containers: [{name: c, image: app}]
