"""What has happened, counted from each status that this replica writes. `gauges` has how things stand."""

from collections.abc import Callable, Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest

from pdfjob.resources.job import JobStatus, PdfJob
from pdfjob.resources.phases import FINISHED, Phase
from pdfjob.resources.reasons import BLOCKING, Effect, Reason
from pdfjob_operator.cache import TenantCache
from pdfjob_operator.jobs.transitions import is_retry, steps
from pdfjob_operator.telemetry.gauges import Gauges
from pdfjob_operator.tenant import Chores

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
_DETECTOR_SECONDS = (0.0001, 0.001, 0.01, 0.1, 1, 10, 100)
_VERIFIER_REASONS = (Reason.LEAK_FOUND, Reason.NOT_SHOWN_CLEAN, Reason.TEXT_MISSING)
_OUTAGES = (Reason.LEASE_EXPIRED, *BLOCKING, *(reason for reason in Reason if reason.endswith("Unavailable")))

#: A namespace and a pool's name.
Where = tuple[str, str]


def _bucket(count: int, low: int, *tops: int) -> str:
    for top in tops:
        if count <= top:
            return str(top) if top == low else f"{low}-{top}"
        low = top + 1
    return f"{low}+"


def _shape(status: JobStatus) -> tuple[str, str]:
    known = status.artifact or status.input
    pages = _bucket(known.pages, 1, 1, 10, 100) if known and known.pages else "unknown"
    return pages, _bucket(status.input.images, 0, 0, 10) if status.input else "unknown"


class Metrics:
    def __init__(self, tenants: Sequence[Chores], leading: Callable[[], bool], runbooks: str) -> None:
        self._views = [chores.view for chores in tenants]
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._registry.register(Gauges(tenants, leading, runbooks))
        self._all: list[Counter | Histogram] = []
        self._pools: set[Where] = set()
        counter, histogram = self._counter, self._histogram
        self._transitions = counter("transitions", "Phases entered.", "phase", "reason")
        self._retries = counter("retries", "Attempts that ended with the job waiting for another.", "reason")
        self._expirations = counter("lease_expirations", "Jobs taken from a dead or silent worker.")
        self._rejections = counter("rejections", "Jobs that ended for unsuitable input.", "reason")
        self._failures = counter("failures", "Jobs that ended in Failed or DeliveryFailed.", "reason")
        self._unverified = counter("verification_failures", "PDFs that the verifier sent to review.", "reason")
        self._polls = counter("provider_polls", "Times that a worker was sent to ask a remote renderer.")
        self._throttles = counter("provider_throttles", "Times that a remote renderer answered: too many requests.")
        self._durations = histogram("phase_duration", "Time spent in a phase.", _SECONDS, "phase", "pages", "images")
        self._totals = histogram("job_duration", "Time from a job's start to Completed.", _SECONDS, "priority")
        self._detection = histogram("detector_duration", "A detector's time in one job.", _DETECTOR_SECONDS, "detector")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        made = Counter(f"pdfjob_{name}", meaning, ["namespace", "pool", *labels], registry=self._registry)
        self._all.append(made)
        return made

    def _histogram(self, name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Histogram:
        names = ["namespace", "pool", *labels]
        made = Histogram(f"pdfjob_{name}_seconds", meaning, names, buckets=buckets, registry=self._registry)
        self._all.append(made)
        return made

    def _open(self, pool: Where) -> None:
        """Prometheus does not see the step by which a series comes into being, so the counters start at zero."""
        self._pools.add(pool)
        for counter in (self._expirations, self._polls, self._throttles):
            counter.labels(*pool)
        for reason in Reason:
            if ending := reason.effect.phase:
                self._transitions.labels(*pool, ending, reason)
                if counter_of_outcome := self._of_outcome(ending, reason):
                    counter_of_outcome.labels(*pool, reason)
            elif reason.effect is Effect.RETRY or reason in _OUTAGES:
                self._retries.labels(*pool, reason)

    def _of_outcome(self, phase: Phase, reason: str | None) -> Counter | None:
        if phase is Phase.REJECTED:
            return self._rejections
        if phase in (Phase.FAILED, Phase.DELIVERY_FAILED):
            return self._failures
        return self._unverified if reason in _VERIFIER_REASONS else None

    def scrape(self) -> bytes:
        pools = {(pool.namespace, pool.name) for view in self._views for pool in view.pools.values() if pool.resource}
        for namespace, name in self._pools - pools:
            self._pools.remove((namespace, name))
            for metric in self._all:
                metric.remove_by_labels({"namespace": namespace, "pool": name})
        for pool in pools - self._pools:
            self._open(pool)
        return generate_latest(self._registry)

    def count(self, view: TenantCache, before: PdfJob, after: PdfJob) -> None:
        was, status, named = before.status, after.status, view.pool_of(after)
        # Jobs of pools that do not exist are counted together, or each could bring series of its own.
        pool = named.namespace, named.name if named.resource else ""
        if named.resource and pool not in self._pools:
            self._open(pool)
        shape = _shape(status)
        for left, entered in steps(was, status):
            reason = status.reason if entered is status.history[-1] else ""
            self._transitions.labels(*pool, entered.phase, reason or "").inc()
            if left and left.phase not in FINISHED:
                self._durations.labels(*pool, left.phase, *shape).observe((entered.at - left.at).total_seconds())
        if is_retry(was, status):
            self._retries.labels(*pool, status.reason).inc()
        if was.lease and not status.lease:
            self._count_attempt(pool, status)
        if provider := status.provider:
            earlier = was.provider if was.provider and was.provider.name == provider.name else None
            self._polls.labels(*pool).inc(provider.polls - (earlier.polls if earlier else 0))
            self._throttles.labels(*pool).inc(provider.throttles - (earlier.throttles if earlier else 0))
        if status.manifests > was.manifests:
            self._count_outcome(pool, after)

    def _count_attempt(self, pool: Where, status: JobStatus) -> None:
        if status.reason == Reason.LEASE_EXPIRED:
            self._expirations.labels(*pool).inc()
        for detector, seconds in ((status.report and status.report.detector_seconds) or {}).items():
            self._detection.labels(*pool, detector).observe(seconds)

    def _count_outcome(self, pool: Where, job: PdfJob) -> None:
        status = job.status
        if status.phase is Phase.COMPLETED and status.phase_since and status.started_at:
            taken = status.phase_since - status.started_at
            self._totals.labels(*pool, job.spec.priority).observe(taken.total_seconds())
        elif counter := self._of_outcome(status.phase, status.reason):
            counter.labels(*pool, status.reason).inc()
