{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "karpenter-audit.account" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "karpenter-audit.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  {{- include "karpenter-audit.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ include "karpenter-audit.name" .root }}{{ with .name }}-{{ . }}{{ end }}
subjects:
  - kind: ServiceAccount
    name: {{ include "karpenter-audit.account" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  {{- include "karpenter-audit.metadata" . | nindent 2 }}
{{- end }}

{{- if .Values.rbac.create }}
{{- include "karpenter-audit.binding" (dict "root" . "kind" "ClusterRole" "namespace" false) }}
rules:
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- if (.Values.workloads).enabled }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  {{- end }}

{{- if .Values.rbac.events }}
{{- include "karpenter-audit.binding" (dict "root" . "kind" "Role" "name" "events" "namespace" "default") }}
rules:
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
{{- end }}

{{- if not .Values.karpenter.url }}
{{- include "karpenter-audit.binding" (dict "root" . "kind" "Role" "name" "leader" "namespace" .Values.karpenter.namespace) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [karpenter-leader-election], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
{{- end }}
{{- end }}
