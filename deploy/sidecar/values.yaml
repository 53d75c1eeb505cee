# Values for Karpenter's own chart. The container has no probes, because they would decide whether
# Karpenter's pod is ready. A Deployment of its own is the safer way to run the exporter: see docs/install.md.
controller:
  sidecarContainer:
    - name: karpenter-audit
      image: karpenter-audit:0.1.0 # Your own build.
      args:
        - serve
        - --karpenter-url=http://127.0.0.1:8080/metrics
        - --log-format=json
      ports:
        - {name: audit-metrics, containerPort: 9810}
      resources:
        requests: {cpu: 20m, memory: 48Mi}
        limits: {memory: 128Mi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
