"""One pool as the operator sees it: its jobs ranked every way that a decision or a metric needs.

Each question is answered without visiting the jobs, so a deep queue costs no more per job than a shallow one.
"""

from datetime import datetime

from pdfjob.resources.job import PdfJob
from pdfjob.resources.phases import SETTLED, WAITING, WORKING, Phase
from pdfjob.resources.pool import PdfWorkerPool, PoolSpec
from pdfjob.resources.reasons import Problem, Reason
from pdfjob_operator.jobs.decide import current_report, hold
from pdfjob_operator.scheduling.age_index import AgeIndex
from pdfjob_operator.scheduling.dispatch import PRIORITIES, Dispatcher
from pdfjob_operator.scheduling.poll_rate_limiter import PollRateLimiter
from pdfjob_operator.scheduling.scaler import Scaler

_DEFAULTS = PoolSpec()


def _first_seen(job: PdfJob) -> datetime:
    return job.status.history[0].at if job.status.history else job.metadata.creation_timestamp


def runnable_since(job: PdfJob, pool: PoolSpec, now: datetime) -> datetime | None:
    status = job.status
    if status.phase not in WAITING or status.lease or job.spec.cancel or hold(job, status, pool):
        return None
    since = status.next_attempt_at or status.phase_since or now
    return None if status.next_attempt_at and since > now else since


class PoolState:
    def __init__(self, namespace: str, name: str) -> None:
        self.namespace, self.name = namespace, name
        self.resource: PdfWorkerPool | None = None
        self.dispatcher = Dispatcher()
        self.pacer = PollRateLimiter()
        self.scaler = Scaler()
        self.slots_per_worker = 1
        #: Set while the pool has workers, but none with the operator's transform.
        self.mismatch: Problem | None = None
        self.in_phase: dict[Phase, AgeIndex] = {phase: AgeIndex() for phase in Phase if phase is not Phase.COMPLETED}
        #: Suspended jobs have no clock, so they stand apart from the rest of their phase.
        self.suspended = {Phase.RECEIVED: AgeIndex(), Phase.QUEUED: AgeIndex(), Phase.POLLING: AgeIndex()}
        self.unfinished = AgeIndex()
        self.runnable = AgeIndex()
        self.uncertain = AgeIndex()
        #: Jobs that go back and forth between the queue and the workers, and so grow old in no phase.
        self.blocked = AgeIndex()
        self._at_the_door = {priority: AgeIndex() for priority in PRIORITIES}
        self._entering: set[str] = set()

    @property
    def spec(self) -> PoolSpec:
        return self.resource.spec if self.resource else _DEFAULTS

    @property
    def is_abandoned(self) -> bool:
        jobs = any(self.in_phase.values()) or any(self.suspended.values())
        return not (self.resource or jobs or self.dispatcher.workers)

    def remove(self, uid: str) -> None:
        rankings = (*self.in_phase.values(), *self.suspended.values(), *self._at_the_door.values())
        for ranking in (*rankings, self.unfinished, self.runnable, self.uncertain, self.blocked):
            ranking.put(uid, None)
        self._entering.discard(uid)
        self.dispatcher.remove(uid)
        self.pacer.remove(uid)

    def place(self, job: PdfJob, now: datetime) -> None:
        uid, status, priority = job.metadata.uid, job.status, job.spec.priority
        since = status.phase_since or job.metadata.creation_timestamp
        asleep = job.spec.suspend and status.phase in self.suspended
        for rankings, applies in ((self.in_phase, not asleep), (self.suspended, asleep)):
            for phase, ranking in rankings.items():
                ranking.put(uid, since if applies and phase is status.phase else None)
        self.unfinished.put(uid, None if asleep or status.phase in SETTLED else status.started_at or since)
        circles = not asleep and (status.phase is Phase.QUEUED or status.phase in WORKING)
        self.blocked.put(uid, status.blocked.since if status.blocked and circles else None)
        in_doubt = status.phase is Phase.NEEDS_REVIEW and status.reason == Reason.DELIVERY_UNCERTAIN
        self.uncertain.put(uid, since if in_doubt else None)
        turned_away = status.phase is Phase.RECEIVED and status.reason in (Reason.QUEUE_FULL, Reason.INTAKE_PAUSED)
        for each, ranking in self._at_the_door.items():
            ranking.put(uid, since if turned_away and each == priority and uid not in self._entering else None)
        if status.phase is not Phase.RECEIVED:
            self._entering.discard(uid)
        self._place_for_dispatch(job, now)

    def _place_for_dispatch(self, job: PdfJob, now: datetime) -> None:
        uid, status, dispatcher = job.metadata.uid, job.status, self.dispatcher
        report, granted = current_report(status), uid in self.runnable and uid in dispatcher.holders
        since = runnable_since(job, self.spec, now)
        if since is None or status.phase is not Phase.POLLING:
            self.pacer.remove(uid)
        elif not self.pacer.admits(uid, job.spec.priority, since):
            since = None
        self.runnable.put(uid, since)
        if status.lease and not (report and report.reason):
            dispatcher.hold(uid, job.spec.priority, dispatcher.worker(status.lease.holder, status.lease.nonce))
        elif since is None:
            dispatcher.remove(uid)
        elif not granted:
            dispatcher.wait(uid, job.spec.priority, _first_seen(job))

    def _room(self) -> int:
        return self.spec.max_queued - len(self.in_phase[Phase.QUEUED]) - len(self._entering)

    def next_to_enter(self) -> str | None:
        """The job that was turned away and whose turn has come."""
        if self.spec.paused.intake or self._room() <= 0:
            return None
        return next((head[1] for ranking in self._at_the_door.values() if (head := ranking.first)), None)

    def admit(self, job: PdfJob) -> Reason | None:
        """Keep a place in the queue for a job in `Received` until `release_reservation`, or say why not."""
        uid, priority = job.metadata.uid, job.spec.priority
        if self.spec.paused.intake:
            return Reason.INTAKE_PAUSED
        ahead = [
            head[1] for each in PRIORITIES[: PRIORITIES.index(priority) + 1] if (head := self._at_the_door[each].first)
        ]
        if self._room() <= 0 or (ahead and ahead[0] != uid):
            return Reason.QUEUE_FULL
        self._at_the_door[priority].put(uid, None)
        self._entering.add(uid)
        return None

    def release_reservation(self, uid: str) -> None:
        self._entering.discard(uid)
