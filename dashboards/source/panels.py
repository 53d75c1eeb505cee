"""The panels of both dashboards, a function for each section, from top to bottom."""

from grafana import DASHED, Json, Line, fixed_color, graph, heading, override, range_name, stat, table, timeline, value_names
from queries import CLUSTER, HUGE, JOB, View, in_cluster, or_zero, per_pool

UNLIMITED = range_name(2_000_000_000, 2**31 - 1, "unlimited", "orange")
BUDGET_STATES = {0: ("frozen", "blue"), 1: ("limited", "green"), 2: ("unlimited", "orange")}
VERDICT_COLORS = {
    "(during_freeze|over_budget|out_of_window)": "red",
    "unlimited": "orange",
    "within_budget": "green",
    "exempt": "blue",
    "unverifiable": "purple",
}
POOL_URL = (
    "/d/karpenter-audit-pool?${datasource:queryparam}&var-cluster=${__data.fields.cluster:percentencode}"
    "&var-nodepool=${__data.fields.nodepool:percentencode}&${__url_time_range}"
)
POOL_LINK = override("nodepool", {"links": [{"title": "Open this pool", "url": POOL_URL}]}, matcher="byName")


def summary(view: View) -> list[Line]:
    latest = per_pool(f"max_over_time({view.series('last_violation_timestamp_seconds')}[$__range])", "verdict")
    unlimited = view.terminations("$__range", 'verdict="unlimited"')
    findings = per_pool(view.series("lint_findings", 'severity!="note"'), "rule")
    sources = in_cluster("source_up", 'source!="events"')
    panels = [
        stat(
            "Violations",
            "Kinds of proven violation, for each pool, in the time range.",
            or_zero(f"count(time() - {latest} < $__range_s)"),
            mappings=[value_names({0: ("none", "green")})],
            color_from_one="red",
        ),
        stat(
            "Went with no limit",
            "Nodes disrupted in the time range while no budget covered the reason.",
            f"round(sum(sum by (cause) ({unlimited})))",
            color_from_one="orange",
        ),
        stat(
            "Budget mistakes",
            "Lint warnings and errors on stored pools.",
            or_zero(f"sum({findings})"),
            color_from_one="orange",
        ),
        stat(
            "Repair blocked",
            "Pools with more than 20% of their nodes unhealthy, not counting those that are already going.",
            f"sum({view.gauge('repair_blocked')})",
            mappings=[] if view.fleet else [value_names({0: ("no", "green"), 1: ("yes", "orange")})],
            color_from_one="orange",
        ),
        stat(
            "Expiring in a freeze",
            "Nodes due to expire within 7 days while drift is frozen or the window is shut.",
            f"sum({view.gauge('expiring_in_freeze_nodes')})",
            color_from_one="orange",
        ),
        stat(
            "Auditor",
            "Whether some replica in each cluster can read each source; Events are optional.",
            f"min(max by (cluster, source) ({sources}))",
            no_value="absent",
            mappings=[value_names({0: ("blind", "orange"), 1: ("watching", "green")})],
        ),
    ]
    return [Line(4, panels)]


def _firing_alerts() -> Json:
    ours = 'alertname=~"KarpenterAudit.+", alertstate="firing", severity!="info"'
    return table(
        "What is wrong, and where",
        "The alerts of karpenter-audit that are firing.",
        # The empty alternative keeps the alerts that are about no NodePool.
        {"Firing": per_pool(f'ALERTS{{{ours}, {CLUSTER}, nodepool=~"$nodepool|"}}', "severity", "alertname")},
        no_value="None",
        mappings=[UNLIMITED],
        overrides=[POOL_LINK],
        labels_only=True,
    )


def fleet_now(view: View) -> list[Line]:
    pools = table(
        "Pools",
        "What each allows at a time, now. Unhealthy is n/a unless repair is known to obey budgets. Click a name for its own view.",
        {
            "Nodes": view.gauge("nodes"),
            **{reason: view.allowed(reason) for reason in ("Empty", "Drifted", "Underutilized")},
            # -1 tells "does not apply" from "unknown".
            "Unhealthy": f"{view.allowed('Unhealthy')} or 0 * {view.allowed('Drifted')} - 1",
            "In use": view.gauge("consuming_nodes"),
            "Drift backlog": view.gauge("drifted_nodes"),
            "Unhealthy nodes": view.gauge("unhealthy_nodes"),
        },
        no_value="unknown",
        mappings=[UNLIMITED, value_names({-1: ("n/a", "text")})],
        overrides=[POOL_LINK],
    )
    return [Line(8, [_firing_alerts(), pools], widths=[10, 14])]


def pool_now(view: View) -> list[Line]:
    allowed = stat(
        "Allowed at a time, now",
        "Recomputed from the budgets.",
        view.gauge("expected_allowed_disruptions", "reason"),
        legend="{{reason}}",
        mappings=[UNLIMITED, value_names({0: ("0", "blue")})],
    )
    change = _moment(
        "Next change",
        "When a schedule next changes the allowance.",
        view.gauge("next_change_timestamp_seconds", "reason"),
        legend="{{reason}}",
    )
    return [Line(6, [_firing_alerts(), allowed, change])]


def _moment(title: str, description: str, seconds: str, *, legend: str = "", no_value: str = "none") -> Json:
    query = f"{seconds} * 1000"
    return stat(title, description, query, legend=legend, unit="dateTimeFromNow", no_value=no_value, color="text")


def _allowed_over_time(view: View) -> Json:
    expected = view.gauge("expected_allowed_disruptions", "reason")
    reported = view.gauge("reported_allowed_disruptions", "reason")
    return graph(
        "Allowed at a time",
        "Solid: recomputed from the budgets. Dashed: Karpenter's own gauge, which may be stale. With no limit, the line is at the pool's size.",
        {
            view.legend("{{reason}}"): f"{expected} < {HUGE}",
            view.legend("{{reason}}: unlimited"): view.size_while_unlimited(expected),
            view.legend("{{reason}}, Karpenter says"): f"{reported} < {HUGE}",
            view.legend("{{reason}}, Karpenter says unlimited"): view.size_while_unlimited(reported),
        },
        overrides=[
            override(".*Karpenter says.*", {"custom.lineStyle": DASHED, "custom.lineWidth": 1}),
            override(".*: unlimited", {"custom.fillOpacity": 15}),
        ],
    )


def fleet_budgets(view: View) -> list[Line]:
    freezes = timeline(
        "Freezes on drift",
        "Red marks are violations; a switch at the top adds every termination. A gap is an empty pool, or one that was not seen.",
        {"{{cluster}} {{nodepool}}": view.budget_state(view.allowed("Drifted"))},
        BUDGET_STATES,
    )
    return [heading("Allowance"), Line(10, [_allowed_over_time(view), freezes])]


def pool_budgets(view: View) -> list[Line]:
    def mismatch(kind: str) -> str:
        return per_pool(view.series("allowed_disruptions_mismatch", f'kind="{kind}"'), "reason")

    size = graph(
        "Pool size and budget in use",
        "In use: marked, rebooting, being deleted or NotReady.",
        {"nodes": view.gauge("nodes"), "in use": view.gauge("consuming_nodes")},
    )
    freezes = timeline(
        "Freezes and terminations",
        "Grey marks are terminations, and red ones violations. A gap is an empty pool, or one that was not seen.",
        {
            "{{reason}}": view.budget_state(view.gauge("expected_allowed_disruptions", "reason")),
            "{{reason}} window": f"3 + {view.gauge('window_open', 'reason')}",
        },
        BUDGET_STATES | {3: ("shut", "dark-blue"), 4: ("open", "light-green")},
    )
    comparison = timeline(
        "Karpenter's gauge",
        "Stale and absent are harmless: it is written only while a reason has candidates.",
        # Replicas may disagree, so each kind is one bit, and the worst names the sum.
        {"{{reason}}": f"1 * {mismatch('absent')} + 2 * {mismatch('stale')} + 4 * {mismatch('wrong')}"},
        {0: ("agrees", "green"), 1: ("absent", "text")}
        | dict.fromkeys(range(2, 4), ("stale", "yellow"))
        | dict.fromkeys(range(4, 8), ("wrong", "red")),
    )
    return [
        heading("Allowance"),
        Line(9, [_allowed_over_time(view), size], widths=[16, 8]),
        Line(7, [freezes, comparison], widths=[16, 8]),
    ]


def terminations(view: View) -> list[Line]:
    deleted = view.terminations("$__interval")
    causes = graph(
        "Terminations by cause",
        "NodeClaims deleted.",
        {"{{cause}}": f"round(sum by (cause) ({deleted})) > 0"},
        bars=True,
    )
    verdicts = graph(
        "Terminations by verdict",
        "Red is a violation.",
        {"{{verdict}}": f"round(sum by (verdict) ({deleted})) > 0"},
        bars=True,
        overrides=[override(f".*{name}.*", {"color": fixed_color(color)}) for name, color in VERDICT_COLORS.items()],
    )
    return [heading("Causes and verdicts"), Line(8, [causes, verdicts])]


def drift_and_repair(view: View) -> list[Line]:
    # In a fleet, NodePools with nothing to show would crowd the legend.
    if_any = " > 0" if view.fleet else ""
    unhealthy = view.gauge("unhealthy_nodes") + if_any
    if_unhealthy = f" and {unhealthy}" if view.fleet else ""
    panels = [
        graph(
            "Drift backlog",
            "Drifted nodes that are not yet being deleted.",
            {view.pool_or("drifted"): view.gauge("drifted_nodes") + if_any},
        ),
        graph(
            "Unhealthy nodes",
            "Above the limit, Karpenter repairs none. From Karpenter 1.15 a budget can hold up repair too.",
            {
                view.pool_or("unhealthy"): unhealthy,
                view.legend("limit"): view.gauge("repair_limit_nodes") + if_unhealthy,
                view.legend("held by a budget"): view.gauge("repair_held_by_budget_nodes") + if_unhealthy,
                **({} if view.fleet else {"rebooting": view.gauge("rebooting_nodes")}),
            },
            overrides=[override(".*limit", {"custom.lineStyle": DASHED})],
        ),
        graph(
            "Churn in the hour before",
            "Nodes consolidated away whose pool launched another within 10 minutes.",
            {view.pool_or("churned"): f"round({view.increase('churned_nodes_total', '1h')})"},
        ),
    ]
    return [heading("Backlog, repair and churn"), Line(8, panels)]


def pool_drift_and_repair_now(view: View) -> list[Line]:
    panels = [
        _moment(
            "Oldest drift",
            "When the longest-waiting node drifted.",
            view.gauge("oldest_drift_timestamp_seconds"),
        ),
        _moment(
            "Drift next opens",
            "When a freeze on drift next ends.",
            view.gauge("next_drift_opening_timestamp_seconds"),
            no_value="not scheduled",
        ),
        stat(
            "Node repair",
            "Known only from a scrape of the Karpenter that manages this pool.",
            f"max({in_cluster('repair_enabled')} unless on (cluster) {view.gauge('karpenter_manages')} == 0)",
            mappings=[value_names({0: ("off", "text"), 1: ("on", "green")})],
        ),
    ]
    return [Line(4, panels)]


def blockers(view: View) -> list[Line]:
    held = graph(
        "Held nodes",
        "Drifted or leaving nodes, by each kind of hold. The exporter's rollout page names them.",
        {"{{kind}}": f"sum by (kind) ({view.gauge('held_nodes', 'kind')})"},
    )
    blocking = f"max by (cluster, workload_namespace, kind) ({in_cluster('blocking_nodes')})"
    namespaces = graph(
        "Nodes blocked, by namespace",
        "Over all pools of the cluster: the ten namespaces whose pods hold most drifted or leaving nodes.",
        {"{{cluster}} {{workload_namespace}} {{kind}}": f"topk(10, {blocking})"},
    )
    drain_began = f"min by (cluster, nodepool) ({view.series('oldest_drain_timestamp_seconds')})"
    drain = graph(
        "Oldest drain",
        "For how long the oldest NodeClaim that is being deleted has been there.",
        {view.legend("draining"): f"time() - {drain_began}"},
        unit="s",
    )
    loop = view.series("replacement_loop")
    stalls = graph(
        "Stalls and loops",
        "1 while Karpenter itself is stuck, or replaces its replacements.",
        {
            view.legend("{{kind}}"): view.gauge("stalled", "kind"),
            **({"{{cluster}} loop": f"max by (cluster) ({loop})"} if view.fleet else {"loop": per_pool(loop)}),
        },
    )
    forced = graph(
        "Protected pods removed in the hour before",
        "Pods that went in spite of do-not-disrupt or a PodDisruptionBudget. It needs --workloads.",
        {"{{cause}}": f"round(sum by (cause) ({view.increase('forced_pods_total', '1h', 'cause')}))"},
    )
    return [heading("What holds nodes, and whom they hit"), Line(8, [held, namespaces, drain]), Line(8, [stalls, forced])]


def exporter() -> list[Line]:
    failed = in_cluster("api_requests_total", 'result="error"')
    memory = f"process_resident_memory_bytes{{{CLUSTER}, {JOB}}}"
    ours = f"and on (cluster, job, instance) {in_cluster('build_info')}"
    panels = [
        timeline(
            "Sources",
            "Up if any replica can read it.",
            {"{{cluster}} {{source}}": f"max by (cluster, source) ({in_cluster('source_up')})"},
            {0: ("down", "red"), 1: ("up", "green")},
        ),
        graph(
            "Failed lists and watches",
            "In the 5 minutes before. Each failed watch is a gap.",
            {"{{cluster}} {{source}}": f"max by (cluster, source) (increase({failed}[5m]))"},
        ),
        graph(
            "Memory",
            "Resident, of the largest replica.",
            {"{{cluster}} memory": f"max by (cluster) ({memory} {ours})"},
            unit="bytes",
        ),
    ]
    return [heading("The auditor"), Line(7, panels, widths=[12, 6, 6])]
