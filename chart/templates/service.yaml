apiVersion: v1
kind: Service
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" .) | nindent 2 }}
spec:
  # When it is not ready, its page and its metrics are what say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "karpenter-audit.pods" . | nindent 4 }}
  ports:
    - {name: http, port: 9810, targetPort: http}
