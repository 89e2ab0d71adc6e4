"""Write the config's JSON schema and the key tables of docs/config.md from the settings.

python -m scripts.config_reference
"""

import json
import typing
from pathlib import Path

from metalloy.workflow import schema

ROOT = Path(__file__).parents[1]
SCHEMA = ROOT / "workflow" / "schemas" / "config.schema.json"
PAGE = ROOT / "docs" / "config.md"
MARK = "<!-- The rest is written by `python -m scripts.config_reference`. -->\n"


def contents() -> dict[Path, str]:
    tables = (_table(name, keys) for name, keys in schema.SECTIONS.items())
    return {
        SCHEMA: json.dumps(schema.json_schema(), indent=2) + "\n",
        PAGE: PAGE.read_text().partition(MARK)[0] + MARK + "".join(tables),
    }


def _table(section: str, keys: dict[str, schema.Key]) -> str:
    top = keys is schema.TOP_KEYS
    lines = ["", f"### {section.capitalize() if top else f'`{section}`'}", ""]
    if keys is schema.COHORT_KEYS:
        names = list(schema.DATA_KEYS)
        lines += [f"The top level's keys from `{names[0]}` to `{names[-1]}`, and these:", ""]
        keys = {name: key for name, key in keys.items() if name not in names}
    lines += ["| Key | Default | Meaning |", "|---|---|---|"]
    lines += [f"| `{name}` | {_default(key)} | {_meaning(key)} |" for name, key in keys.items()]
    return "\n".join(lines) + "\n"


def _default(key: schema.Key) -> str:
    if key.default in (None, ()):
        return ""
    text = f"{key.default:g}" if isinstance(key.default, float) else str(key.default)
    return f"`{text.lower() if isinstance(key.default, bool) else text}`"


def _meaning(key: schema.Key) -> str:
    hints = (key.hint, *typing.get_args(key.hint))
    literals = (hint for hint in hints if typing.get_origin(hint) is typing.Literal)
    choices = ", ".join(f"`{choice}`" for hint in literals for choice in typing.get_args(hint))
    return key.description.replace("|", "\\|") + (choices and f" One of {choices}.")


if __name__ == "__main__":
    for path, text in contents().items():
        path.write_text(text)
