{{- if .Values.grafanaDashboard.enabled }}
{{- if not (include "unschedwatch.monitors" .) }}{{ fail "grafanaDashboard needs mode=Deployment: a CronJob serves no metrics" }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "unschedwatch.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.grafanaDashboard.labels }}
    {{ $key }}: {{ $value | quote }}
    {{- end }}
  {{- with .Values.grafanaDashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  unschedwatch.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
