"""Waiting for a condition, in place of sleeping."""

import asyncio
import inspect
import time


def wait_for(condition, timeout=30):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {result!r} after {timeout} s: {_describe(condition)}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


def _describe(condition):
    return inspect.getsource(condition).strip() if inspect.isfunction(condition) else repr(condition)


async def eventually(condition, timeout=30):
    """Do as `wait_for` does, while the event loop goes on."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {result!r} after {timeout} s: {_describe(condition)}")
        await asyncio.sleep(0.005)
    return result
