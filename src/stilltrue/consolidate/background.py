"""A thread that does pending work whenever it is woken."""

import logging
import threading
from collections.abc import Callable

from stilltrue.errors import StilltrueError

_log = logging.getLogger("stilltrue")
_POLL_SECONDS = 30  # other processes add work too, and cannot wake this thread


class Background:
    def __init__(self, step: Callable[[], bool]) -> None:
        """`step` does a little work, and says whether it found any."""
        self._step = step
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="stilltrue", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        """Returns after the batch in hand. The rest stays in the queue."""
        self._stopping = True
        self.wake()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            try:
                if self._step():
                    continue
            except StilltrueError as error:
                _log.error("Background work stopped, and will be tried again: %s", error)
            self._wake.wait(_POLL_SECONDS)
            self._wake.clear()
