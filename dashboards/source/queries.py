"""The PromQL that the panels share. Replicas of the exporter are always merged with `max`, never added up."""

from dataclasses import dataclass

CLUSTER = 'cluster=~"$cluster"'
JOB = 'job=~"$job"'
# "Unlimited" is 2147483647, as in Karpenter's own metric, and no real allowance comes near this.
HUGE = "2e9"


def in_cluster(metric: str, *matchers: str) -> str:
    """One of our metrics, in the chosen clusters and jobs."""
    return f"karpenter_audit_{metric}{{{', '.join([CLUSTER, JOB, *matchers])}}}"


def per_pool(query: str, *labels: str) -> str:
    return f"max by ({', '.join(['cluster', 'nodepool', *labels])}) ({query})"


def or_zero(query: str) -> str:
    """No series counts as 0 only while NodePools can be read, so that an outage does not look healthy."""
    readable = in_cluster("source_up", 'source="nodepools"')
    return f"{query} or 0 * count({readable} == 1)"


@dataclass(frozen=True)
class View:
    """What a dashboard shows: a fleet of NodePools, or one."""

    fleet: bool

    def series(self, metric: str, *matchers: str) -> str:
        pool = 'nodepool=~"$nodepool"' if self.fleet else 'nodepool="$nodepool"'
        return in_cluster(metric, pool, *matchers)

    def gauge(self, metric: str, *labels: str) -> str:
        """A value for each NodePool and each of `labels`."""
        return per_pool(self.series(metric), *labels)

    def increase(self, metric: str, span: str, *labels: str) -> str:
        return per_pool(f"increase({self.series(metric)}[{span}])", *labels)

    def terminations(self, span: str, *matchers: str) -> str:
        counter = self.series("terminations_total", *matchers)
        return per_pool(f"increase({counter}[{span}])", "cause", "verdict")

    def allowed(self, reason: str) -> str:
        return per_pool(self.series("expected_allowed_disruptions", f'reason="{reason}"'))

    def size_while_unlimited(self, allowed: str) -> str:
        """The NodePool's size in place of "unlimited", which would flatten every other line of a graph."""
        return f"0 * ({allowed} > {HUGE}) + on (cluster, nodepool) group_left () {self.gauge('nodes')}"

    def budget_state(self, allowed: str) -> str:
        """0 if frozen, 1 if limited and 2 if unlimited. An empty NodePool allows 0 too, and is left out."""
        state = f"({allowed} > bool 0) + ({allowed} > bool {HUGE})"
        return f"({state}) unless on (cluster, nodepool) ({self.gauge('nodes')} == 0)"

    def legend(self, text: str) -> str:
        """In a fleet, a legend starts with the cluster and the NodePool."""
        return "{{cluster}} {{nodepool}} " + text if self.fleet else text

    def pool_or(self, text: str) -> str:
        """The legend of a panel that has one line for each NodePool."""
        return "{{cluster}} {{nodepool}}" if self.fleet else text
