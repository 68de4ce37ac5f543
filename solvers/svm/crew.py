"""What a job may use, how it learns that it must stop, and how jobs share the cores."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from copt.kernels.threads import run_parallel

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class Stopped(Exception):
    """Work was given up because the run must stop."""


class Crew(NamedTuple):
    threads: int = 1
    megabytes: float = 1024.0  # for Gram rows
    must_stop: Callable[[], Any] = bool

    def check(self) -> None:
        if self.must_stop():
            raise Stopped

    def map(self, work: Callable[[Job, "Crew"], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
        """Independent jobs, side by side and begun in order. Each gets its share of this crew."""
        workers = min(self.threads, len(jobs))
        if workers <= 1:
            return [work(job, self) for job in jobs]
        failed = threading.Event()
        share = Crew(
            self.threads // workers, self.megabytes / workers, lambda: failed.is_set() or self.must_stop()
        )
        waiting, outcomes, errors = iter(range(len(jobs))), {}, []

        def serve(_: int) -> None:
            try:
                for number in waiting:
                    outcomes[number] = work(jobs[number], share)
                    if failed.is_set():
                        return
            except BaseException as error:
                errors.append(error)
                failed.set()

        run_parallel(serve, workers)
        if errors:
            raise errors[0]
        return [outcomes[number] for number in range(len(jobs))]
