"""Calls that wait, on the kernel's event loop."""

import asyncio
from collections.abc import Callable

_GATHER_SECONDS = 0.008


class Timer:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self._waiting: asyncio.TimerHandle | None = None

    def start(self, seconds: float) -> bool:
        """Anew. False outside a kernel, where nothing can wait."""
        self.cancel()
        try:
            self._waiting = asyncio.get_running_loop().call_later(seconds, self._action)
        except RuntimeError:
            return False
        return True

    def cancel(self) -> None:
        if self._waiting:
            self._waiting.cancel()


class Latest:
    """Runs the last of a burst of calls. A mouse reports faster than frames can be drawn."""

    def __init__(self) -> None:
        self._action: Callable[[], None] | None = None
        self._timer = Timer(self.flush)

    def __call__(self, action: Callable[[], None]) -> None:
        is_waiting, self._action = self._action is not None, action
        if not (is_waiting or self._timer.start(_GATHER_SECONDS)):
            self.flush()

    def flush(self) -> None:
        action, self._action = self._action, None
        if action:
            action()
