{{- if .Values.dashboards.enabled }}
{{- range $name := list "fleet" "pool" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" $ "name" $name "namespace" $.Values.dashboards.namespace "labels" $.Values.dashboards.labels) | nindent 2 }}
  annotations:
    {{- toYaml $.Values.dashboards.annotations | nindent 4 }}
data:
  karpenter-audit-{{ $name }}.json: |
    {{- printf "files/dashboards/%s.json" $name | $.Files.Get | required "This copy of the chart is incomplete: a dashboard is missing from files/dashboards." | trim | nindent 4 }}
{{- end }}
{{- end }}
