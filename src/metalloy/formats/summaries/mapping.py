"""Which column of a header plays which role."""

import difflib
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from metalloy.errors import InputError
from metalloy.formats.summaries.dialects import COMMON, DIALECTS, GENERIC, NONE, Dialect

_BY_NAME = {dialect.name: dialect for dialect in (*DIALECTS, GENERIC, NONE)}
# Names that are certain enough to mark a line as the header.
KNOWN_NAMES = frozenset(word for words in COMMON.values() for word in words.split()) | {
    "effect_allele",
    "other_allele",
    "allele1",
    "p_value",
}
_ALLELES_FIX = "--columns effect_allele=HEADER --columns other_allele=HEADER (`columns`)"
_NUMBERED_ALLELES = ("allele_?1 a1", "allele_?[02] a[02]")
_FIRST_ALLELE_FREQUENCY = "freq1 a1_?fre?q af1 af_?allele1 freq_?allele1"
_SECOND_ALLELE_STATISTIC = "freq2 a2_?(fre?q|af) af2 fre?q_a2 (af|ac|freq|beta)_(a2|allele2)"


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def find_columns(pattern: str, headers: Sequence[str]) -> list[int]:
    """The columns that match the best part of `pattern` that any matches."""
    keys = list(map(header_key, headers))
    for expression in map(re.compile, pattern.split()):
        if found := [i for i, key in enumerate(keys) if expression.fullmatch(key)]:
            return found
    return []


def find_dialect(headers: Sequence[str], name: str | None, label: str) -> Dialect:
    if name is not None:
        if name.lower() not in _BY_NAME:
            raise InputError(f"{label}: no dialect is called {name}. Use {', '.join(_BY_NAME)}.")
        return _BY_NAME[name.lower()]
    for dialect in DIALECTS:
        if all(find_columns(part, headers) for part in dialect.signature.split()):
            return dialect
    return GENERIC


def column_index(header: str, headers: Sequence[str], label: str) -> int:
    """The column that a user named, in any letter case."""
    for form in (str, str.casefold, header_key):
        if found := [i for i, name in enumerate(headers) if form(name) == form(header)]:
            return found[0]
    raise InputError(f"{label}: there is no column {header}. The header has {', '.join(headers)}.")


def map_roles(
    headers: Sequence[str], dialect: Dialect, chosen: Mapping[str, str], label: str
) -> dict[str, int]:
    """Each role's column: as the user chose, else by the dialect, else by a common name."""
    given = {_role(name, label): header for name, header in chosen.items()}
    roles = {role: column_index(header, headers, label) for role, header in given.items() if header}
    if roles.keys() & {"beta", "odds_ratio"}:
        given = {"beta": "", "odds_ratio": ""} | given
    if roles.keys() & {"p_value", "neg_log_10_p_value"}:
        given = {"p_value": "", "neg_log_10_p_value": ""} | given
    patterns = {**dialect.roles, **{r: p for r, p in COMMON.items() if r not in dialect.roles}}
    for role, pattern in patterns.items():
        taken = {index for other, index in roles.items() if other != "sign"}
        found = [index for index in find_columns(pattern, headers) if index not in taken]
        if role in given or not found:
            continue
        if len(found) > 1:
            names = " and ".join(f"{headers[i]} (column {i + 1})" for i in found)
            raise InputError(
                f"{label}: {names} could each be the {role}. "
                f"Rename one, or choose with --columns {role}=HEADER (`columns`)."
            )
        roles[role] = found[0]
    _settle_alleles(roles, headers, given, guessed=dialect is GENERIC, label=label)
    if roles.keys() & {"beta", "odds_ratio", "z"} and "sign" not in given:
        roles.pop("sign", None)
    return {role: roles[role] for role in COMMON if role in roles}


def _role(name: str, label: str) -> str:
    """A role by its own name or a common one, such as `se`."""
    if name in COMMON:
        return name
    for role, pattern in COMMON.items():
        if find_columns(pattern, [name]):
            return role
    nearest = difflib.get_close_matches(name, COMMON, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"Use one of {', '.join(COMMON)}."
    raise InputError(f"{label}: {name} is not a role that a column can have. {hint}")


def _settle_alleles(
    roles: dict[str, int],
    headers: Sequence[str],
    given: Mapping[str, str],
    guessed: bool,
    label: str,
) -> None:
    """Complete the pair of alleles where the header leaves no doubt, and refuse the rest."""
    pair = {"effect_allele", "other_allele"}
    numbered = [find_columns(pattern, headers) for pattern in _NUMBERED_ALLELES]
    if guessed and all(numbered):
        (first, *_), (second, *_) = numbered
        told = headers[second].endswith("0") or find_columns(_FIRST_ALLELE_FREQUENCY, headers)
        if told and not roles.keys() & pair:
            roles["effect_allele"] = first
        if "effect_allele" in roles and not pair <= roles.keys() | given.keys():
            partner = {first: second, second: first}.get(roles["effect_allele"])
            roles |= {} if partner is None else {"other_allele": partner}
    if not {"ref", "alt"} <= roles.keys():
        roles.pop("ref", None)
        roles.pop("alt", None)
    elif not roles.keys() & pair and not all(numbered):
        roles |= {"effect_allele": roles["alt"], "other_allele": roles["ref"]}
    if "effect_allele" not in roles:
        raise InputError(
            f"{label}: the header does not show which column holds the effect allele, and tools "
            f"differ on names such as Allele1. It has {', '.join(headers)}. "
            f"Say which with {_ALLELES_FIX}."
        )
    bare = header_key(headers[roles["effect_allele"]]) == "a1" and "effect_allele" not in given
    if guessed and bare and (rival := find_columns(_SECOND_ALLELE_STATISTIC, headers)):
        raise InputError(
            f"{label}: A1 is usually the effect allele, but {headers[rival[0]]} describes A2. "
            f"Say which is meant with {_ALLELES_FIX}."
        )
