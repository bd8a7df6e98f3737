"""Keeps submissions out of the moments at which a backup is taken or restored."""

import contextlib
import threading


class Gate:
    """Any number of threads can be passing. One can close it once none is, and may itself still pass."""

    def __init__(self):
        self._changed = threading.Condition()
        self._passing, self._closed_by = 0, None

    @contextlib.contextmanager
    def passing(self):
        with self._changed:
            self._changed.wait_for(lambda: self._closed_by in (None, threading.get_ident()))
            self._passing += 1
        try:
            yield
        finally:
            with self._changed:
                self._passing -= 1
                self._changed.notify_all()

    @contextlib.contextmanager
    def closed(self):
        # Others go on passing meanwhile: one that is inside may be waiting for a fault to end, which needs to submit.
        with self._changed:
            self._changed.wait_for(lambda: not self._passing and self._closed_by is None)
            self._closed_by = threading.get_ident()
        try:
            yield
        finally:
            with self._changed:
                self._closed_by = None
                self._changed.notify_all()
