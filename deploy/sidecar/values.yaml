# Values for Karpenter's own chart. The container has no probes, because they would decide whether
# Karpenter's pod is ready. A Deployment of its own is the safer way to run the exporter: see docs/install.md.
#
# Helm replaces lists, so add your own entries if you already set one of these three.
extraVolumes:
  # The history survives a restart of the container. A full ledger takes about a quarter of this limit.
  # With --workloads, raise it to 10Gi, because exceeding it would evict Karpenter's pod.
  - {name: karpenter-audit, emptyDir: {sizeLimit: 2Gi}}
controller:
  sidecarVolumeMounts:
    - {name: karpenter-audit, mountPath: /data}
  sidecarContainer:
    - name: karpenter-audit
      image: karpenter-audit:0.1.0 # Your own build.
      args:
        - serve
        - --karpenter-url=http://127.0.0.1:8080/metrics
        - --log-format=json
        - --data-dir=/data
      env:
        - {name: KARPENTER_AUDIT_LISTEN, value: ":9810"}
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
