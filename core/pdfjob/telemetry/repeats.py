"""Keeps a fault that lasts for days from filling the log."""

import math

from pdfjob.clock import Clock

#: Often enough that `kubectl logs --since=5m` shows every fault that still holds.
_REPEAT_SECONDS = 240


class RepeatFilter:
    def __init__(self) -> None:
        self._message, self._logged_at = "", -math.inf

    def is_due(self, message: str, clock: Clock) -> bool:
        """Say whether to log this failure: it differs from the last one, or that was logged long ago."""
        now = clock.monotonic()
        if message == self._message and now - self._logged_at < _REPEAT_SECONDS:
            return False
        self._message, self._logged_at = message, now
        return True

    def reset(self) -> None:
        """Note a success, after which any failure is news."""
        self._logged_at = -math.inf
