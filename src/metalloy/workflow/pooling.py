"""The input of a pooling job, which has more settings per cohort than a command line can hold."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path

from metalloy.formats.atomic import atomic_path
from metalloy.settings.pool import PoolSettings, Summary, SummarySettings


@dataclass(frozen=True)
class Pooling:
    summaries: list[Summary]
    settings: PoolSettings

    def save(self, path: Path) -> None:
        with atomic_path(path) as temporary:
            temporary.write_text(json.dumps(dataclasses.asdict(self), default=str))

    @classmethod
    def load(cls, path: Path) -> "Pooling":
        stored = json.loads(path.read_text())
        summaries = [
            Summary(each["name"], each["sources"], SummarySettings(**each["settings"]))
            for each in stored["summaries"]
        ]
        return cls(summaries, PoolSettings(**stored["settings"]))
