apiVersion: v2
name: karpenter-audit
description: Read-only exporter that audits Karpenter's disruption budgets
type: application
version: 0.1.0
appVersion: 0.1.0
