"""Names and locks for what is made once and shared by every caller."""

import hashlib
from contextlib import AbstractContextManager

from convbench.locations import cache
from convbench.locks import lock_file


def fingerprint(*parts: object) -> str:
    """A short name that changes when any of the parts does."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).hexdigest()[:12]


def exclusive(subject: object) -> AbstractContextManager[None]:
    """Waits until no other process of this user is working on `subject`."""
    return lock_file(cache() / "locks" / fingerprint(subject))
