{{- $monitors := include "unschedwatch.monitors" . }}
{{- $writes := include "unschedwatch.writes" . }}
{{- $core := list "" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "unschedwatch.metadata" . | nindent 2 }}

{{- $verbs := list "list" }}
{{- if or $monitors $writes }}{{ $verbs = append $verbs "watch" }}{{ end }}
{{- if include "unschedwatch.resets" . | and (or $monitors $writes) }}{{ $verbs = prepend $verbs "get" }}{{ end }}
{{- $rules := list (dict "apiGroups" $core "resources" (list "pods") "verbs" $verbs) }}
{{- if $writes }}
{{- $rules = append $rules (dict "apiGroups" $core "resources" (list "pods/status") "verbs" (list "patch")) }}
{{- if $monitors }}
{{- $rules = append $rules (dict "apiGroups" $core "resources" (list "events") "verbs" (list "create" "patch")) }}
{{- end }}
{{- end }}
{{- $scope := ternary "" (include "unschedwatch.watchNamespace" .) .Values.clusterWide }}
{{- include "unschedwatch.grant" (dict "root" . "name" "pods" "namespace" $scope "rules" $rules) }}

{{- if eq .Values.policy "nodes" }}
{{- $verbs = ternary (list "list") (list "list" "watch") (empty $monitors) }}
{{- $rules = list (dict "apiGroups" $core "resources" (list "nodes") "verbs" $verbs) }}
{{- if or .Values.clusterWide .Values.listAllPods }}
{{- $rules = append $rules (dict "apiGroups" $core "resources" (list "pods" "namespaces" "persistentvolumeclaims" "persistentvolumes") "verbs" (list "list")) }}
{{- $rules = append $rules (dict "apiGroups" (list "storage.k8s.io") "resources" (list "storageclasses" "csidrivers" "csinodes" "volumeattachments") "verbs" (list "list")) }}
{{- end }}
{{- include "unschedwatch.grant" (dict "root" . "name" "nodes" "namespace" "" "rules" $rules) }}
{{- end }}

{{- if or .Values.fit .Values.check }}
{{- if not $monitors }}{{ fail "fit and check need mode=Deployment" }}{{ end }}
{{- if not (or .Values.clusterWide .Values.listAllPods) }}{{ fail "fit and check read all namespaces, so with clusterWide=false they need listAllPods=true" }}{{ end }}
{{- $follow := list "list" "watch" }}
{{- $rules = list
  (dict "apiGroups" $core "resources" (list "nodes" "pods" "namespaces" "persistentvolumeclaims" "persistentvolumes" "events" "limitranges" "resourcequotas") "verbs" $follow)
  (dict "apiGroups" $core "resources" (list "configmaps") "resourceNames" (list "cluster-autoscaler-status") "verbs" $follow)
  (dict "apiGroups" (list "storage.k8s.io") "resources" (list "storageclasses" "csidrivers" "csinodes" "volumeattachments" "csistoragecapacities") "verbs" $follow)
  (dict "apiGroups" (list "apps") "resources" (list "deployments" "replicasets" "statefulsets" "daemonsets") "verbs" $follow)
  (dict "apiGroups" (list "batch") "resources" (list "jobs" "cronjobs") "verbs" $follow)
  (dict "apiGroups" (list "node.k8s.io") "resources" (list "runtimeclasses") "verbs" $follow)
  (dict "apiGroups" (list "scheduling.k8s.io") "resources" (list "priorityclasses") "verbs" $follow)
  (dict "apiGroups" (list "policy") "resources" (list "poddisruptionbudgets") "verbs" $follow)
  (dict "apiGroups" (list "karpenter.sh") "resources" (list "nodepools" "nodeclaims") "verbs" $follow)
  (dict "apiGroups" (list "kueue.x-k8s.io") "resources" (list "workloads") "verbs" $follow)
  (dict "apiGroups" (list "resource.k8s.io") "resources" (list "resourceclaims" "resourceclaimtemplates" "deviceclasses" "resourceslices" "devicetaintrules") "verbs" $follow) }}
{{- if .Values.check }}
{{- $rules = append $rules (dict "apiGroups" (list "autoscaling") "resources" (list "horizontalpodautoscalers") "verbs" $follow) }}
{{- end }}
{{- include "unschedwatch.grant" (dict "root" . "name" "fit" "namespace" "" "rules" $rules) }}
{{- end }}

{{- if include "unschedwatch.elects" . }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $rules = list
  (merge (dict "verbs" (list "create")) $leases)
  (merge (dict "verbs" (list "get" "update") "resourceNames" (list (include "unschedwatch.name" .))) $leases) }}
{{- include "unschedwatch.grant" (dict "root" . "name" "lease" "namespace" .Release.Namespace "rules" $rules) }}
{{- end }}
