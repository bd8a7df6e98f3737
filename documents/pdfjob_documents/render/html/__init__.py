"""HTML templates. `fill` runs Jinja, `bundle` makes the result stand alone, and `layout` runs WeasyPrint on that.

A remote renderer is sent the very page that WeasyPrint would get. Only `layout` needs Pango.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from pdfjob.resources.reasons import Problem, Reason


@contextmanager
def importing() -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise Problem(Reason.NO_HTML_ENGINE, what="pdfjob's `html` extra") from None
    except OSError as error:
        if error.errno:  # A library that cannot be loaded has none.
            raise
        what = "Pango (Debian: libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0)"
        raise Problem(Reason.NO_HTML_ENGINE, what=what) from None
