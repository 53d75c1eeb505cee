# Prometheus rules for karpenter-audit. Every rule keeps `cluster` and works without it, and none
# adds replicas up. Only proof is critical, and the test that takes the same route.
#
# A cluster's own Prometheus has `cluster` as an external label, and a ruler above many as a label of
# the series, so the texts look for both.
#
# The links lead to the exporter's own pages, through a port-forward. If it has an address of its own,
# replace the host and port below; the chart does that with `externalUrl`.
groups:
  # A timestamp needs no earlier sample, and max_over_time carries it across a restart.
  - name: karpenter-audit.violations
    rules:
      - alert: KarpenterAuditDisruptedOutsideWindow
        expr: |
          time() - max by (cluster, nodepool, verdict) (
            max_over_time(karpenter_audit_last_violation_timestamp_seconds{verdict="out_of_window"}[1h])
          ) < 3600
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A node was disrupted outside its declared window.
          description: >-
            Karpenter disrupted a node of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} outside the declared window or in a dated freeze. It obeyed the budgets,
            which do not enforce that.
          runbook_url: http://localhost:9810/runbooks#karpenterauditdisruptedoutsidewindow
          status_url: http://localhost:9810/terminations?nodepool={{ $labels.nodepool }}&verdict={{ $labels.verdict }}

      - alert: KarpenterAuditDisruptedDuringFreeze
        expr: |
          time() - max by (cluster, nodepool, verdict) (
            max_over_time(karpenter_audit_last_violation_timestamp_seconds{verdict="during_freeze"}[1h])
          ) < 3600
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A node was disrupted during a freeze.
          description: >-
            Karpenter disrupted a node of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} while its budgets allowed 0.
          runbook_url: http://localhost:9810/runbooks#karpenterauditdisruptedduringfreeze
          status_url: http://localhost:9810/terminations?nodepool={{ $labels.nodepool }}&verdict={{ $labels.verdict }}

      - alert: KarpenterAuditDisruptedOverBudget
        expr: |
          time() - max by (cluster, nodepool, verdict) (
            max_over_time(karpenter_audit_last_violation_timestamp_seconds{verdict="over_budget"}[1h])
          ) < 3600
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}More nodes were disrupted at a time than the budgets allow.
          description: >-
            Karpenter disrupted a node of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} while other nodes had already used up the budget.
          runbook_url: http://localhost:9810/runbooks#karpenterauditdisruptedoverbudget
          status_url: http://localhost:9810/terminations?nodepool={{ $labels.nodepool }}&verdict={{ $labels.verdict }}

      - alert: KarpenterAuditViolationSuspected
        expr: |
          time() - max by (cluster, nodepool) (
            max_over_time(karpenter_audit_last_suspicion_timestamp_seconds[1h])
          ) < 3600
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A disruption looked like a violation, but could not be proven.
          description: >-
            Karpenter disrupted a node of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} when the budgets or the declared window seemed to forbid it. The exporter
            lacks the proof, so this may also have been lawful.
          runbook_url: http://localhost:9810/runbooks#karpenterauditviolationsuspected
          status_url: http://localhost:9810/terminations?nodepool={{ $labels.nodepool }}&suspected=true

      - alert: KarpenterAuditTest
        expr: |
          max by (cluster, nodepool) (karpenter_audit_test_alert_until_timestamp_seconds) > time()
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}This is a test of paging. Nothing is wrong.
          description: >-
            The annotation karpenter-audit/test-alert on NodePool
            {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }} asks
            for this alert until {{ $value | humanizeTimestamp }}.
          runbook_url: http://localhost:9810/runbooks#karpenteraudittest
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

  - name: karpenter-audit.budgets
    rules:
      - alert: KarpenterAuditDisruptedWithoutLimit
        expr: |
          max by (cluster, nodepool, verdict) (increase(karpenter_audit_terminations_total{verdict="unlimited"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A node was disrupted while no budget limited it.
          description: >-
            No budget of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}
            covered the reason at that time, so every node could have gone at once.
          runbook_url: http://localhost:9810/runbooks#karpenterauditdisruptedwithoutlimit
          status_url: http://localhost:9810/terminations?nodepool={{ $labels.nodepool }}&verdict={{ $labels.verdict }}

      - alert: KarpenterAuditPoolClosedByInvalidSchedule
        expr: |
          max by (cluster, nodepool) (karpenter_audit_lint_findings{rule="invalid-schedule"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A schedule that does not parse has closed a pool.
          description: >-
            Karpenter cannot parse a schedule of NodePool
            {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}, and allows no
            voluntary disruption in it.
          runbook_url: http://localhost:9810/runbooks#karpenterauditpoolclosedbyinvalidschedule
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditWindowNotEnforced
        expr: |
          max by (cluster, nodepool) (karpenter_audit_lint_findings{rule="window-not-enforced"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Budgets do not enforce their declared window.
          description: >-
            The budgets of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}
            allow disruption outside its declared window, or in a dated freeze, within the coming year.
          runbook_url: http://localhost:9810/runbooks#karpenterauditwindownotenforced
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditInvalidAnnotation
        expr: |
          max by (cluster, nodepool) (karpenter_audit_lint_findings{rule="invalid-annotation"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A karpenter-audit annotation has a mistake and is ignored.
          description: >-
            An annotation of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}
            is unknown or does not parse. If it declares a window, disruptions are not held to that window.
          runbook_url: http://localhost:9810/runbooks#karpenterauditinvalidannotation
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditBudgetHeldByStuckNodes
        expr: |
          max by (cluster, nodepool) (
            karpenter_audit_remaining_disruptions == 0 and karpenter_audit_expected_allowed_disruptions > 0
          )
          and on (cluster, nodepool) karpenter_audit_consuming_nodes > 0
          unless on (cluster, nodepool)
            increase(karpenter_audit_terminations_total{cause=~"empty|underutilized|drifted|repaired", verdict!="exempt"}[30m]) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Stuck nodes have held a budget for an hour.
          description: >-
            Nodes that are NotReady or do not finish draining use up the budget of NodePool
            {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}, so nothing else can be
            disrupted.
          runbook_url: http://localhost:9810/runbooks#karpenterauditbudgetheldbystucknodes
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditGaugeWrong
        expr: |
          max by (cluster, nodepool, reason) (karpenter_audit_allowed_disruptions_mismatch{kind="wrong"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Karpenter wrote a wrong value to its gauge.
          description: >-
            Karpenter refreshed its gauge for {{ $labels.reason }} on NodePool
            {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }} with a value that the
            budgets never had.
          runbook_url: http://localhost:9810/runbooks#karpenterauditgaugewrong
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditGaugeStale
        expr: |
          max by (cluster, nodepool, kind) (karpenter_audit_allowed_disruptions_mismatch{kind=~"stale|absent"}) == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Karpenter's gauge is stale or absent.
          description: >-
            Karpenter's gauge for NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} is {{ $labels.kind }}. That is harmless, but do not rely on it.
          runbook_url: http://localhost:9810/runbooks#karpenterauditgaugestale
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

  - name: karpenter-audit.nodes
    rules:
      # repair_enabled speaks only for the pools that the scraped Karpenter manages.
      - alert: KarpenterAuditRepairBlocked
        expr: |
          max by (cluster, nodepool) (karpenter_audit_repair_blocked) == 1
          and on (cluster, nodepool) karpenter_audit_repair_due_timestamp_seconds < time()
          unless on (cluster, nodepool) (
            (karpenter_audit_repair_blocked and on (cluster) max by (cluster) (karpenter_audit_repair_enabled) == 0)
            unless on (cluster, nodepool) max by (cluster, nodepool) (karpenter_audit_karpenter_manages) == 0
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Node repair is blocked.
          description: >-
            More than 20% of the nodes of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} are unhealthy, so Karpenter repairs none of them.
          runbook_url: http://localhost:9810/runbooks#karpenterauditrepairblocked
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      # Nodes that wait their turn behind other repairs are not held up.
      - alert: KarpenterAuditRepairHeldByBudget
        expr: |
          max by (cluster, nodepool) (karpenter_audit_repair_held_by_budget_nodes) > 0
          unless on (cluster, nodepool) increase(karpenter_audit_terminations_total{cause="repaired"}[15m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A budget holds up node repair.
          description: >-
            Unhealthy nodes of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} are due for repair, but its budgets have no room for the reason Unhealthy.
          runbook_url: http://localhost:9810/runbooks#karpenterauditrepairheldbybudget
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditDriftStalled
        expr: |
          max by (cluster, nodepool) (karpenter_audit_oldest_drift_open_seconds) > 3 * 3600
          unless on (cluster, nodepool) karpenter_audit_last_drift_opening_replaced_nodes > 0
          unless on (cluster, nodepool) increase(karpenter_audit_terminations_total{cause="drifted"}[3h]) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Drift is older than its windows explain.
          description: >-
            The budgets of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}
            have been open for {{ $value | humanizeDuration }} since its oldest node drifted, and none
            is being replaced.
          runbook_url: http://localhost:9810/runbooks#karpenterauditdriftstalled
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditDrainStuck
        expr: |
          time() - min by (cluster, nodepool) (karpenter_audit_oldest_drain_timestamp_seconds) > 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A node has been draining for over an hour.
          description: >-
            The deletion of a node of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} began {{ $value | humanizeDuration }} ago, and it is still there.
          runbook_url: http://localhost:9810/runbooks#karpenterauditdrainstuck
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      # An unsynced controller stalls all of its pools, and is one alert.
      - alert: KarpenterAuditKarpenterStalled
        expr: |
          max by (cluster, nodepool, kind) (karpenter_audit_stalled{kind!="controller_unsynced"})
          or max by (cluster, kind) (karpenter_audit_stalled{kind="controller_unsynced"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Karpenter itself is stuck.
          description: >-
            Karpenter{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }} cannot launch or replace
            nodes{{ with $labels.nodepool }} of NodePool {{ . }}{{ end }}: {{ $labels.kind }}.
          runbook_url: http://localhost:9810/runbooks#karpenterauditkarpenterstalled
          status_url: http://localhost:9810/

      - alert: KarpenterAuditReplacementLoop
        expr: |
          max by (cluster, nodepool) (karpenter_audit_replacement_loop) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Replacements are being replaced in a loop.
          description: >-
            In NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}, three or more
            nodes in a row drifted just after their launch, or were consolidated into their like.
          runbook_url: http://localhost:9810/runbooks#karpenterauditreplacementloop
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      # max_over_time carries the six hours across a restart of the exporter.
      - alert: KarpenterAuditWorkloadBlocksNodes
        expr: |
          max by (cluster, workload_namespace, kind) (max_over_time(karpenter_audit_blocking_nodes[15m])) > 0
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A workload has kept nodes from being replaced for six hours.
          description: >-
            Pods in the namespace {{ $labels.workload_namespace }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} hold {{ $value }} drifted or draining node(s) by {{ $labels.kind }}.
          runbook_url: http://localhost:9810/runbooks#karpenterauditworkloadblocksnodes
          status_url: http://localhost:9810/rollout

      - alert: KarpenterAuditExpiryDuringFreeze
        expr: |
          min by (cluster, nodepool) (karpenter_audit_next_expiry_in_freeze_timestamp_seconds) - time() < 24 * 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}Nodes are about to expire during a freeze.
          description: >-
            A node of NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}
            expires within a day, while drift is frozen or the window is shut. Expiry ignores budgets.
          runbook_url: http://localhost:9810/runbooks#karpenterauditexpiryduringfreeze
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditChurn
        expr: |
          max by (cluster, nodepool) (increase(karpenter_audit_churned_nodes_total[1h])) >= 3
        for: 15m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A pool keeps dropping nodes that it needs again.
          description: >-
            NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }} launches nodes
            within minutes of consolidating others away.
          runbook_url: http://localhost:9810/runbooks#karpenterauditchurn
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

  - name: karpenter-audit.exporter
    rules:
      - alert: KarpenterAuditBlind
        expr: |
          max by (cluster, source) (karpenter_audit_source_up{source!="events"}) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}karpenter-audit cannot read a source.
          description: >-
            No replica of karpenter-audit{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }} can read
            {{ $labels.source }}, so a fault could go unnoticed.
          runbook_url: http://localhost:9810/runbooks#karpenterauditblind
          status_url: http://localhost:9810/

      - alert: KarpenterAuditAbsent
        expr: |
          (
            max by (cluster) (max_over_time(karpenter_audit_build_info[1d]))
            unless max by (cluster) (karpenter_audit_build_info)
          )
          or absent_over_time(karpenter_audit_build_info[1d])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}karpenter-audit is not being scraped.
          description: >-
            There are no metrics from karpenter-audit{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }}, so
            none of its alerts can fire.
          runbook_url: http://localhost:9810/runbooks#karpenterauditabsent
          status_url: http://localhost:9810/

      - alert: KarpenterAuditPoolNotJudged
        expr: |
          max by (cluster, nodepool) (karpenter_audit_budgets_understood) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}A pool has a disruption setting that karpenter-audit does not understand.
          description: >-
            Every voluntary disruption in NodePool {{ $labels.nodepool }}{{ with or $labels.cluster $externalLabels.cluster }} in
            {{ . }}{{ end }} is unverifiable.
          runbook_url: http://localhost:9810/runbooks#karpenterauditpoolnotjudged
          status_url: http://localhost:9810/nodepools/{{ $labels.nodepool }}

      - alert: KarpenterAuditLedgerDown
        expr: |
          min by (cluster) (karpenter_audit_ledger_up) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ with or $labels.cluster $externalLabels.cluster }}{{ . }}: {{ end }}karpenter-audit cannot write its ledger.
          description: >-
            The history of terminations{{ with or $labels.cluster $externalLabels.cluster }} in {{ . }}{{ end }} is only in memory,
            and a restart will lose it.
          runbook_url: http://localhost:9810/runbooks#karpenterauditledgerdown
          status_url: http://localhost:9810/
