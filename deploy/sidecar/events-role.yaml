# Optional: lets Karpenter's service account, and so the sidecar, read the Events about nodes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: karpenter-audit-sidecar, namespace: default}
rules:
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: karpenter-audit-sidecar, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-audit-sidecar}
subjects: [{kind: ServiceAccount, name: karpenter, namespace: kube-system}]
