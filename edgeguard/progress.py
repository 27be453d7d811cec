"""Progress and notes. The library logs them; the command line decides how they look."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("edgeguard")

SECONDS_BETWEEN_REPORTS = 10


@contextmanager
def progress(what: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield `advance(count)`, which logs how far a long job is and how long it has left."""
    started = reported = time.monotonic()
    done_at_start = done

    def advance(count: int) -> None:
        nonlocal done, reported
        done += count
        now = time.monotonic()
        if now - reported >= SECONDS_BETWEEN_REPORTS and done_at_start < done < total:
            reported = now
            left = (now - started) / (done - done_at_start) * (total - done)
            log.info(
                "%s: %s of %s, %d:%02d left", what, f"{done:,}", f"{total:,}", *divmod(left, 60)
            )

    yield advance
