{{- /* Before Kubernetes 1.27 there is no AlwaysAllow, so replicas that are not ready would block drains. */}}
{{- $supported := semverCompare ">=1.27-0" .Capabilities.KubeVersion.Version }}
{{- if and (.Values.podDisruptionBudget).enabled (gt (int .Values.replicas) 1) $supported }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" .) | nindent 2 }}
spec:
  # Unlike minAvailable, this still allows an eviction after someone scales down to one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "karpenter-audit.pods" . | nindent 6 }}
{{- end }}
