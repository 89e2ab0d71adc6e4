"""A config file as nested text, with the line of each key.

Values stay as they were typed until the schema says what they are. YAML's own guesses would turn
the cohort NO into false, the column 007 into 7 and the region 7:15 into 435.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from metalloy.errors import InputError
from metalloy.settings import split_list

Place = tuple[str | int, ...]

MAX_BYTES = 2_000_000
# Aliases can make a short file stand for any number of values.
MAX_VALUES = 500_000
_PATTERN = "{chrom}"
# Braces would end a value inside {...} or [...], so the parser sees private-use characters.
_HIDDEN_PATTERN = "\ue000chrom\ue001"


@dataclass
class Document:
    name: str
    folder: Path
    values: Any
    lines: dict[Place, int] = field(default_factory=dict)

    def error(self, place: Place, problem: str) -> InputError:
        known = (place[:length] for length in range(len(place), 0, -1))
        line = next((f", line {self.lines[start]}" for start in known if start in self.lines), "")
        keys = f" ({'.'.join(map(str, place))})" if place else ""
        return InputError(f"{self.name}{line}{keys}: {problem}")


def read_document(path: Path) -> Document:
    document = Document(str(path), path.parent.resolve(), None)
    # Text pasted from a page or a mail has no-break spaces, which YAML takes for letters.
    text = _text(path).replace("\xa0", " ").replace(_PATTERN, _HIDDEN_PATTERN)
    try:
        roots = [root for root in yaml.compose_all(text, yaml.SafeLoader) if not _is_null(root)]
        if len(roots) != 1:
            problem = "`---` divides it. Remove that line" if roots else "it is empty. Fill it in"
            raise InputError(f"{path}: {problem}; `metalloy init` writes an example.")
        if not isinstance(roots[0], yaml.MappingNode):
            raise InputError(
                f"{path}: this is not a config, which has `key: value` lines. `metalloy init` "
                "writes one, and `metalloy metal` runs a METAL script."
            )
        document.values = _Reader(document).plain(roots[0], ())
    except yaml.YAMLError as error:
        raise _not_yaml(path, text, error) from error
    except RecursionError as error:
        raise InputError(f"{path}: it is nested without end. Check its aliases.") from error
    return document


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a config has at most {MAX_BYTES:,} bytes. Check the path.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text. Save the config as UTF-8.") from error
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Give the path of a config file; "
            "`metalloy init` writes one."
        ) from error


@dataclass
class _Reader:
    document: Document
    count: int = 0

    def plain(self, node: yaml.Node, place: Place) -> Any:
        self.count += 1
        if self.count > MAX_VALUES:
            raise self.document.error(place, f"over {MAX_VALUES:,} values. Use fewer aliases.")
        if isinstance(node, yaml.SequenceNode):
            items = [self.plain(item, (*place, index)) for index, item in enumerate(node.value)]
            return _with_whole_regions(items, node.value) if node.flow_style else items
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        return None if _is_null(node) else _typed(node)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            name = _typed(key) if isinstance(key, yaml.ScalarNode) else ""
            here, line = (*place, name), key.start_mark.line + 1
            first, self.document.lines[here] = self.document.lines.get(here), line
            if name in own:
                raise self.document.error(here, f"line {first} has this key too. Keep one.")
            if node.flow_style and _lacks_colon(key, value):
                self._check_bare_key(here, own)
            content = self.plain(value, here)
            if name == "<<" and isinstance(content, dict):
                inherited |= content
            else:
                own[name] = content
        return inherited | own

    def _check_bare_key(self, place: Place, earlier: dict[str, Any]) -> None:
        """Inside {...}, YAML takes two slips in a value for a key that has none."""
        if ":" in str(place[-1]):
            raise self.document.error(place, "a key's colon needs a space after it. Add one.")
        if earlier and isinstance(earlier[last := next(reversed(earlier))], str):
            raise self.document.error(
                place, f"inside {{...}}, a comma ends a value. Write a list as `{last}: [a, b]`."
            )


def _with_whole_regions(items: list[Any], nodes: list[yaml.Node]) -> list[Any]:
    """Inside [...], YAML cuts 6:25,000,000-34,000,000 at its commas into other valid regions."""
    whole = items[:1]
    for item, (before, node) in zip(items[1:], pairwise(nodes), strict=True):
        bare = all(isinstance(x, yaml.ScalarNode) and not x.style for x in (before, node))
        adjacent = bare and node.start_mark.index == before.end_mark.index + 1
        if adjacent and item and ":" in str(whole[-1]):
            whole[-1:] = split_list(f"{whole[-1]},{item}")
        else:
            whole.append(item)
    return whole


def _lacks_colon(key: yaml.Node, value: yaml.Node) -> bool:
    between = str(key.end_mark.buffer)[key.end_mark.index : value.start_mark.index]
    return _is_null(value) and not value.value and ":" not in between


def _typed(node: yaml.Node) -> str:
    return node.value.replace(_HIDDEN_PATTERN, _PATTERN).strip()


def _is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"


def _not_yaml(path: Path, text: str, error: yaml.YAMLError) -> InputError:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return InputError(f"{path}: it holds control characters. Save the config as UTF-8 text.")
    fix = "Check the indentation, brackets and quotes here and above, and write `key: value`."
    if "\t" in text.split("\n")[mark.line]:
        fix = "YAML allows no tab here. Use spaces."
    return InputError(f"{path}, line {mark.line + 1}: {getattr(error, 'problem', '')}. {fix}")
