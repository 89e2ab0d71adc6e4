"""What a long step shows: a bar on a terminal or plain lines elsewhere."""

import logging
import math
import sys
import time
from typing import Any

log = logging.getLogger(__name__)

_SECONDS_BEFORE_BAR = 1.0
_SECONDS_BETWEEN_LINES = 30.0


class Progress:
    """Short steps show nothing."""

    def __init__(self, label: str, total: int, unit: str = "variants") -> None:
        self._label, self._total, self._unit, self._done = label, total, unit, 0
        self._started = self._shown = time.monotonic()
        self._terminal = sys.stderr.isatty()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *failure: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int) -> None:
        self._done += count
        now = time.monotonic()
        if self._bar is not None:
            self._bar.update(count)
        elif self._terminal and now - self._started > _SECONDS_BEFORE_BAR:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._label, total=self._total, initial=self._done, unit=f" {self._unit}"
            )
        elif now - self._shown > _SECONDS_BETWEEN_LINES and self._done:
            self._shown = now
            minutes_left = (now - self._started) * (self._total / self._done - 1) / 60
            log.info(
                "%s: %d of %d %s, about %d min left.",
                *(self._label, self._done, self._total, self._unit, math.ceil(minutes_left)),
            )
