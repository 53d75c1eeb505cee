{{- define "karpenter-audit.name" -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "karpenter-audit.account" -}}
{{- .Values.serviceAccount.name | default (include "karpenter-audit.name" .) -}}
{{- end }}

{{- define "karpenter-audit.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and, optionally, `name` (a suffix), `namespace` (false for none) and `labels`. */}}
{{- define "karpenter-audit.metadata" -}}
name: {{ include "karpenter-audit.name" .root }}{{ with .name }}-{{ . }}{{ end }}
{{- if ne (toString .namespace) "false" }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
{{- end }}
labels:
  {{- merge (dict) (include "karpenter-audit.selector" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/*
The number of Deployments. Replicas cannot share a ledger, so with a ledger each replica is its own
Deployment. A StatefulSet could not take over the volume of an install that had a single replica.
*/}}
{{- define "karpenter-audit.deployments" -}}
{{- ternary (max 1 .Values.replicas) 1 .Values.ledger.enabled -}}
{{- end }}

{{/* Selects the pods of all Deployments. */}}
{{- define "karpenter-audit.pods" -}}
{{- if eq (include "karpenter-audit.deployments" .) "1" -}}
{{ include "karpenter-audit.selector" . }}
{{- else -}}
app.kubernetes.io/name: {{ .Chart.Name }}
karpenter-audit/release: {{ .Release.Name | quote }}
{{- end }}
{{- end }}

{{/*
A ledger has one writer, so the old pod must stop before the new one starts. Takes the live Deployment.

Server-side apply cannot remove a `rollingUpdate` that the API server filled in, and Recreate forbids one.
So the upgrade that brings the volume sets those fields, and the next one removes them. The old pod
has no volume then, so the two pods cannot share a ledger.
*/}}
{{- define "karpenter-audit.ledgerStrategy" -}}
{{- $hasClaim := false -}}
{{- range dig "spec" "template" "spec" "volumes" list . -}}
{{- $hasClaim = or $hasClaim (hasKey . "persistentVolumeClaim") -}}
{{- end -}}
{{- if and . (not $hasClaim) -}}
{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
{{- else -}}
{type: Recreate}
{{- end -}}
{{- end }}
