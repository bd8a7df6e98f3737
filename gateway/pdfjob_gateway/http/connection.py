"""The write time-out, which uvicorn lacks. An application cannot add it: closing a connection waits for its reader."""

import asyncio
import contextlib
import socket
import struct

from uvicorn.protocols.http.h11_impl import H11Protocol

#: What the kernel may queue beyond what is on its way. Left alone, it takes megabytes and hides a reader's progress.
_UNSENT_BYTES = 2**17


def make_protocol(write_seconds: float) -> type[asyncio.Protocol]:
    """Make the protocol of a connection that is reset when one write takes longer than that.

    It builds on h11. httptools is quicker, but takes headers of any size from anyone.
    """

    class Connection(H11Protocol):
        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            # Writing resumes only when all has left, so a reader cannot buy time with a few bytes.
            transport.set_write_buffer_limits(high=1, low=0)
            self._set_option(socket.IPPROTO_TCP, "TCP_NOTSENT_LOWAT", _UNSENT_BYTES)
            # For the end of an answer, which is with the kernel and out of the timer's sight.
            self._set_option(socket.IPPROTO_TCP, "TCP_USER_TIMEOUT", int(write_seconds * 1000))

        def pause_writing(self) -> None:
            super().pause_writing()
            self._timer = self._timer or self.loop.call_later(write_seconds, self._reset)

        def resume_writing(self) -> None:
            self._stop_timer()
            super().resume_writing()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_timer()
            super().connection_lost(exc)

        def _stop_timer(self) -> None:
            if self._timer:
                self._timer.cancel()
                self._timer = None

        def _reset(self) -> None:
            self._set_option(socket.SOL_SOCKET, "SO_LINGER", struct.pack("ii", 1, 0))  # The kernel drops its part too.
            self.transport.abort()

        def _set_option(self, level: int, name: str, value: int | bytes) -> None:
            """Set a socket option, unless this kernel lacks it or the socket has gone."""
            with contextlib.suppress(OSError, AttributeError):
                self.transport.get_extra_info("socket").setsockopt(level, getattr(socket, name), value)

    return Connection
