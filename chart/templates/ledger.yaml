{{- range $index := until (int (include "karpenter-audit.deployments" .)) }}
{{- if and $.Values.ledger.enabled (or $index (not $.Values.ledger.existingClaim)) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" $ "name" (ternary "" (toString (add1 $index)) (eq $index 0))) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $.Values.ledger.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $.Values.ledger.size }}
{{- end }}
{{- end }}
