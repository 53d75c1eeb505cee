{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "karpenter-audit.selector" . | nindent 6 }}
  endpoints:
    - port: http
      # Keeps the exporter's `nodepool` label where Prometheus gives the target a label of the same name.
      honorLabels: true
      {{- pick .Values.serviceMonitor "interval" "relabelings" "metricRelabelings" | toYaml | nindent 6 }}
{{- end }}
