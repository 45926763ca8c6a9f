"""Spreading files over this process, this machine's cores or a Dask cluster, and outliving a dead worker."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from listenpost_proto.errors import ListenpostError

# Small files travel together, or handing them over would cost more than scoring them.
_BATCH_FILES = 200
_BATCH_BYTES = 32 * 2**20
_CLUSTER_LOST = "The cluster was lost. Run the same scan again to resume."


class Sized(Protocol):
    @property
    def size(self) -> int: ...


@dataclass(frozen=True)
class Failure:
    cause: str


class Pool(Protocol):
    # What a future raises when its worker died.
    death: type[Exception]

    def slots(self) -> int: ...

    def submit(self, work: Callable[[Any], Any], batch: list[Any]) -> Future[list[Any]]: ...

    def close(self) -> None: ...


@contextmanager
def open_pool(jobs: int | None, scheduler: str | None, files: int) -> Iterator[Pool]:
    if scheduler:
        pool: Pool = _Cluster(scheduler)
    elif files == 1 or jobs == 1:
        pool = _ThisProcess()
    else:
        pool = _Processes(jobs, files)
    with closing(pool):
        yield pool


def spread[Item: Sized, Value](
    pool: Pool, work: Callable[[Item], Value], items: Iterable[Item], total_size: int
) -> Iterator[list[tuple[Item, Value | Failure]]]:
    """Each item with its value, batch by batch as they finish. Only a few batches are held at a time."""
    fresh = _batches(items, total_size, pool.slots())
    # Any file in a dead worker's batch may be to blame, or none. Each is tried again as a batch of one,
    # and then, as a Dask worker holds several batches at once, with nothing else running.
    again: deque[list[Item]] = deque()
    suspects: list[Item] = []
    running: dict[Future[list[Any]], tuple[list[Item], bool]] = {}
    finished: list[list[tuple[Item, Value | Failure]]] = []
    while True:
        for _ in range(pool.slots() - len(running)):
            retry = bool(again)
            if batch := again.popleft() if retry else next(fresh, None):
                running[pool.submit(work, batch)] = batch, retry
        # Only now, so that no worker waits while its results are stored.
        yield from finished
        finished = []
        if not running:
            break
        # Waking now and then lets Ctrl-C through on Windows, and puts new Dask workers to use.
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            batch, retry = running.pop(future)
            if values := _values(pool, future):
                finished.append(list(zip(batch, values, strict=True)))
            elif retry:
                suspects += batch
            else:
                again.extend([item] for item in batch)
    for item in suspects:
        values = _values(pool, pool.submit(work, [item]))
        yield [(item, values[0] if values else Failure("every process that tried to read it died"))]


def _values(pool: Pool, future: Future[list[Any]]) -> list[Any] | None:
    """None if the worker died."""
    try:
        return future.result()
    except pool.death:
        return None
    except CancelledError:
        raise ListenpostError(_CLUSTER_LOST) from None
    except Exception as error:
        raise ListenpostError(
            f"A worker could not start its work: {error!r}. Does it have this version of Listenpost?"
        ) from None


def _batches[Item: Sized](items: Iterable[Item], remaining: int, slots: int) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.size
        # Ever smaller towards the end, so that all workers finish together.
        if len(batch) == _BATCH_FILES or size >= min(_BATCH_BYTES, remaining / (4 * slots)):
            yield batch
            batch, size, remaining = [], 0, remaining - size
    if batch:
        yield batch


def _work_through[Item: Sized, Value](
    work: Callable[[Item], Value], batch: list[Item]
) -> list[Value | Failure]:
    values: list[Value | Failure] = []
    for item in batch:
        try:
            values.append(work(item))
        except Exception as error:  # One file must never stop the rest, whatever it provokes.
            cause = str(error) if isinstance(error, ListenpostError) else f"{type(error).__name__}: {error}"
            values.append(Failure(cause[:400].encode(errors="replace").decode()))
    return values


def _in_worker[Item: Sized, Value](work: Callable[[Item], Value], batch: list[Item]) -> list[Value | Failure]:
    _use_one_thread()
    return _work_through(work, batch)


@cache
def _use_one_thread() -> None:
    threadpool_limits(1)


class _ThisProcess:
    death: type[Exception] = ChildProcessError

    def __init__(self) -> None:
        self._limits = threadpool_limits(1)

    def slots(self) -> int:
        return 1

    def submit(self, work: Callable[[Any], Any], batch: list[Any]) -> Future[list[Any]]:
        future: Future[list[Any]] = Future()
        future.set_result(_work_through(work, batch))
        return future

    def close(self) -> None:
        self._limits.restore_original_limits()


class _Processes:
    """One executor a worker: a death breaks a whole executor, and must not touch the others' files.

    loky, unlike multiprocessing, does not run the caller's script again in each worker.
    """

    def __init__(self, jobs: int | None, files: int) -> None:
        import loky

        self.death: type[Exception] = loky.BrokenProcessPool
        self._jobs: int = min(jobs or loky.cpu_count(), files)
        self._executors: dict[Any, Future[list[Any]]] = {}

    def slots(self) -> int:
        return self._jobs

    def submit(self, work: Callable[[Any], Any], batch: list[Any]) -> Future[list[Any]]:
        import loky

        idle = next((executor for executor, last in self._executors.items() if last.done()), None)
        executor = idle or loky.ProcessPoolExecutor(
            1, initializer=_follow_parent, initargs=(os.getpid(),), env={"OPENBLAS_NUM_THREADS": "1"}
        )
        try:
            self._executors[executor] = executor.submit(_in_worker, work, batch)
        except self.death:
            del self._executors[idle]
            return self.submit(work, batch)
        return self._executors[executor]

    def close(self) -> None:
        # Side by side, as each takes a tenth of a second to end.
        with ThreadPoolExecutor(self._jobs) as threads:
            list(
                threads.map(lambda x: x.shutdown(kill_workers=not self._executors[x].done()), self._executors)
            )


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    # Windows keeps reporting the first parent, which may be a launcher.
    if os.name != "nt":
        threading.Thread(target=watch, daemon=True).start()


class _Cluster:
    """Dask itself hands a dead worker's batches to another, and gives up on one that kills several."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ModuleNotFoundError:
            raise ListenpostError(
                '--scheduler needs the dask extra. In the Listenpost folder: pip install ".[dask]"'
            ) from None
        self.death: type[Exception] = distributed.KilledWorker
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ListenpostError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._executor = self._client.get_executor(pure=False)
        try:
            self._client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            self.close()
            raise ListenpostError(f"The Dask scheduler at {address} has had no workers for 60 s") from None

    def slots(self) -> int:
        try:
            # Twice the threads, so that none waits for its next batch to travel.
            return max(1, 2 * sum(self._client.nthreads().values()))
        except OSError, AttributeError, RuntimeError:
            raise ListenpostError(_CLUSTER_LOST) from None

    def submit(self, work: Callable[[Any], Any], batch: list[Any]) -> Future[list[Any]]:
        # As one callable, which Dask does not search for tasks of its own.
        future: Future[list[Any]] = self._executor.submit(partial(_in_worker, work, batch))
        return future

    def close(self) -> None:
        self._client.close()
