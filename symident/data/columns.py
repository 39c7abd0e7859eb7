"""Give the cells of one column a meaning: missing, a number, a level or a count.

A cell is never guessed at. One that is not what the model expects is named, with its row.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from symident.data.sample import Floats
from symident.data.table import Table, fold
from symident.errors import InputError, did_you_mean
from symident.model.names import listing

MISSING = frozenset({"", "na", "nan", "#n/a", "<na>"})
"""The texts that mean a missing value, in any letter case, unless they are a declared level."""

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?")
_FRACTION = re.compile(r"([-+]?[0-9]{1,300}) ?/ ?([0-9]{1,300})")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_THOUSANDS = re.compile(r"[-+]?[0-9]{1,3}([., '][0-9]{3})+([.,][0-9]+)?")
_SURELY_DECIMAL = re.compile(r"[.,](?![0-9]{3}\b)")
_TRUTH = {"true": 1.0, "false": 0.0}
_CODE = re.compile(
    r"\W*|-[0-9]|-?(9+[0-9]|77+|88+)([.,]9+)?|\.[a-z]|n[./ ]?[ad]\.?|null|none|nil|dk|-?inf|#.*"
    r"|.*(missing|unknown|refus|declin|n.t know|no answer|no response|not (app|ava|ans|rec|sta)).*"
)
"""What people write for a missing value. Only for these is `--na` offered, as it drops a value."""

_ANSWERS = {"no": 0.0, "n": 0.0, "false": 0.0, "yes": 1.0, "y": 1.0, "true": 1.0}

Mask = NDArray[np.bool_]


class Column:
    """A column's distinct cells, each read once, and which of them each row holds."""

    def __init__(self, table: Table, name: str, codes: Iterable[str] = ()) -> None:
        """The codes are further values that mean missing."""
        series = table.column(name)
        self.name: str = series.name
        self.rows: NDArray[np.int64] = series.index.to_numpy(dtype=np.int64)
        self.codes = tuple(map(fold, codes))
        self._series = series
        self._labels = table.labels.get(self.name, {})
        self._table = table
        self._separator = table.separator

    @cached_property
    def _factors(self) -> tuple[NDArray[np.intp], list[Any]]:
        try:
            which, distinct = pd.factorize(self._series)
        except TypeError:
            raise InputError(f"Column {self.name} holds lists. Give each cell one value.") from None
        return which, distinct.tolist()

    @property
    def cells(self) -> list[Any]:
        """The distinct cells that are not empty, in order of appearance."""
        return self._factors[1]

    def spread(self, values: Any, empty: Any = np.nan) -> Any:
        """Return a value for each row, from one for each distinct cell."""
        return np.append(values, empty)[self._factors[0]]

    def label(self, cell: Any) -> str | None:
        return self._labels.get(cell)

    def is_coded(self, cell: Any) -> bool:
        """Say whether the user named this cell, or its value label, as missing."""
        return any(self._spells(cell, code) for code in self.codes)

    def holds(self, code: str) -> bool:
        if code not in self.codes:
            return False
        quick = self._series.astype(object).isin([code, *self._stored(code)]).any()
        return quick or any(self._spells(cell, code) for cell in self.cells)

    def is_missing(self, cell: Any) -> bool:
        is_marker = fold(cell) in MISSING and not (fold(cell) == "na" and self.has_na_category)
        return is_marker or self.is_coded(cell)

    @cached_property
    def has_na_category(self) -> bool:
        """Whether NA is a category like the others, beside the column's own missing values."""
        return self._has_na_among_words and self._is_categorical and self._has_gaps

    @property
    def has_doubtful_na(self) -> bool:
        """Whether there is one sign, but not both, that NA is a value such as North America."""
        return self._has_na_among_words and self._is_categorical != self._has_gaps

    @property
    def _has_na_among_words(self) -> bool:
        texts = [fold(cell) for cell in self.cells if isinstance(cell, str)]
        return "na" in texts and any(t not in MISSING and math.isnan(number(t)) for t in texts)

    @property
    def _is_categorical(self) -> bool:
        return isinstance(self._series.dtype, pd.CategoricalDtype)

    @property
    def _has_gaps(self) -> bool:
        gaps = self._series.isna().to_numpy()
        if self._table.typed_by_hand:  # An empty row may be only spacing.
            gaps = gaps & ~self._table.empty_rows()
        return bool(gaps.any())

    def numbers(self, may_be_missing: bool = True) -> Floats:
        """Return each row's number, and NaN where it is missing."""
        values = self._plain_numbers()
        if values is None:
            present = [not self.is_missing(cell) for cell in self.cells]
            read = np.where(present, [number(cell) for cell in self.cells], np.nan)
            bad = np.isnan(read) & np.array(present, dtype=bool)
            grouped = bad.any() and _THOUSANDS.fullmatch(fold(self.cells[bad.argmax()]))
            advice = "Remove the thousands separators." if grouped else ""
            self.refuse(
                self.spread(bad, False),
                "which is not a number",
                advice,
                may_be_missing and not grouped,
            )
            values = self.spread(read)
            self._refuse_ambiguous(self.cells)
        self.refuse(np.isinf(values), "which is not a finite number", coded=may_be_missing)
        return values

    def levels(self, levels: Sequence[str], advice: str = "") -> Floats:
        """Return the position of each row's level, and NaN where it is missing."""
        cells = self.cells
        named = [self._position(self.label(cell) or cell, cell, levels) for cell in cells]
        bare = [self._position(cell, cell, levels) for cell in cells] if self._labels else named
        readings = [named, bare]
        if tuple(levels) == ("0", "1"):
            shown = (self.label(cell) or cell for cell in cells)
            readings.append(
                [answer(s) if k is None else k for s, k in zip(shown, named, strict=True)]
            )
        found = min(readings, key=lambda positions: positions.count(None))
        if None in found:
            cell = cells[found.index(None)]
            guess = "" if levels[0].isdigit() else did_you_mean(str(cell), levels)
            self.refuse(
                self.spread([position is None for position in found], False),
                f"which is not a level: the model has {listing(levels)}",
                guess.strip() or advice,
                coded=True,
            )
        values: Floats = self.spread(np.array(found, dtype=float))
        return values

    def amounts(self, what: str) -> tuple[Floats, Mapping[float, Fraction]]:
        """Return counts or weights, and the exact value of those written as fractions."""
        values = self.numbers(may_be_missing=False)
        if what == "count" and self.name in self._table.merged:
            raise InputError(
                f"Column {self.name}, row {self._table.merged[self.name]} is merged with the row "
                "below, so its count may be of each row or of all together. Unmerge it, and give "
                "each row its own count."
            )
        self.refuse(np.isnan(values), f"and every row needs a {what}", "Fill it in.")
        self.refuse(values < 0, f"and a {what} cannot be negative")
        if not values.any():
            raise InputError(f"Every {what} in column {self.name} is zero, so there are no data.")
        if not math.isfinite(sum(values.tolist())):
            raise InputError(f"The {what}s in column {self.name} are too large to add up.")
        written = () if self._plain_numbers() is not None else map(_fraction, self.cells)
        return values, {float(value): value for value in written if value is not None}

    def refuse(self, bad: Mask, why: str, advice: str = "", coded: bool = False) -> None:
        """Raise an error about the first bad row, if there is one."""
        if bad.any():
            self._fail(int(bad.argmax()), int(bad.sum()) - 1, why, advice, coded)

    def _spells(self, cell: Any, code: str) -> bool:
        spellings = (fold(cell), fold(self.label(cell) or cell))
        return code in spellings or number(cell) in self._stored(code)

    def _stored(self, code: str) -> list[float]:
        """Return the numbers that a code can have become: 9999.9 is 9999.90039... in 32 bits."""
        value = number(code)
        if math.isnan(value):
            return []
        dtype = self._series.dtype
        dtype = dtype.categories.dtype if self._is_categorical else dtype
        is_single = dtype.kind == "f" and dtype.itemsize == 4
        # A fraction keeps that error when it is widened again, and is then no other number.
        if abs(value) < 1e38 and (is_single or not value.is_integer()):
            return [value, float(np.float32(value))]
        return [value]

    def _fail(self, k: int, others: int, why: str, advice: str, coded: bool) -> NoReturn:
        cell = self._series.iloc[k]
        text = "" if pd.isna(cell) else show(cell)
        label = f" ({self.label(cell)})" if text and self.label(cell) else ""
        holds = f"holds {text[:40]!r}{label}" if text else "is empty"
        sentences = [f"Column {self.name}, row {self.rows[k]} {holds}, {why}."]
        if others:
            sentences.append(f"The same goes for {others:,} more row{'s' * (others > 1)}.")
        if advice:
            sentences.append(advice)
        code = " ".join(text.split())
        if coded and code.isprintable() and len(code) <= 40 and self._is_like_code(cell):
            sentences.append(f'If it means missing, add --na "{self.name}={code}".')
        raise InputError(" ".join(sentences))

    def _is_like_code(self, cell: Any) -> bool:
        texts = (fold(show(cell)), fold(self.label(cell) or cell))
        return any(text in MISSING or _CODE.fullmatch(text) for text in texts)

    def _plain_numbers(self) -> Floats | None:
        """Read the whole column at once, where every cell is a plain number, empty or NA."""
        series = self._series
        if self._labels:
            return None
        if series.dtype.kind in "biuf":
            values: Floats | None = series.to_numpy(dtype=float, na_value=np.nan, copy=True)
        else:
            values = self._parse_text() if self._separator else None
        if values is not None:
            values[np.isin(values, [v for code in self.codes for v in self._stored(code)])] = np.nan
        return values

    def _parse_text(self) -> Floats | None:
        cells = self._series.to_numpy(dtype=object)
        words = [spell(word) for word in (*MISSING, *self.codes) for spell in (str, str.upper)]
        present = ~self._series.isin([None, "NaN", *words]).to_numpy()
        text = "\n".join(cells[present].tolist())
        doubtful = "," if "," in text else "." if self._separator == ";" and "." in text else ""
        if (
            text.encode().translate(None, b"0123456789+-.,eE \n")
            or (doubtful == "," and "." in text)
            or (doubtful and not _SURELY_DECIMAL.search(text))
        ):
            return None
        values = np.full(len(cells), np.nan)
        try:
            values[present] = list(map(float, text.replace(",", ".").split("\n")))
        except ValueError:
            return None
        return values

    def _refuse_ambiguous(self, cells: Sequence[Any]) -> None:
        """Refuse 1,234, and 1.234 among semicolons, unless another cell shows what it means."""
        texts = [c.strip() if isinstance(c, str) and not self.is_missing(c) else "" for c in cells]
        commas, points = ([mark in text for text in texts] for mark in ",.")
        if any(commas) and any(points):
            self.refuse(
                self.spread(min(commas, points, key=sum), False),
                "and the column has both commas and points in its numbers",
                "Use one decimal mark, and no thousands separator.",
            )
        marked = commas if any(commas) or self._separator != ";" else points
        if all(_GROUPED.fullmatch(text) for text, on in zip(texts, marked, strict=True) if on):
            self.refuse(
                self.spread(marked, False),
                "whose mark may be a decimal mark or a thousands separator",
                "Remove thousands separators, or write a fourth decimal.",
            )

    def _position(self, shown: Any, cell: Any, levels: Sequence[str]) -> float | None:
        if self.is_coded(cell):
            return math.nan
        text = show(shown)
        if text in levels:
            return levels.index(text)
        if text not in ("NA", ""):
            for key in (fold, number):
                own = key(shown)
                same = [k for k, level in enumerate(levels) if key(level) == own]
                if len(same) == 1:
                    return same[0]
            same = [k for k, level in enumerate(levels) if number(shown) in self._stored(level)]
            if len(same) == 1:
                return same[0]
        return math.nan if self.is_missing(text) else None


def answer(cell: Any) -> float | None:
    """Return 0 for a cell that says no, and 1 for one that says yes."""
    return _ANSWERS.get(fold(cell))


def number(cell: Any) -> float:
    """Return the number that a cell is or spells, or else NaN."""
    if isinstance(cell, int | float) and abs(cell) < 1e308:
        return float(cell)
    text = fold(cell).replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(text):
        return float(text.replace(",", "."))
    exact = _fraction(text)
    return _TRUTH.get(text, math.nan) if exact is None else float(exact)


def show(cell: Any) -> str:
    """Write a cell as its owner would: 99, not 99.0."""
    whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15
    return str(int(cell)) if whole else str(cell).strip()


def _fraction(cell: Any) -> Fraction | None:
    match = _FRACTION.fullmatch(fold(cell))
    return Fraction(int(match[1]), int(match[2])) if match and int(match[2]) else None
