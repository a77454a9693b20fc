"""A progress bar on stderr, shown on a terminal unless logging is quiet."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount of work just finished."""
    if not (sys.stderr.isatty() and logging.getLogger("atss").isEnabledFor(logging.INFO)):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda amount: bar.advance(task, amount)
