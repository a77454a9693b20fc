"""Running tasks: in this process, in processes on this machine, or on a Dask cluster."""

import gc
import logging
import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from itertools import batched, chain, islice, starmap
from typing import Any, NamedTuple, Self

from atss import __version__
from atss.errors import AtssError
from atss.options import GC_THRESHOLD
from atss.progress import progress
from atss.serving import Work, served

Task = Callable[[], Any]
IN_FLIGHT = 4  # tasks for each worker, so that none waits for its next and the driver holds few
GPU_THREADS = 4  # more only wait for the interpreter
SMALL_JOBS, MANY_SMALL_JOBS = 32, 400  # to a task, and how many are worth sending to workers
FEW_PIXELS = 150 * 512**2  # are composed before more processes could start
THREADS = min(os.cpu_count() or 1, 8)
POLL_SECONDS = 1.0  # between looks at a cluster, whose workers come and go
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Left alone, glibc hands each aircraft's arrays back to the system, and faults their pages in again for the next.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
KEEP_MEMORY["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # or loky takes importing torch for a leak, and restarts the worker

log = logging.getLogger(__name__)


def is_gpu(device: str) -> bool:
    """Without loading torch."""
    return device.startswith(("cuda", "mps")) or (device == "auto" and bool(shutil.which("nvidia-smi")))


def _start_worker(parent: int, module: str) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)  # a killed run must not leave writers in its folder

    threading.Thread(target=follow_parent, daemon=True).start()
    import_module(module)  # while the parent is still reading its inputs
    import_module("atss.kernels").warm_up()
    gc.set_threshold(GC_THRESHOLD)
    gc.freeze()  # or each full collection walks all that was imported


def _call[Result](task: Callable[[], Result], version: str) -> Result | AtssError:
    import cv2

    if version != __version__:
        return AtssError(f"a worker has ATSS {__version__}, and this is {version}. Install the same on all.")
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # it ignores OMP_NUM_THREADS
    try:
        return task()
    except AtssError as error:
        return error  # as a value, since Dask would append a traceback to its message
    finally:
        cv2.setNumThreads(threads)


def _call_each[Result](function: Callable[..., Result], arguments: Iterable[tuple]) -> list[Result]:
    return list(starmap(function, arguments))


class _Inline:
    """Tasks run as they are submitted. The two kinds of workers below override what differs."""

    gone: tuple[type[BaseException], ...] = ()  # what a task raises when its worker is lost
    window = 1
    has_gpu = False

    def look(self) -> None:
        """Bring `window` and `has_gpu` up to date."""

    def submit(self, task: Task, gpu: bool) -> Future:
        future: Future = Future()
        future.set_result(_call(task, __version__))
        return future

    def explain(self, error: BaseException) -> str:
        return "a worker died, perhaps out of memory"

    def close(self) -> None:
        """Stop whatever is still running."""


class _Processes(_Inline):
    def __init__(self, count: int, module: str) -> None:
        import loky  # unlike multiprocessing, it needs no `if __name__ == "__main__"` in the caller's script

        self.gone = (loky.BrokenProcessPool,)
        self.window = IN_FLIGHT * count
        self._pool = loky.ProcessPoolExecutor(
            count, initializer=_start_worker, initargs=(os.getpid(), module), env=ONE_THREAD | KEEP_MEMORY
        )
        self._pool.submit(int)  # starts the processes now

    def submit(self, task: Task, gpu: bool) -> Future:
        return self._pool.submit(_call, task, __version__)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


class _Threads(_Inline):
    """For work on this machine's GPU, which one process then owns. Threads read and write while it computes."""

    def __init__(self, count: int) -> None:
        self.window = 2 * count
        self._pool = ThreadPoolExecutor(count)

    def submit(self, task: Task, gpu: bool) -> Future:
        return self._pool.submit(_call, task, __version__)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class _Cluster(_Inline):
    def __init__(self, address: str) -> None:
        from distributed import Client, KilledWorker

        self.gone = (KilledWorker, CancelledError, OSError)
        self._looked = -math.inf
        try:
            self._client = Client(address, timeout=15, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AtssError(f"no Dask scheduler answers at {address} ({error})") from error

    def look(self) -> None:
        if time.monotonic() - self._looked < POLL_SECONDS:
            return
        if not self._client.nthreads():
            log.info("Waiting for a worker to join %s", self._client.scheduler.address)
            self._client.wait_for_workers(1)
        members = self._client.scheduler_info(n_workers=-1)["workers"].values()
        self.window = IN_FLIGHT * max(1, sum(member["nthreads"] for member in members))
        self.has_gpu = any(member["resources"].get("GPU", 0) >= 1 for member in members)
        self._looked = time.monotonic()

    def submit(self, task: Task, gpu: bool) -> Future:
        executor = self._client.get_executor(pure=False, resources={"GPU": 1} if gpu else None)
        return executor.submit(_call, _Opaque(task), __version__)

    def explain(self, error: BaseException) -> str:
        return f"the cluster failed ({error})"

    def close(self) -> None:
        self._client.close()


class _Opaque:
    """Keeps Dask from searching a task's arguments for other tasks."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def __call__(self) -> Any:
        return self.task()


class _Sent(NamedTuple):
    number: int
    task: Task
    gpu: bool


class Workers:
    """Tasks run in this process until `start` is called."""

    def __init__(self, count: int | None = 1, scheduler: str | None = None) -> None:
        if count is not None and count < 1:
            raise AtssError("`workers` must be at least 1")
        self._count = count
        self._address = scheduler
        self._started = False
        self._pool = _Inline()

    @property
    def is_cluster(self) -> bool:
        return bool(self._address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        from atss.scenes.raster.opening import let_go  # not at the top, where it would hold up `start`

        self._pool.close()
        let_go()

    def start(self, module: str = "atss.pipeline.run.commit") -> None:
        """`module` is that of the first tasks."""
        import loky

        if self._started:
            return
        self._started = True
        if self._address:
            self._pool = _Cluster(self._address)
        elif (count := self._count or loky.cpu_count()) > 1:
            self._pool = _Processes(count, module)

    def for_model(self, device: str, is_long: bool, module: str) -> AbstractContextManager[Workers]:
        """Workers for tasks that run a network: these, or threads of this process if the GPU is this machine's."""
        if is_gpu(device) and not self._address:
            threads = Workers()
            threads._pool = _Threads(min(self._count or GPU_THREADS, GPU_THREADS))
            return threads
        if is_long or self._address:
            self.start(module)
        return nullcontext(self)

    def owning_gpu(self, device: str, work: Work) -> AbstractContextManager[Work]:
        """`work` for tasks to call. If it uses this machine's GPU, local workers hand it to this process."""
        return served(work) if is_gpu(device) and isinstance(self._pool, _Processes) else nullcontext(work)

    def run[Result](
        self, title: str, tasks: Iterable[Callable[[], Result]], total: int, gpu: bool = False
    ) -> list[Result]:
        """Results in the tasks' order. On a cluster, `gpu` tasks go to workers that declare a GPU, while any do."""
        results = dict(self.each(title, tasks, total, gpu))
        return [results[number] for number in range(len(results))]

    def map[Result](self, title: str, function: Callable[..., Result], arguments: Sequence[tuple]) -> list[Result]:
        """For small jobs, such as one for each scene. A few are done on threads, before a worker could start."""
        if len(arguments) >= MANY_SMALL_JOBS:
            self.start()
            tasks = [partial(_call_each, function, some) for some in batched(arguments, SMALL_JOBS, strict=False)]
            return list(chain.from_iterable(self.run(title, tasks, len(tasks))))
        results = []
        with ThreadPoolExecutor(THREADS) as threads, progress(title, len(arguments)) as advance:
            for result in threads.map(lambda given: function(*given), arguments):
                results.append(result)
                advance(1)
        return results

    def each[Result](
        self, title: str, tasks: Iterable[Callable[[], Result]], total: int, gpu: bool = False
    ) -> Iterator[tuple[int, Result]]:
        """Each task's number and result, as it ends."""
        try:
            with progress(title, total) as advance:
                for number, result in self._as_finished(tasks, gpu):
                    if isinstance(result, AtssError):
                        raise result
                    yield number, result
                    advance(1)
        except self._pool.gone as error:
            raise AtssError(f"{self._pool.explain(error)}. Run again to resume.") from error

    def _as_finished(self, tasks: Iterable[Task], gpu: bool) -> Iterator[tuple[int, Any]]:
        """A new task is sent as soon as any one ends, so a slow task holds up no other."""
        pool = self._pool
        waiting: Iterator[tuple[int, Task]] = enumerate(tasks)
        running: dict[Future, _Sent] = {}
        while True:
            pool.look()
            for future, sent in list(running.items()):
                if sent.gpu and not pool.has_gpu and future.cancel():  # it would wait for ever
                    waiting = chain([(sent.number, sent.task)], waiting)
                    del running[future]
            for number, task in islice(waiting, max(pool.window - len(running), 0)):
                sent = _Sent(number, task, gpu and pool.has_gpu)
                running[pool.submit(task, sent.gpu)] = sent
            if not running:
                return
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                yield running.pop(future).number, future.result()
