{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "karpenter-audit.pods" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with .Values.networkPolicy.from }}
  ingress:
    - ports: [{port: 9810}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        {{- range .Values.networkPolicy.egressPorts }}
        - {port: {{ . }}}
        {{- end }}
{{- end }}
