# Written by scripts/manifest from the chart. Set the image to your own build before you apply it.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karpenter-audit
  namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-audit
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
rules:
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeclaims], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-audit
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: karpenter-audit
subjects:
  - kind: ServiceAccount
    name: karpenter-audit
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter-audit-events
  namespace: "default"
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
rules:
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: karpenter-audit-leader
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [karpenter-leader-election], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter-audit-events
  namespace: "default"
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: karpenter-audit-events
subjects:
  - kind: ServiceAccount
    name: karpenter-audit
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: karpenter-audit-leader
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: karpenter-audit-leader
subjects:
  - kind: ServiceAccount
    name: karpenter-audit
    namespace: "kube-system"
---
apiVersion: v1
kind: Service
metadata:
  name: karpenter-audit
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
spec:
  # A pod that is not ready must stay reachable, because its page and its metrics say what is wrong.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: karpenter-audit
    app.kubernetes.io/instance: "karpenter-audit"
  ports:
    - {name: http, port: 9810, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter-audit
  namespace: "kube-system"
  labels:
    app.kubernetes.io/instance: karpenter-audit
    app.kubernetes.io/name: karpenter-audit
spec:
  replicas: 1
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
  selector:
    matchLabels:
      app.kubernetes.io/instance: karpenter-audit
      app.kubernetes.io/name: karpenter-audit
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: karpenter-audit
        app.kubernetes.io/name: karpenter-audit
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes: ledger
    spec:
      serviceAccountName: karpenter-audit
      # Service links would set KARPENTER_AUDIT_* variables, the prefix of the exporter's own settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - preference:
              matchExpressions:
              - key: karpenter.sh/capacity-type
                operator: DoesNotExist
            weight: 100
      tolerations:
      - key: CriticalAddonsOnly
        operator: Exists
      containers:
        - name: karpenter-audit
          image: "karpenter-audit:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - "--karpenter-namespace=kube-system"
            - --drift-grace=2m
            - --log-format=json
            - --data-dir=/data
          env:
            - {name: KARPENTER_AUDIT_LISTEN, value: ":9810"}
          ports:
            - {name: http, containerPort: 9810}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 6
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 20m
              memory: 48Mi
          volumeMounts:
            - {name: ledger, mountPath: /data}
      volumes:
        - name: ledger
          emptyDir: {sizeLimit: 2Gi}
