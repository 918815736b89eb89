{{- if .Values.metrics.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
    {{- with .Values.metrics.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "lockstep.selector" . | nindent 6 }}
  endpoints:
    - {port: {{ include "lockstep.metricsPort" . }}, path: /metrics, interval: {{ .Values.metrics.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "lockstep.metadata" . | nindent 2 }}
    {{- with .Values.metrics.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  groups:
    {{- (.Files.Get "files/alerts.yaml" | fromYaml).groups | required "files/alerts.yaml must be a link to deploy/prometheus/alerts.yaml" | toYaml | nindent 4 }}
{{- end }}
