"""What a job would leave in a process that goes on to the next: entries in caches, and cycles of garbage.

No cache has to register. `clear` finds every `functools.lru_cache` that has a `maxsize`, in libraries too, since a
cache needs a bound when its keys come from input. So cache a job's text in that way, or on the job's own objects.
An unbounded `functools.cache` is kept, and is only for what pdfjob ships or is configured with.
"""

import functools
import gc
import re
import weakref
from typing import Any, TypeVar

C = TypeVar("C")
_CACHE_TYPE = type(functools.cache(len))
#: With more live objects than this to walk after each job, the collector is told to leave them alone.
_MOST_WALKED = 5000

_kept: weakref.WeakSet[Any] = weakref.WeakSet()
_found: weakref.WeakSet[Any] = weakref.WeakSet()


def keep_between_jobs(cache: C) -> C:
    """Spare a bounded cache that never sees a job's sources or terms, and is slow to fill."""
    _kept.add(cache)
    return cache


def clear() -> None:
    """Empty the caches and collect the garbage. Only for a process that does nothing but jobs, and between two."""
    # This lists only what is not frozen. A cache is always found here before it is frozen below.
    _found.update(each for each in gc.get_objects() if type(each) is _CACHE_TYPE and each.cache_info().maxsize)
    for cache in _found:
        if cache not in _kept:
            cache.cache_clear()
    re.purge()
    gc.collect()
    if len(gc.get_objects()) > _MOST_WALKED:
        # Libraries have loaded, and walking them would take longer than a receipt. What was frozen may have died since.
        gc.unfreeze()
        gc.collect()
        gc.freeze()
