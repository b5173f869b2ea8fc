"""Prometheus metrics. Every label comes from a fixed set, never from a request."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "dragoman_requests",
            "Requests by status; 499 is a hang-up.",
            ["route", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "dragoman_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.characters = Counter(
            "dragoman_characters", "Source characters translated.", ["source", "target"], registry=registry
        )

    def watch(self, name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(f"dragoman_{name}", meaning, registry=self.registry).set_function(value)
