"""Running tasks on Dask: in this process, in processes on this machine, or on a cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any, Self, TypeVar

from atss.errors import AtssError
from atss.progress import progress

Result = TypeVar("Result")
WAVE = 48  # tasks for each worker that Dask sees at a time, so that the graph stays small
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def _start_worker(parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)  # a killed run must not leave writers in its folder

    threading.Thread(target=follow_parent, daemon=True).start()
    import atss.pipeline.compose  # noqa: F401  (while the parent is still reading the manifest)


def _call(task: Callable[[], Result]) -> Result | AtssError:
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # it ignores OMP_NUM_THREADS
    try:
        return task()
    except AtssError as error:
        return error  # as a value, since Dask would append a traceback to its message
    finally:
        cv2.setNumThreads(threads)


class Workers:
    def __init__(self, count: int | None = 1, scheduler: str | None = None) -> None:
        import loky

        if count is not None and count < 1:
            raise AtssError("`workers` must be at least 1")
        self.count, self._address = count or loky.cpu_count(), scheduler
        self._options: dict[str, Any] = {"scheduler": "synchronous"}
        self._has_gpu = False
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        if self._address:
            from distributed import Client

            try:
                client = self._stack.enter_context(Client(self._address, timeout=15, set_as_default=False))
            except (OSError, ValueError) as error:
                raise AtssError(f"no Dask scheduler answers at {self._address} ({error})") from error
            members = client.scheduler_info(n_workers=-1)["workers"].values()
            self._has_gpu = any("GPU" in member["resources"] for member in members)
            self.count, self._options = max(1, sum(member["nthreads"] for member in members)), {"scheduler": client}
        elif self.count > 1:
            import loky  # unlike multiprocessing, it needs no `if __name__ == "__main__"` in the caller's script

            pool = loky.ProcessPoolExecutor(
                self.count, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD
            )
            self._stack.callback(pool.shutdown, kill_workers=True)
            pool.submit(int)  # starts the processes now
            self._options = {"scheduler": "processes", "pool": pool, "chunksize": 1}
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def run(self, title: str, tasks: Iterable[Callable[[], Result]], total: int, gpu: bool = False) -> Iterator[Result]:
        """Results in the tasks' order. On a cluster, `gpu` tasks go to workers that declare a GPU, if any do."""
        import dask
        from dask.callbacks import Callback
        from loky import BrokenProcessPool

        remaining = iter(tasks)
        options = self._options | ({"resources": {"GPU": 1}} if gpu and self._has_gpu else {})
        with progress(title, total) as advance, Callback(posttask=lambda *_: advance(1)):
            while wave := [dask.delayed(_call)(_Opaque(task)) for task in islice(remaining, WAVE * self.count)]:
                try:
                    results = dask.compute(*wave, optimize_graph=False, **options)
                except BrokenProcessPool as error:
                    raise AtssError("a worker died, perhaps for lack of memory. Run again to resume.") from error
                advance(len(wave) if self._address else 0)  # a cluster calls no local callbacks
                for result in results:
                    if isinstance(result, AtssError):
                        raise result
                    yield result


class _Opaque:
    """Keeps Dask from searching a task's arguments for other tasks."""

    def __init__(self, task: Callable[[], Any]) -> None:
        self.task = task

    def __call__(self) -> Any:
        return self.task()
