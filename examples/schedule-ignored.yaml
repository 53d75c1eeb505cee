apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: web
spec:
  disruption:
    consolidateAfter: 5m
    budgets:
      # Meant as: disrupt only during office hours.
      - nodes: 10%
        schedule: 0 8 * * mon-fri
        duration: 8h
  template:
    spec:
      expireAfter: Never
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: []
