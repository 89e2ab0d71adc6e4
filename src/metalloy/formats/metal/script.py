"""Turns a METAL script into the analyses that it asks for, without reading any data."""

import difflib
import logging
import math
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from pathlib import Path

from metalloy.errors import InputError
from metalloy.formats.metal.plan import Analysis, Input

log = logging.getLogger(__name__)

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_FILTER = re.compile(
    r"(\S+?)\s*(<=|>=|==|!=|<>|<|>|=|\sISNOT\s|\sIS\s|\sIN(?=[\s(]))\s*(.+?)(\s+#.*)?", re.I
)
_COMPARISONS = {"IS": "=", "ISNOT": "!=", "<>": "!=", "IN": "in"}
_MAX_DECIMALS = 20
_MAX_SCRIPT_BYTES = 2**24


class _MistakeError(Exception):
    """In one command. The reader adds the place."""


class _Words:
    """The arguments of one command."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.left = [quoted or bare for quoted, bare in _WORD.findall(text)]

    @property
    def more(self) -> bool:
        return bool(self.left) and not self.left[0].startswith("#")

    def take(self, what: str) -> str:
        # A column may be named #CHROM, so here only a lone # starts a comment.
        if not self.left or self.left[0] in ("#", ""):
            raise _MistakeError(f"needs {what}.")
        return self.left.pop(0)

    def choose(self, *choices: str) -> str:
        word = self.take(" or ".join(choices))
        if choice := _expand(word, choices):
            return choice
        raise _MistakeError(f"does not take {word}. Give {' or '.join(choices)}.")

    def number(self, lowest: float, highest: float = math.inf) -> float:
        word = self.take("a number")
        try:
            if lowest <= float(word) < highest:
                return float(word)
        except ValueError:
            pass
        limit = f" and below {highest:g}" if highest < math.inf else ""
        raise _MistakeError(f"does not take {word}. Give a number of at least {lowest:g}{limit}.")


Command = Callable[[_Words], object]


def _expand(word: str, names: Iterable[str]) -> str | None:
    """The first of `names` that starts with `word`."""
    return next((name for name in names if name.startswith(word.upper())), None)


def read_script(path: str | Path) -> list[Analysis]:
    """`path` may be - for standard input. The files that it names are relative to the cwd."""
    reader = _Reader()
    reader.run(Path(path))
    if not reader.analyses:
        raise InputError(f"{path}: there is no ANALYZE, so nothing would be written. Add one.")
    if reader.unused:
        log.warning(
            f"{reader.unused.place}: no ANALYZE follows, so {reader.unused.path} is not used."
        )
    return reader.analyses


class _Reader:
    def __init__(self) -> None:
        self.analyses: list[Analysis] = []
        self.unused: Input | None = None
        self._input, self._analysis = Input(), Analysis()
        self._name, self._count = ("METAANALYSIS", ".TBL"), 0
        self._open: list[Path] = []
        self._place, self._ending = "", ""

        def label(*roles: str) -> Command:
            return partial(self._label, roles)

        def switch(target: object, name: str) -> Command:
            return partial(self._switch, target, name)

        # The order decides what an abbreviation means.
        self._commands: dict[str, Command] = {
            "ANALYZE": self._analyze,
            "ANALYSE": self._analyze,
            "MARKERLABEL": label("marker"),
            "ALLELELABELS": label("effect_allele", "other_allele"),
            "EFFECTLABEL": label("effect"),
            "STDERRLABEL": label("standard_error"),
            "PROCESSFILE": self._process,
            "PVALUELABEL": label("p_value"),
            "WEIGHTLABEL": label("n"),
            "FREQLABEL": label("effect_allele_frequency"),
            "FREQUENCYLABEL": label("effect_allele_frequency"),
            "STRANDLABEL": label("strand"),
            "CHROMOSOMELABEL": label("chromosome"),
            "POSITIONLABEL": label("base_pair_location"),
            "SEPARATOR": self._separator,
            "COLUMNCOUNTING": self._column_counting,
            "SCHEME": self._scheme,
            "DEFAULTWEIGHT": self._default_weight,
            "MINWEIGHT": self._min_weight,
            "AVERAGEFREQUENCY": switch(self._analysis, "average_frequency"),
            "MINMAXFREQUENCY": switch(self._analysis, "frequency_range"),
            "TRACKPOSITIONS": switch(self._analysis, "track_positions"),
            "USESTRAND": switch(self._input, "use_strand"),
            "VERBOSE": lambda words: words.choose("ON", "OFF"),
            "LOGPVALUE": switch(self._analysis, "log_p_value"),
            "GENOMICCONTROL": self._genomic_control,
            "OUTFILE": self._outfile,
            "OVERLAP": switch(self._analysis, "overlap"),
            "ZCUTOFF": lambda words: words.number(0),
            "FLIP": self._flip,
            "ADDFILTER": self._add_filter,
            "REMOVEFILTERS": lambda words: self._input.filters.clear(),
            "CUSTOMVARIABLE": self._custom_variable,
            "LABEL": self._custom_label,
            "EFFECT_PRINT_PRECISION": partial(self._decimals, "effect_decimals"),
            "STDERR_PRINT_PRECISION": partial(self._decimals, "error_decimals"),
            "MAXWARNINGS": lambda words: words.number(-math.inf),
            "CLEAR": self._clear,
            "SOURCE": lambda words: self.run(Path(words.take("a script's name"))),
            "RETURN": partial(self._end, "RETURN"),
            "HELP": lambda words: log.info(f"Commands: {', '.join(self._commands)}"),
            "QUIT": partial(self._end, "QUIT"),
            "EXIT": partial(self._end, "QUIT"),
        }

    def run(self, path: Path) -> None:
        if path.resolve() in self._open:
            raise _MistakeError(f"would run {path} within itself. Remove the line.")
        self._open.append(path.resolve())
        for number, line in enumerate(_lines(path), start=1):
            if line.strip() and not line.lstrip().startswith("#"):
                self._obey(f"{path}, line {number}", *line.split(maxsplit=1))
            if self._ending:
                break
        self._ending = self._ending.replace("RETURN", "")
        self._open.pop()

    def _obey(self, place: str, word: str, arguments: str = "") -> None:
        self._place, words = place, _Words(arguments.strip())
        if not (command := _expand(word, self._commands)):
            nearest = difflib.get_close_matches(word.upper(), self._commands, n=1)
            fix = f"Did you mean {nearest[0]}?" if nearest else "Start a comment with #."
            raise InputError(f"{place}: {word[:40]} is not a METAL command. {fix}")
        try:
            self._commands[command](words)
        except _MistakeError as mistake:
            raise InputError(f"{place}: {command} {mistake}") from None
        if words.more:
            log.warning(f"{place}: {command} ignores the rest, {' '.join(words.left)}.")

    def _label(self, roles: tuple[str, ...], words: _Words) -> None:
        for role in roles:
            self._input.labels[role] = words.take(f"{len(roles)} column name(s)")

    def _switch(self, target: object, name: str, words: _Words) -> None:
        setattr(target, name, words.choose("ON", "OFF") == "ON")

    def _decimals(self, name: str, words: _Words) -> None:
        setattr(self._analysis, name, int(words.number(0, _MAX_DECIMALS + 1)))

    def _separator(self, words: _Words) -> None:
        self._input.separator = words.choose("WHITESPACE", "COMMAS", "TABS", "BOTH")

    def _column_counting(self, words: _Words) -> None:
        self._input.lenient = words.choose("STRICT", "LENIENT") == "LENIENT"

    def _scheme(self, words: _Words) -> None:
        self._analysis.by_sample_size = words.choose("SAMPLESIZE", "STDERR") == "SAMPLESIZE"

    def _default_weight(self, words: _Words) -> None:
        self._input.default_weight, self._input.own_weight = words.number(0), True

    def _min_weight(self, words: _Words) -> None:
        self._analysis.min_weight = words.number(0)

    def _genomic_control(self, words: _Words) -> None:
        if words.more and not words.left[0][:1].isalpha():
            self._input.genomic_control = words.number(0)
        elif (choice := words.choose("ON", "OFF", "LIST")) == "LIST":
            self._input.genomic_control = Path(words.take("a file of marker names"))
        else:
            self._input.genomic_control = choice == "ON"

    def _flip(self, words: _Words) -> None:
        self._input.flip = words.choose("ON", "OFF") == "ON" if words.more else not self._input.flip

    def _add_filter(self, words: _Words) -> None:
        if not (match := _FILTER.fullmatch(words.text)):
            raise _MistakeError("needs a column, a comparison and a value, such as INFO > 0.3.")
        column, written, value = match[1], match[2].strip().upper(), match[3]
        if written == "IN":
            value = ",".join(re.findall(r"[^\s,()]+", value))
        self._input.filters.append(f"{column} {_COMPARISONS.get(written, written)} {value}")
        words.left.clear()

    def _custom_variable(self, words: _Words) -> None:
        name = words.take("a name")
        if name.upper() not in self._input.custom_labels:
            self._analysis.custom_variables.append(name)
            self._input.custom_labels[name.upper()] = name

    def _custom_label(self, words: _Words) -> None:
        name = words.take("a variable, AS and a column")
        if name.upper() not in self._input.custom_labels:
            raise _MistakeError(f"does not know {name}. Put CUSTOMVARIABLE {name} before it.")
        words.choose("AS")
        self._input.custom_labels[name.upper()] = words.take("a column after AS")

    def _outfile(self, words: _Words) -> None:
        prefix = words.take("a prefix and a suffix")
        suffix = words.take("a suffix") if words.more else None
        if suffix is None:
            ending = re.search(r"(\.[A-Za-z]\w*)?(\.gz)?$", prefix)
            suffix = ending[0] if ending else ""
            prefix = prefix.removesuffix(suffix)
        self._name, self._count = (prefix, suffix), 0

    def _process(self, words: _Words) -> None:
        self._input.path, self._input.place = Path(words.take("a file name")), self._place
        self.unused = deepcopy(self._input)
        self._analysis.inputs.append(self.unused)
        self._input.own_weight = False

    def _analyze(self, words: _Words) -> None:
        analysis = deepcopy(self._analysis)
        if not analysis.inputs:
            raise _MistakeError("has no files to pool. Put PROCESSFILE lines before it.")
        if analysis.overlap and not analysis.by_sample_size:
            raise _MistakeError("can correct for OVERLAP only under SCHEME SAMPLESIZE.")
        analysis.heterogeneity = words.more and bool(words.choose("HETEROGENEITY"))
        self._count += 1
        analysis.out, analysis.place = Path(str(self._count).join(self._name)), self._place
        self.analyses.append(analysis)
        self.unused = None

    def _clear(self, words: _Words) -> None:
        self._analysis.inputs.clear()
        self._analysis.custom_variables.clear()
        self._input.custom_labels.clear()
        self._input.filters.clear()

    def _end(self, how: str, words: _Words) -> None:
        self._ending = how


def _lines(path: Path) -> list[str]:
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            content = file.read(_MAX_SCRIPT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if len(content) > _MAX_SCRIPT_BYTES or b"\0" in content:
        raise InputError(f"{path}: this is not a METAL script. Give a UTF-8 text file under 16 MB.")
    return content.decode("utf-8-sig", "surrogateescape").splitlines()
