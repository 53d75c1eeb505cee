{{- range .Values.pools }}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: "{{ .name }}", annotations: {a: b}}
spec:
  disruption:
    budgets: &shared
      {{- if .shut }}
      - nodes: "0" # why
      {{- else }}
      - {nodes: ${NODES}, schedule: "@daily", duration: 1h}
      {{- end }}
{{- end }}
---
kind: ConfigMap
data:
  pool: |
    {"kind": "NodePool", "apiVersion": "karpenter.sh/v1", "spec": {"disruption": {"budgets": [{"nodes": "1"}]}}}
