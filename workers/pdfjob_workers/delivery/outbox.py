"""What all of a worker's sends share: their connections, their memory, and what is known of the mail server.

While the server is in doubt, one send tries it and the others wait for the verdict. After a failure the worker rests,
and offers the operator no mail connection; then it offers one. So an outage is tried once, however many emails wait.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from pdfjob.clock import Clock
from pdfjob.kube.heartbeat import MAIL_CONNECTIONS
from pdfjob.record.ledger import SendResult
from pdfjob.resources.reasons import Problem, Reason

#: A server that answered this recently is taken to be up. A busy worker's sends thus never wait for each other.
_TRUSTED_SECONDS = 10
#: The rest after a failure doubles between these.
_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 1, 16
#: Larger PDFs are sent one at a time. All the others together hold at most 128 MiB.
_LARGE_BYTES = 8 * 2**20
#: One that is sent and one that is next. More would only keep the connections from small emails.
_MOST_LARGE_SENDS = 2


class Outbox:
    def __init__(self, clock: Clock, offer_connections: Callable[[int], None]) -> None:
        """`offer_connections` is told how many sends the operator may assign, whenever that may have changed."""
        self._clock, self._offer_connections = clock, offer_connections
        self._sends = self._large_sends = 0
        self._large_send = asyncio.Lock()
        self._trial = asyncio.Lock()
        self._answered_at = -math.inf
        #: Why the server is held to be out, and for how long it was last left alone.
        self._outage: str | None = None
        self._rest_seconds = 0.0
        self._is_resting = False
        #: It left a message unanswered. A send that meets that goes to review, so only one at a time risks it.
        self._fell_silent = False

    @asynccontextmanager
    async def admit(self, size: int) -> AsyncIterator[Callable[[], None]]:
        """Let one send of a PDF of that size begin, or raise why it must go back to the queue.

        Gives a function to call once the server has accepted the recipient, which lets the other sends go on.
        """
        is_large = size > _LARGE_BYTES
        # The operator counts neither sizes, nor the sends that follow straight on from making a PDF.
        if self._sends >= MAIL_CONNECTIONS or (is_large and self._large_sends >= _MOST_LARGE_SENDS):
            self._check_no_outage()
            raise Problem(Reason.WAITING_FOR_WORKER)
        self._sends += 1
        self._large_sends += is_large
        try:
            async with AsyncExitStack() as stack:
                if is_large:
                    await stack.enter_async_context(self._large_send)
                yield await stack.enter_async_context(self._take_turn())
        finally:
            self._sends -= 1
            self._large_sends -= is_large

    def note_result(self, result: SendResult) -> None:
        """Note how the server ended a send."""
        # A server that breaks off before a message's end may only dislike that message, so that tells nothing.
        if result.reply:
            self._note_answer()
        elif result.result == "Uncertain":
            self._fell_silent = True
            self.note_outage("the mail server did not answer a message")

    def _note_answer(self) -> None:
        """Note that the server works, whatever it made of one message."""
        self._answered_at, self._outage, self._rest_seconds = self._clock.monotonic(), None, 0
        self._is_resting = self._fell_silent = False
        self._offer_connections(MAIL_CONNECTIONS)

    def note_outage(self, cause: str) -> None:
        """Leave the server alone for a while. Sends that were under way together count as one failure."""
        self._answered_at, self._outage = -math.inf, cause
        if not self._is_resting:
            self._is_resting = True
            self._rest_seconds = min(max(2 * self._rest_seconds, _FIRST_REST_SECONDS), _LONGEST_REST_SECONDS)
            self._clock.call_later(self._rest_seconds, self._end_rest)
            self._offer_connections(0)

    def _end_rest(self) -> None:
        if self._is_resting:
            self._is_resting = False
            self._offer_connections(1)

    def _check_no_outage(self) -> None:
        if self._outage:
            raise Problem(Reason.MAIL_UNAVAILABLE, cause=self._outage)

    @asynccontextmanager
    async def _take_turn(self) -> AsyncIterator[Callable[[], None]]:
        """Wait for the verdict of a trial that is under way. If the server is still in doubt, be the next trial."""
        await self._trial.acquire()
        is_trial = True

        def end_trial() -> None:
            nonlocal is_trial
            if is_trial:
                is_trial = False
                self._trial.release()

        def note_acceptance() -> None:
            if not self._fell_silent:
                self._note_answer()
                end_trial()

        try:
            if self._is_resting:
                self._check_no_outage()
            if self._clock.monotonic() - self._answered_at < _TRUSTED_SECONDS:
                end_trial()
            yield note_acceptance
        finally:
            end_trial()
