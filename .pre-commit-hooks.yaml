- id: karpenter-audit
  name: karpenter-audit lint
  description: Find Karpenter disruption budgets that do not do what they seem to.
  entry: karpenter-audit lint --allow-empty
  language: rust
  files: \.(ya?ml|json)$
  # A chart's templates are not manifests until Helm has rendered them.
  exclude: (^|/)templates/
