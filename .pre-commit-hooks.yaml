- id: karpenter-audit
  name: karpenter-audit lint
  description: Find Karpenter disruption budgets that do not do what they seem to.
  entry: karpenter-audit lint --allow-empty
  language: rust
  files: \.(ya?ml|json)$
  # A named template whose budgets are filled in is a finding, which no commit could mend.
  exclude: (^|/)templates/
