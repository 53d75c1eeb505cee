{{- if .Values.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/rules.yaml" | replace "http://localhost:9810" (trimSuffix "/" .Values.externalUrl) | fromYaml }}
{{- $groups := list }}
{{- range required "This copy of the chart is incomplete: files/rules.yaml is missing or has no rules." $rules.groups }}
{{- $kept := list }}
{{- range $rule := .rules }}
{{- $_ := merge .labels ($.Values.prometheusRule.alertLabels | default dict) (dict "namespace" $.Release.Namespace) }}
{{- with $.Values.clusterName }}
{{- $named := printf "$externalLabels.cluster %q" . }}
{{- range $key, $text := $rule.annotations }}{{ $_ := set $rule.annotations $key (replace "$externalLabels.cluster" $named $text) }}{{ end }}
{{- end }}
{{- if not (has .alert $.Values.prometheusRule.disabled) }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- if $kept }}{{ $groups = append $groups (dict "name" .name "rules" $kept) }}{{ end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
