"""What the gateway tells Prometheus. Every label's values are fixed here, so no client can add a series."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from autofly.flight.pilot import Outcome
from autofly.flight.safety import Intervention
from autofly.flow import STAGES
from autofly.wire import Reason, Telemetry

BUCKETS = [round(step * 10.0**power, 6) for power in range(-4, 1) for step in (1, 1.5, 2, 3, 5, 7)]
"""From 0.1 ms to 7 s, close enough together that a quantile read from them means something."""
SLOW_BUCKETS = [100 * bound for bound in BUCKETS]
DIALOG_STAGES = ("parse", "search", "confirm")
DIALOG_STATUSES = ("found", "ambiguous", "not_found", "guessed", "confirmed", "error")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def histogram(name: str, meaning: str, *labels: str, buckets: list[float] = BUCKETS) -> Histogram:
            return Histogram(f"autofly_{name}_seconds", meaning, labels, registry=registry, buckets=buckets)

        def by_stage(name: str, meaning: str) -> dict[str, Histogram]:
            family = histogram(name, meaning, "stage")
            return {stage: family.labels(stage) for stage in STAGES}

        self.due: list[tuple[Histogram, float]] = []
        """Times that `settle` has yet to count, so that no frame waits for that."""
        self.compute = by_stage("stage_compute", "Time that a replica worked on a frame.")
        self.queue = by_stage("stage_queue", "Time that a frame waited for a replica.")
        self.latency = histogram("frame_latency", "From a frame's arrival at the gateway to its answer.")
        self.drops = Counter("autofly_drops", "Frames that got no action.", ["reason"], registry=registry)
        self.replicas = Gauge("autofly_replicas", "Registered replicas.", ["stage"], registry=registry)
        self.drones = Gauge("autofly_drones", "Drones that were heard from lately.", registry=registry)
        self._age = histogram("command_age", "From a frame's capture to each setpoint that rests on it.")

        def counters(name: str, meaning: str, label: str, values: tuple[str, ...]) -> dict[str, Counter]:
            family = Counter(f"autofly_{name}", meaning, [label], registry=registry)
            return {value: family.labels(value) for value in values}

        self._rules = counters("interventions", "Setpoints that a safety rule changed.", "rule", get_args(Intervention))
        self._outcomes = counters("missions", "Missions that have ended.", "outcome", get_args(Outcome))
        self._turns = counters("dialog_turns", "Turns of dialogs.", "status", DIALOG_STATUSES)
        self._dialog = histogram("dialog_stage", "Time that a turn spent in a stage.", "stage", buckets=SLOW_BUCKETS)
        for stage in STAGES:
            self.replicas.labels(stage)
        for reason in get_args(Reason):
            self.drops.labels(reason)

    def settle(self) -> None:
        for histogram, seconds in self.due:
            histogram.observe(seconds)
        self.due.clear()

    def count_turn(self, status: str, seconds: dict[str, float]) -> None:
        self._turns[status].inc()
        for stage in seconds.keys() & DIALOG_STAGES:
            self._dialog.labels(stage).observe(seconds[stage])

    def count(self, telemetry: Telemetry) -> None:
        for age in telemetry.ages:
            self._age.observe(age)
        for counters, counts in ((self._rules, telemetry.interventions), (self._outcomes, telemetry.outcomes)):
            for name in counts.keys() & counters.keys():
                counters[name].inc(counts[name])
