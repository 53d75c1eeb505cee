apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: karpenter-audit
  namespace: kube-system
  labels:
    release: kube-prometheus-stack # The name of your release of it.
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: karpenter
  podMetricsEndpoints:
    - port: audit-metrics
      interval: 30s
      honorLabels: true
