{{- if include "unschedwatch.monitors" . }}
{{- if and (gt (int .Values.deployment.replicas) 1) (include "unschedwatch.writes" .) (not .Values.deployment.leaderElect) }}
{{- fail "more than one writing replica needs deployment.leaderElect=true" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "unschedwatch.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.deployment.replicas | int }}
  selector:
    matchLabels:
      {{- include "unschedwatch.labels" . | nindent 6 }}
  template:
    {{- include "unschedwatch.podTemplate" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "unschedwatch.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A replica that is not ready must still be scraped, to report why.
  publishNotReadyAddresses: true
  selector:
    {{- include "unschedwatch.labels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.deployment.metricsPort | int }}
{{- end }}
