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
      # A target's own `nodepool` label would otherwise displace ours.
      honorLabels: true
      {{- pick .Values.serviceMonitor "interval" "relabelings" "metricRelabelings" | toYaml | nindent 6 }}
{{- end }}
