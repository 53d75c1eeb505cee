apiVersion: v1
kind: Service
metadata:
  {{- include "karpenter-audit.metadata" (dict "root" .) | nindent 2 }}
spec:
  # A pod that is not ready must stay reachable, because its page and its metrics say what is wrong.
  publishNotReadyAddresses: true
  selector:
    {{- include "karpenter-audit.pods" . | nindent 4 }}
  ports:
    - {name: http, port: 9810, targetPort: http}
