{{/* A CronJob's name may have 52 characters. */}}
{{- define "unschedwatch.name" -}}
{{- ternary .Release.Name (printf "%s-unschedwatch" .Release.Name) (contains "unschedwatch" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "unschedwatch.labels" -}}
app.kubernetes.io/name: unschedwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "unschedwatch.metadata" -}}
name: {{ include "unschedwatch.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "unschedwatch.labels" . | nindent 2 }}
{{- end -}}

{{/* Each of the next four is "true" or empty. */}}
{{- define "unschedwatch.monitors" -}}
{{- if eq .Values.mode "Deployment" }}true{{ end -}}
{{- end -}}

{{- define "unschedwatch.resets" -}}
{{- if or (eq .Values.mode "CronJob") .Values.reset.enabled }}true{{ end -}}
{{- end -}}

{{- define "unschedwatch.writes" -}}
{{- if and (include "unschedwatch.resets" .) (not .Values.reset.dryRun) }}true{{ end -}}
{{- end -}}

{{- define "unschedwatch.elects" -}}
{{- if and (include "unschedwatch.monitors" .) (include "unschedwatch.writes" .) .Values.deployment.leaderElect }}true{{ end -}}
{{- end -}}

{{- define "unschedwatch.watchNamespace" -}}
{{- .Values.watchNamespace | default .Release.Namespace -}}
{{- end -}}

{{- define "unschedwatch.args" -}}
{{- if include "unschedwatch.monitors" . -}}
- monitor
- --metrics-address=:{{ .Values.deployment.metricsPort | int }}
{{- if .Values.fit }}
- --fit
{{- end }}
{{- if .Values.check }}
- --check
{{- end }}
{{- if .Values.reset.enabled }}
- --reset
{{- end }}
{{- else -}}
- reset
- --wait
{{- end }}
{{- if .Values.clusterWide }}
{{- if .Values.watchNamespace }}{{ fail "watchNamespace needs clusterWide=false" }}{{ end }}
- --all-namespaces
{{- else }}
- --namespace={{ include "unschedwatch.watchNamespace" . }}
{{- end }}
{{- with .Values.selector }}
- {{ printf "--selector=%s" . | quote }}
{{- end }}
{{- with .Values.schedulerName }}
- {{ printf "--scheduler-name=%s" . | quote }}
{{- end }}
{{- if eq .Values.policy "nodes" }}
- --on-new-nodes
- --settle={{ .Values.settle }}
{{- else }}
- --older-than={{ .Values.olderThan }}
{{- end }}
{{- if include "unschedwatch.resets" . }}
- --restore-after={{ .Values.reset.restoreAfter }}
- --cooldown={{ .Values.reset.cooldown }}
- --max-outstanding={{ .Values.reset.maxOutstanding | int }}
- --write-qps={{ .Values.reset.writeQPS }}
{{- if .Values.reset.nudge }}
- --nudge
{{- end }}
{{- if .Values.reset.dryRun }}
- --dry-run
{{- end }}
{{- end }}
{{- if include "unschedwatch.elects" . }}
- --leader-elect
- --leader-elect-resource-namespace={{ .Release.Namespace }}
- --leader-elect-resource-name={{ include "unschedwatch.name" . }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ . | quote }}
{{- end }}
{{- end -}}

{{- define "unschedwatch.podTemplate" -}}
metadata:
  labels:
    {{- include "unschedwatch.labels" . | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "unschedwatch.name" . }}
  restartPolicy: {{ include "unschedwatch.monitors" . | empty | ternary "Never" "Always" }}
  # Restoring outstanding resets takes up to 10s.
  terminationGracePeriodSeconds: 30
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile:
      type: RuntimeDefault
  {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  containers:
    - name: unschedwatch
      image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args:
        {{- include "unschedwatch.args" . | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      resources:
        {{- toYaml .Values.resources | nindent 8 }}
      {{- if include "unschedwatch.monitors" . }}
      ports:
        - name: metrics
          containerPort: {{ .Values.deployment.metricsPort | int }}
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        timeoutSeconds: 5
      {{- end }}
{{- end -}}

{{/*
A Role, or with no namespace a ClusterRole, and its binding. The name includes
the namespace of the release, so that two releases cannot collide.
*/}}
{{- define "unschedwatch.grant" -}}
{{- $kind := .namespace | empty | ternary "ClusterRole" "Role" -}}
{{- range $object := list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ printf "%s:%s:%s" (include "unschedwatch.name" $.root) $.root.Release.Namespace $.name }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "unschedwatch.labels" $.root | nindent 4 }}
{{- if eq $object $kind }}
rules:
  {{- toYaml $.rules | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ printf "%s:%s:%s" (include "unschedwatch.name" $.root) $.root.Release.Namespace $.name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "unschedwatch.name" $.root }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end -}}
