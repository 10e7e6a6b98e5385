{{- if eq .Values.mode "CronJob" -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "unschedwatch.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.cronJob.schedule | quote }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: {{ .Values.cronJob.activeDeadlineSeconds | int }}
  jobTemplate:
    spec:
      activeDeadlineSeconds: {{ .Values.cronJob.activeDeadlineSeconds | int }}
      # A retry restores what a killed pod left outstanding.
      backoffLimit: 1
      template:
        {{- include "unschedwatch.podTemplate" . | nindent 8 }}
{{- end }}
