"""Where the Snakefile and its companions are: inside an installed package, or in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = _PACKAGE / "_bundle" if (_PACKAGE / "_bundle").is_dir() else _PACKAGE.parents[1]

SNAKEFILE = _ROOT / "Snakefile"
PROFILES = _ROOT / "workflow" / "profiles"
EXAMPLE_CONFIG = _ROOT / "config" / "config.yaml"
