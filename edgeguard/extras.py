"""Parts of edgeguard whose libraries are installed only on request."""

from collections.abc import Iterator
from contextlib import contextmanager

from edgeguard.errors import EdgeGuardError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EdgeGuardError(
            f"{purpose} needs edgeguard[{extra}] ({error.name} is missing); "
            f"in edgeguard's folder, run: pip install '.[{extra}]'"
        ) from None
