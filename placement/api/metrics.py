"""Prometheus metrics. Every label comes from a fixed set, so no caller can make them grow."""

from functools import cache
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from placement.api.logs import Visit
from placement.models.answer import OPTIMAL_GAP, Reason

Cause = Literal["overran", "died", "memory", "hung_up", "long"]
"""Why a worker was lost. `long` is a trial that would not end."""

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 1.5, 2.5, 5, 10, 30, 60, 300)
_GAPS = (OPTIMAL_GAP, 0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        requests = Counter("placement_requests", "Requests.", ["route", "status"], registry=registry)
        seconds = Histogram(
            "placement_request_seconds", "Time by phase.", ["route", "phase"], buckets=_SECONDS, registry=registry
        )
        self._gap = Histogram("placement_gap", "The gap of each answer.", ["route"], buckets=_GAPS, registry=registry)
        self._unplaced = Counter("placement_unplaced_jobs", "Summed over answers.", ["reason"], registry=registry)
        self.restarts = Counter("placement_worker_restarts", "Workers replaced.", ["cause"], registry=registry)
        self.workers = Gauge("placement_workers", "Workers alive.", registry=registry)
        self.running = Gauge("placement_busy_workers", "Workers with a request.", registry=registry)
        self.waiting = Gauge("placement_queue_depth", "Requests that wait for a worker.", registry=registry)
        self.held = Gauge("placement_queue_bytes", "The bodies of the requests in hand.", registry=registry)
        # Finding a series by its labels takes longer than adding to it.
        self._requests_of, self._seconds_of = cache(requests.labels), cache(seconds.labels)
        # A series that starts at 0 lets `increase` see its first event.
        for cause in get_args(Cause):
            self.restarts.labels(cause)
        for reason in get_args(Reason):
            self._unplaced.labels(reason)

    def count(self, visit: Visit) -> None:
        self._requests_of(visit.route, visit.status).inc()
        if visit.status != 200:
            return  # quick refusals would flatter the latency
        for phase, seconds in visit.phases.items():
            self._seconds_of(visit.route, phase).observe(seconds)
        if visit.summary:
            self._gap.labels(visit.route).observe(visit.summary.gap)
            for reason, jobs in visit.summary.unplaced.items():
                self._unplaced.labels(reason).inc(jobs)
