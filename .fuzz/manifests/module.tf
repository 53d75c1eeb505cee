resource "kubectl_manifest" "web" {
  yaml_body = <<-YAML
    apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata:
      name: ${var.name}
    spec:
      disruption:
        budgets:
          - nodes: 10%
  YAML
}

locals {
  disruption = { budgets = concat([{ nodes = "0", reasons = ["Drifted"] }], var.more) }
}
