"""The keys that a config may hold, taken from the settings dataclasses."""

import dataclasses
import difflib
import re
import types
import typing
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Union

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import ErrorDetails, PydanticCustomError
from typing_extensions import TypedDict

from metalloy.settings import split_list
from metalloy.settings.analysis import Cohort, Filters, Trait
from metalloy.settings.mixed import MixedSettings
from metalloy.settings.pool import FILTER, PoolSettings, SummarySettings
from metalloy.settings.report import ReportSettings
from metalloy.settings.workflow import RunSettings
from metalloy.workflow.document import Document, Place


class Key(NamedTuple):
    hint: Any
    description: str
    default: Any = None


def _keys(settings: type, *without: str) -> dict[str, Key]:
    hints = typing.get_type_hints(settings)
    return {
        field.name: Key(hints[field.name], field.metadata["description"], field.default)
        for field in dataclasses.fields(settings)
        if "description" in field.metadata and field.name not in without
    }


def _section(name: str, keys: dict[str, Key]) -> Any:
    """The type of a mapping with these keys. Checked, it holds only those that were given."""
    fields = {
        key: Annotated[_lenient(hint), Field(description=description)]
        for key, (hint, description, _) in keys.items()
    }
    section = TypedDict(name, fields, total=False, closed=True)  # type: ignore[misc]
    return Annotated[section, BeforeValidator(partial(_known_keys, keys))]


def _lenient(hint: Any) -> Any:
    """`hint`, widened to the ways in which people write such a value."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, Union):
        choices = tuple(_lenient(choice) for choice in arguments if choice is not types.NoneType)
        either = Annotated[Union[choices], Field(union_mode="left_to_right")]  # type: ignore[valid-type]  # noqa: UP007
        return either if len(choices) > 1 else choices[0]
    if origin is Literal:
        return Annotated[hint, BeforeValidator(partial(_in_any_case, arguments))]
    if origin is tuple:
        item = _lenient(arguments[0])
        listed = partial(_as_list, arguments[0] is not Path)
        several = types.GenericAlias(tuple, (item, ...))
        return Annotated[several, BeforeValidator(listed, json_schema_input_type=several | item)]
    if origin in (Mapping, dict):
        return types.GenericAlias(dict, (str, _lenient(arguments[1])))
    return Annotated[Path, AfterValidator(_beside_config)] if hint is Path else hint


def _known_keys(keys: dict[str, Key], given: Any) -> Any:
    if not isinstance(given, Mapping):
        return {} if given is None else given
    found: dict[str, Any] = {}
    for written, value in given.items():
        key = re.sub(r"[\s-]+", "_", str(written).lower())
        if key not in keys or key in found:
            problem = f"it repeats `{key}`. Keep one." if key in keys else _unknown(key, keys)
            raise PydanticCustomError("key", "{problem}", {"problem": problem, "key": written})
        if value is not None:
            found[key] = value
    return found


def _unknown(key: str, keys: dict[str, Key]) -> str:
    if key in _RUN_OPTIONS:
        return f"this is not set in the config. Give {_RUN_OPTIONS[key]} to `metalloy run`."
    if homes := [name for name, section in SECTIONS.items() if key in section]:
        return f"this key does not belong here. Move it to {' or '.join(homes)}."
    longer = [name for name in keys if name.startswith(key)]
    if nearest := longer or difflib.get_close_matches(key, keys, n=1, cutoff=0.5):
        return f"unknown key. Did you mean `{'` or `'.join(nearest)}`?"
    return f"unknown key. Those allowed here are {', '.join(keys)}."


def _in_any_case(choices: tuple[Any, ...], given: Any) -> Any:
    return {str(choice).lower(): choice for choice in choices}.get(str(given).lower(), given)


def _as_list(split: bool, given: Any) -> Any:
    if isinstance(given, str) and split:
        return split_list(given)
    return [given] if isinstance(given, str | int | Path) else given


def _as_assignments(given: Any) -> Any:
    if isinstance(given, Mapping):
        return [f"{role}={header or ''}" for role, header in given.items()]
    return given


def _whole_filters(pieces: tuple[str, ...]) -> tuple[str, ...]:
    """The commas of `TYPE in a,b` have been taken for those of a list."""
    whole: list[str] = []
    for piece in pieces:
        if whole and " in " in whole[-1].lower() and not FILTER.fullmatch(piece):
            whole[-1] += f",{piece}"
        else:
            whole.append(piece)
    return tuple(whole)


def _unambiguous_count(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", value):
        raise PydanticCustomError("count", "a whole number, since a point may separate thousands")
    return value


def _beside_config(path: Path, info: pydantic.ValidationInfo) -> Path:
    return Path(info.context or "") / path.expanduser()


_Names = tuple[str, ...]
DATA_KEYS = {
    "genotypes": Key(tuple[Path, ...], "A genotype file, a list of them, or a name with {chrom}."),
    "phenotypes": Key(Path, "The table of traits and covariates."),
    **_keys(Cohort),
}
POOLING_KEYS = {
    **_keys(SummarySettings),
    "columns": Key(
        Annotated[
            _lenient(_Names),
            BeforeValidator(_as_assignments, json_schema_input_type=dict[str, str | None] | _Names),
        ],
        "The headers of the summary file by their role, such as {beta: EFFECT}.",
    ),
    "filters": _keys(SummarySettings)["filters"]._replace(
        hint=Annotated[_lenient(_Names), AfterValidator(_whole_filters)]
    ),
    "n": _keys(SummarySettings)["n"]._replace(
        hint=Annotated[float, BeforeValidator(_unambiguous_count)]
    ),
    "accept": Key(bool | _Names, "The checks whose errors are to be warnings, or true for all."),
}
COHORT_KEYS = {
    **DATA_KEYS,
    "covariates": Key(
        _Names | Mapping[str, _Names], "In place of the traits' own: one list, or a list by trait."
    ),
    "traits": Key(_Names, "The only traits to fit in this cohort."),
    "summaries": Key(Mapping[str, tuple[Path, ...]], "By trait, the summary file or files."),
    **POOLING_KEYS,
    "per_trait": Key(
        types.GenericAlias(dict, (str, _section("Pooling", POOLING_KEYS))),
        "By trait, keys from `flip` to `accept` that hold for it alone.",
    ),
}
TRAIT_KEYS = _keys(Trait)
POOL_KEYS = _keys(PoolSettings)
REPORT_KEYS = _keys(ReportSettings, "accept")
MIXED_KEYS = _keys(MixedSettings)
TOP_KEYS = {
    **_keys(RunSettings),
    **DATA_KEYS,
    **_keys(Filters),
    "traits": Key(
        types.GenericAlias(dict, (str, _section("Trait", TRAIT_KEYS))),
        "The traits, by the name of their column.",
    ),
    "cohorts": Key(
        types.GenericAlias(dict, (str, _section("Cohort", COHORT_KEYS))), "The cohorts, by name."
    ),
    "pool": Key(_section("Pool", POOL_KEYS), "How to pool."),
    "report": Key(_section("Report", REPORT_KEYS), "How to form and draw loci."),
    "mixed": Key(
        Union[bool, _section("Mixed", MIXED_KEYS)],  # noqa: UP007
        "The random-effects joint fit of the hits: true, or its settings.",
        False,
    ),
}
SECTIONS = {
    "the top level": TOP_KEYS,
    "traits.NAME": TRAIT_KEYS,
    "cohorts.NAME": COHORT_KEYS,
    "pool": POOL_KEYS,
    "report": REPORT_KEYS,
    "mixed": MIXED_KEYS,
}

_RUN_OPTIONS = {name: f"--{name}" for name in ("cores", "profile", "account", "partition")} | {
    "threads": "--cores"
}
# By the key that holds pairs, or that holds names which do.
_EXAMPLES = {
    "traits": "traits: {disease: {model: logistic, covariates: [age, sex]}}",
    "cohorts": "cohorts: {north: {summaries: {disease: north.tsv.gz}}}",
    "pool": "pool: {tau2: reml}",
    "report": "report: {title: LDL}",
}

_EXPECTED: dict[str, Callable[[ErrorDetails], str]] = {
    "literal": lambda error: f"one of {error['ctx']['expected']}",
    "bool": lambda _: "true or false",
    "int": lambda _: "a whole number, without separators",
    "float": lambda _: "a number, with a point for decimals and no thousands separator",
    "tuple": lambda _: "a list, such as [a, b]",
    "dict": lambda _: "`key: value` pairs, indented on the lines below",
    "path": lambda _: "the path of a file",
    "string": lambda _: "a name or other text",
}


@cache
def _adapter() -> pydantic.TypeAdapter:
    settings = pydantic.ConfigDict(coerce_numbers_to_str=True)
    # Within a list, since pydantic takes settings for a TypedDict only from what surrounds it.
    listed: Any = types.GenericAlias(list, _section("Config", TOP_KEYS))
    return pydantic.TypeAdapter(listed, config=settings)


def json_schema() -> dict[str, Any]:
    """For editors that complete and check YAML."""
    schema = _adapter().json_schema()
    return {"$defs": schema["$defs"], **schema["items"]}


def checked_values(document: Document) -> dict[str, Any]:
    """The document's values in their settings' types, with paths made absolute."""
    try:
        return _adapter().validate_python([document.values], context=document.folder)[0]
    except pydantic.ValidationError as failure:
        # Of the alternatives that a key allows, the one that got furthest is the one meant.
        placed = ((_place(error, document.values), error) for error in failure.errors())
        place, error = max(placed, key=lambda pair: len(pair[0]))
        if error["type"] == "key":
            raise document.error(place, error["msg"]) from None
        expected = _EXPECTED.get(error["type"].split("_")[0], lambda error: error["msg"])(error)
        if error["type"] == "dict_type" and place and place[0] in _EXAMPLES:
            expected += f" or in braces, as in `{_EXAMPLES[str(place[0])]}`"
        given = "nothing" if error["input"] is None else f"{error['input']!r:.80}"
        raise document.error(place, f"it holds {given}. Give {expected}.") from None


def _place(error: ErrorDetails, values: Any) -> Place:
    """The error's location without the names that pydantic gives to alternatives."""
    place: list[str | int] = []
    for step in error["loc"][1:]:
        if isinstance(values, Mapping) and step in values:
            place.append(step)
            values = values[step]
    return (*place, error["ctx"]["key"]) if error["type"] == "key" else tuple(place)
