"""The error that ATSS raises for anything a user can put right."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class AtssError(Exception):
    """Bad input. The message names the cause, and the command prints it without a traceback."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Say which file or key any error raised inside concerns."""
    try:
        yield
    except AtssError as error:
        raise AtssError(f"{subject}: {error}") from error


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that offers the nearest known word, or lists the first few."""
    by_lower = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff):
        return f"Did you mean '{by_lower[near[0]]}'?"
    names = list(by_lower.values())
    return f"Known: {', '.join(names[:12]) or 'none'}{', …' if len(names) > 12 else ''}."
