"""The memory that all tenants' intake shares: a few small sandboxes, and buffers for what is being copied.

Whatever a tenant supplies is parsed and compiled in those sandboxes, and never in the operator's process. The budget
does not depend on the number of tenants:

    the operator itself, with its caches                300 MiB
    3 children of 160 MiB, and their shared libraries   515 MiB
    12 small buffers of 8 MiB                            96 MiB
    3 large buffers of 32 MiB                            96 MiB

A buffer is always taken before a child, and nobody waits for a buffer while holding one, so there is no deadlock.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakValueDictionary

from cachetools import LRUCache

from pdfjob.clock import Clock
from pdfjob.resources.job import PRIORITIES, Priority
from pdfjob.resources.policy import Rules
from pdfjob.resources.reasons import Effect, Problem, Reason
from pdfjob_documents.sandbox import Sandbox
from pdfjob_documents.work import Probe, Work
from pdfjob_operator.scheduling.fair_slots import Affinity, FairSlots

_MIB = 2**20
#: A job whose inputs have at most this many bytes fits a small buffer. The rest of that buffer is for one Secret as
#: the API server sends it, and for the joined snapshot.
SMALL_INPUT_BYTES = _MIB
#: Sources past this are left to a worker. A large buffer holds them during the probe, beside the terms and a template.
MAX_PROBED_BYTES = 16 * _MIB

CHILDREN = 3
#: With every parser loaded, a child has allocated 80 MiB and mapped 100 MiB more. A reply is a few numbers and words.
CHILD_LIMITS = {"heap_bytes": 160 * _MIB, "memory_bytes": 320 * _MIB, "reply_bytes": _MIB}
#: A parser that cannot allocate may call the file damaged. It doubles its buffers, so it has used at least a third of
#: its room by then. No refusal is believed from a child that was this large; an ordinary probe stays near 70 MiB.
_TRUSTED_RESIDENT_BYTES = 90 * _MIB
#: An ordinary probe takes milliseconds, or a second if it is the first to import a parser on a busy node.
_PROBE_SECONDS = 10
#: A child takes half a second to start, so it serves its tenant for several times that while there is work for it.
#: The linger covers the writes between one job's probe and the next's.
_CHILD_AFFINITY = Affinity(quantum=2, linger=0.1, idle=30)

#: The policy's own limits end a check much sooner, unless the node is starved.
_POLICY_SECONDS = 60
#: A check that failed by our own fault is not repeated sooner than this.
_POLICY_RETRY_SECONDS = 30
_VERDICTS_A_TENANT = 4096


class _Child(NamedTuple):
    namespace: str
    sandbox: Sandbox


class _Verdict(NamedTuple):
    problem: Problem | None
    expires_at: float = float("inf")


@dataclass
class _PolicyChecks:
    """One tenant's verdicts, by policy version. They are not shared, since a child may lie once a file has taken it."""

    verdicts: LRUCache[str, _Verdict] = field(default_factory=lambda: LRUCache(_VERDICTS_A_TENANT))
    locks: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)


def _has_failed(problem: Problem) -> bool:
    """Tell whether the probe broke down, as opposed to refusing the input."""
    # A library that finds no room to load raises ImportError, which arrives as an internal error.
    return problem.reason.effect is Effect.RETRY or problem.reason is Reason.INTERNAL_ERROR


async def _probe_once(sandbox: Sandbox, work: Work) -> Probe | Problem:
    """Probe the work. Raise a refusal that can be believed, and return any other Problem."""
    try:
        return await sandbox.probe(work, timeout=_PROBE_SECONDS)
    except Problem as problem:
        if not _has_failed(problem) and sandbox.peak_resident_bytes < _TRUSTED_RESIDENT_BYTES:
            raise
        problem.__context__ = None
        return problem.with_traceback(None)  # Its frames hold the work.


class ProbePool:
    """Serves the whole process. A sandbox serves one tenant only, and no tenant holds all of anything."""

    def __init__(self, open_sandbox: Callable[..., Sandbox], clock: Clock | None = None) -> None:
        self._open_sandbox, self._clock = open_sandbox, clock or Clock()
        # A tenant has six runners for intake, so one that is alone never waits for a small buffer.
        self._small_buffers = FairSlots(12, share=6, clock=self._clock)
        self._large_buffers = FairSlots(3, share=2, clock=self._clock)
        self._child_slots = FairSlots(CHILDREN, share=CHILDREN - 1, clock=self._clock, affinity=_CHILD_AFFINITY)
        self._children: dict[int, _Child] = {}
        self._policy_checks: dict[str, _PolicyChecks] = defaultdict(_PolicyChecks)

    def reserve_buffer(self, namespace: str, priority: Priority, *, large: bool) -> AbstractAsyncContextManager[int]:
        """Wait for the right to hold one job's inputs. Sources in a large buffer are on disk but for their probe."""
        buffers = self._large_buffers if large else self._small_buffers
        return buffers.hold(namespace, PRIORITIES.index(priority))

    @asynccontextmanager
    async def borrow(self, namespace: str, priority: Priority = "Normal") -> AsyncIterator[Sandbox]:
        """Wait for the tenant's turn, and lend it a sandbox that has served no other."""
        async with self._child_slots.hold(namespace, PRIORITIES.index(priority)) as number:
            child = self._children.get(number)
            if child is None or child.namespace != namespace:
                if child:
                    await child.sandbox.close()
                child = self._children[number] = _Child(namespace, self._open_sandbox(**CHILD_LIMITS))
            yield child.sandbox

    async def release(self, namespace: str) -> None:
        """End the sandboxes of a tenant that is no longer served, and forget its policies."""
        self._policy_checks.pop(namespace, None)
        # They stay in their slots: a borrower that calls again starts a new child, which must still be counted.
        for child in list(self._children.values()):
            if child.namespace == namespace:
                await child.sandbox.close()

    async def probe(self, namespace: str, priority: Priority, load: Callable[[], Awaitable[Work]]) -> Probe | Problem:
        """Probe the work that `load` gives, or raise why it is unsuitable.

        A Problem that is returned says why a worker must decide. The policy must have passed `check_policy`, since its
        patterns are not compiled again.
        """
        async with self.borrow(namespace, priority) as sandbox:
            work = await load()
            work = replace(work, rules=work.rules.replace(patterns=()))
            outcome = await _probe_once(sandbox, work)
            if isinstance(outcome, Problem) and not _has_failed(outcome):
                # The child may be large from the parsers and word lists of earlier jobs, and not from this file.
                await sandbox.close()
                outcome = await _probe_once(sandbox, work)
            return outcome

    async def check_policy(self, namespace: str, rules: Rules, priority: Priority = "Batch") -> None:
        """Raise `InvalidPolicy` if jobs cannot run under these rules. Each version is compiled once.

        Any other Problem says that the check could not be made, which is no fault of the policy.
        """
        if not rules.patterns and not rules.needs_model:
            return
        checks, version = self._policy_checks[namespace], rules.version
        async with checks.locks.setdefault(version, asyncio.Lock()):
            verdict = checks.verdicts.get(version)
            if verdict is None or verdict.expires_at <= self._clock.monotonic():
                verdict = checks.verdicts[version] = await self._compile(namespace, rules, priority)
        if verdict.problem:
            # A new one each time: an exception that is raised again keeps the frames of every raise.
            raise Problem(verdict.problem.reason, **verdict.problem.facts)

    async def _compile(self, namespace: str, rules: Rules, priority: Priority) -> _Verdict:
        try:
            async with self.borrow(namespace, priority) as sandbox:
                await sandbox.check_policy(rules, timeout=_POLICY_SECONDS)
        except Problem as raised:
            problem = Problem(raised.reason, **raised.facts)
            if problem.reason is Reason.INVALID_POLICY:
                return _Verdict(problem)
            if problem.reason.effect is not Effect.WAIT:  # It must cost the policy's jobs no attempt.
                problem = Problem(Reason.INTERNAL_ERROR, error=problem.reason, location="the check of a policy")
            return _Verdict(problem, self._clock.monotonic() + _POLICY_RETRY_SECONDS)
        return _Verdict(None)
