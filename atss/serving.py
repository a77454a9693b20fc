"""A function that this process runs for its local workers, so that it alone owns the GPU."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from multiprocessing.connection import Client, Connection, Listener
from queue import SimpleQueue
from threading import Thread
from typing import Any

Work = Callable[[list], list]  # a result for each item
Request = tuple[Connection, list]


def _ask(address: Any, key: bytes, items: list | None) -> Any:
    with Client(address, authkey=key) as connection:
        connection.send(items)
        if isinstance(answer := connection.recv(), Exception):
            raise answer
    return answer


def _listen(listener: Listener, requests: SimpleQueue[Request | None]) -> None:
    while True:
        with suppress(EOFError, OSError):  # a worker was killed
            connection: Any = listener.accept()
            if (items := connection.recv()) is None:
                requests.put(None)
                with connection:
                    return connection.send(None)
            requests.put((connection, items))


def _answer(work: Work, requests: SimpleQueue[Request | None]) -> None:
    """All the requests that came while it was busy make one batch."""
    while True:
        waiting = [requests.get() for _ in range(max(requests.qsize(), 1))]
        batch = [request for request in waiting if request]
        answers: list[Any]
        try:
            results = iter(work([item for _, items in batch for item in items]) if batch else ())
            answers = [list(islice(results, len(items))) for _, items in batch]
        except Exception as error:  # raised in the tasks that asked
            answers = [error] * len(batch)
        for (connection, _), answer in zip(batch, answers, strict=True):
            with suppress(OSError), connection:
                connection.send(answer)
        if None in waiting:
            return


@contextmanager
def served(work: Work) -> Iterator[Work]:
    """Yield a stand-in for `work` that can be sent to processes on this machine. It opens no network port."""
    key = os.urandom(32)
    requests: SimpleQueue[Request | None] = SimpleQueue()
    with Listener(authkey=key, backlog=1024) as listener:
        Thread(target=_listen, args=(listener, requests), daemon=True).start()
        Thread(target=_answer, args=(work, requests), daemon=True).start()
        try:
            yield partial(_ask, listener.address, key)
        finally:
            _ask(listener.address, key, None)
