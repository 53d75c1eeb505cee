image:
  # No image is published: build and push your own, as docs/install.md shows.
  repository: karpenter-audit
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

karpenter:
  # Where Karpenter's Lease and pods are.
  namespace: kube-system
  # Empty to follow the Lease; `none` on EKS Auto Mode and AKS node auto-provisioning.
  url: ""

# Names this cluster in records and reports, and in the text of alerts that have no `cluster` label.
clusterName: ""

driftGrace: 2m
logFormat: json
extraArgs: []

# Where people reach the exporter's pages. The alerts link to its runbooks and terminations.
externalUrl: http://localhost:9810

# Two leave no gap when one restarts. The rules and dashboards merge them.
replicas: 1

ledger:
  # Keeps the history on a volume. Each replica then is a Deployment with a volume of its own.
  enabled: false
  retention: 90d
  size: 1Gi
  storageClass: ""
  # For the first replica.
  existingClaim: ""

workloads:
  # Also watches all Pods and PodDisruptionBudgets, to say which hold a node and whom a termination
  # hit. That right shows every pod's spec: read docs/security.md first. From 30,000 pods on, raise
  # `resources` by 10Mi for each further 30,000.
  enabled: false

rbac:
  create: true
  # Without Events, an interruption cannot always be told from a person.
  events: true
serviceAccount:
  create: true
  # The release's full name if empty.
  name: ""

# For 5,000 nodes; docs/performance.md has the measurements.
resources:
  requests: {cpu: 20m, memory: 48Mi}
  limits: {memory: 128Mi}

# It must outlive the nodes that it audits. Only a preference, since some clusters have no others.
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - {key: karpenter.sh/nodepool, operator: DoesNotExist}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
nodeSelector: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}

# kube-prometheus-stack silently ignores these two without its own `release` label.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # Added to every alert. `namespace` is the release's own unless it is set here: a route that is written
  # as an AlertmanagerConfig gets only the alerts that have its namespace.
  alertLabels: {}
  # The names of alerts to leave out.
  disabled: []

dashboards:
  enabled: false
  # The release's own if empty.
  namespace: ""
  labels: {grafana_dashboard: "1"}
  annotations: {}

networkPolicy:
  enabled: false
  # Who may reach the port; by default the pods of the release's namespace and of `monitoring`.
  from:
    - podSelector: {}
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  # The API server and Karpenter's metrics. DNS is always allowed.
  egressPorts: [443, 6443, 8080]
