"""Give the cells of one column a meaning: missing, a number, a level or a count.

A cell is never guessed at. One that is not what the model expects is named, with its row.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from symident.data.reading import Codes
from symident.data.table import DataTable, fold
from symident.errors import InputError, did_you_mean
from symident.model.names import listing
from symident.numerics.arrays import Bools, Floats, Ints

MISSING = frozenset({"", "na", "nan", "#n/a", "<na>"})
"""The texts that mean a missing value, in any letter case, unless they are a declared level."""

_FRACTION = re.compile(r"([-+]?[0-9]{1,300}) ?/ ?([0-9]{1,300})")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}([., '][0-9]{3})+([.,][0-9]+)?")
_NUMERIC = "biuf"
"""The kinds of dtype that hold no text."""
_EVERY_DIGIT = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
"""Before 3.1, pandas reads only 17 digits unless it is told, and counts leading zeros."""
_TRUTH = {"true": 1.0, "false": 0.0}
_CODE = re.compile(
    r"\W*|-[0-9]|-?(9+[0-9]|77+|88+)([.,]9+)?|\.[a-z]|n[./ ]?[ad]\.?|null|none|nil|dk|-?inf|#.*"
    r"|.*(missing|unknown|refus|declin|n.t know|no answer|no response|not (app|ava|ans|rec|sta)).*"
)
"""What people write for a missing value. Only for these is `--na` offered, as it drops a value."""

_ANSWERS = {"no": 0.0, "n": 0.0, "false": 0.0, "yes": 1.0, "y": 1.0, "true": 1.0}


class Column:
    """A column's distinct cells, each read once, and which of them each row holds."""

    def __init__(self, table: DataTable, name: str, codes: Iterable[str] = ()) -> None:
        """The codes are further values that mean missing."""
        series = table.column(name)
        self.name: str = series.name
        self.rows: Ints = series.index.to_numpy(dtype=np.int64)
        self.codes = tuple(map(fold, codes))
        is_category = isinstance(series.dtype, pd.CategoricalDtype)
        self.categories: pd.Index | None = series.dtype.categories if is_category else None
        self.is_ordered: bool = is_category and series.dtype.ordered
        self._series = series
        self._labels = table.labels.get(self.name, {})
        self._table = table

    @cached_property
    def _factors(self) -> tuple[Ints, list[object]]:
        try:
            which, distinct = pd.factorize(self._series)
        except TypeError:
            raise InputError(f"Column {self.name} holds lists. Give each cell one value.") from None
        return which, distinct.tolist()

    @property
    def cells(self) -> list[object]:
        """The distinct cells that are not empty, in order of appearance."""
        return self._factors[1]

    def spread(self, values: ArrayLike, empty: float = np.nan) -> NDArray[Any]:
        """Return a value for each row, from one for each distinct cell."""
        return np.append(values, empty)[self._factors[0]]

    def label(self, cell: object) -> str | None:
        return self._labels.get(cell)

    def is_coded(self, cell: object) -> bool:
        """Say whether the user named this cell, or its value label, as missing."""
        return any(self._spells(cell, code) for code in self.codes)

    def holds(self, code: str) -> bool:
        if code not in self.codes:
            return False
        quick = self._series.astype(object).isin([code, *self._stored(code)]).any()
        return quick or any(self._spells(cell, code) for cell in self.cells)

    def is_missing(self, cell: object) -> bool:
        is_value = fold(cell) == "na" and self.signs_that_na_is_a_value == 2
        return (fold(cell) in MISSING and not is_value) or self.is_coded(cell)

    @property
    def is_empty(self) -> Bools:
        return np.asarray(self._series.isna())

    @cached_property
    def signs_that_na_is_a_value(self) -> int:
        """NA among words may be North America. The signs are a category, and empty cells too."""
        texts = [fold(cell) for cell in self.cells if isinstance(cell, str)]
        if "na" not in texts or all(t in MISSING or not math.isnan(number(t)) for t in texts):
            return 0
        gaps = self.is_empty
        if self._table.typed_by_hand:  # An empty row may be only spacing.
            gaps = gaps & ~self._table.empty_rows()
        return [self.categories is not None, bool(gaps.any())].count(True)

    def numbers(self, may_be_missing: bool = True) -> Floats:
        """Return each row's number, and NaN where it is missing."""
        values = self._plain_numbers
        if values is None:
            present = np.array([not self.is_missing(cell) for cell in self.cells], dtype=bool)
            read = np.where(present, [number(cell) for cell in self.cells], np.nan)
            bad = self.spread(np.isnan(read) & present, False)
            if bad.any() and _THOUSANDS.fullmatch(fold(self._series.iloc[bad.argmax()])):
                self.refuse(bad, "which is not a number", "Remove the thousands separators.")
            self.refuse(bad, "which is not a number", coded=may_be_missing)
            values = self.spread(read)
        if self._series.dtype.kind not in _NUMERIC:
            self._refuse_ambiguous_marks(~np.isnan(values))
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
        best = min(readings, key=lambda positions: positions.count(None))
        if None in best:
            cell = cells[best.index(None)]
            guess = "" if levels[0].isdigit() else did_you_mean(str(cell), levels)
            self.refuse(
                self.spread([position is None for position in best], False),
                f"which is not a level: the model has {listing(levels)}",
                guess.strip() or advice,
                coded=True,
            )
        values: Floats = self.spread(np.array(best, dtype=float))
        return values

    def groups(self, what: str) -> Ints:
        """Number the ids, strata or clusters from 0. Spaces around a name do not count."""
        names = pd.Series([show(cell) for cell in self.cells], dtype=object)
        small = names.str.lower()
        gaps = self.spread(small.isin(MISSING), True)
        self.refuse(gaps, f"and every row needs {what}", "Fill it in.")
        plain = small.str.replace(r"^0*(\d+)(\.0*)?$", r"\1", regex=True)
        self.refuse(
            self.spread(plain.duplicated() & ~names.duplicated(), False),
            "which differs from an earlier value only in letter case or in idle zeros",
            "Spell them alike if they are one, and otherwise rename either.",
        )
        groups: Ints = self.spread(pd.factorize(names)[0], 0)
        return groups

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
        written = () if self._plain_numbers is not None else map(_fraction, self.cells)
        return values, {float(value): value for value in written if value is not None}

    def refuse(self, bad: Bools, why: str, advice: str = "", coded: bool = False) -> None:
        """Raise an error about the first bad row, if there is one."""
        if not bad.any():
            return
        k, others = int(bad.argmax()), int(bad.sum()) - 1
        cell = self._series.iloc[k]
        text = "" if pd.isna(cell) else show(cell)
        label = f" ({self.label(cell)})" if text and self.label(cell) else ""
        holds = f"holds {text[:40]!r}{label}" if text else "is empty"
        sentences = [f"{self._place(self.rows[k], holds)}, {why}."]
        if others:
            sentences.append(f"The same goes for {others:,} more row{'s' if others > 1 else ''}.")
        if advice:
            sentences.append(advice)
        code = " ".join(text.split())
        if coded and code.isprintable() and len(code) <= 40 and self._is_like_code(cell):
            visit = self._table.long and self._table.long.visits.get(self.name)
            name = visit.column if visit else self.name
            sentences.append(f'If it means missing, add --na "{name}={code}".')
        raise InputError(" ".join(sentences))

    def _place(self, row: int, holds: str) -> str:
        """Say what a cell holds, by its column and row in the user's own table."""
        long = self._table.long
        if long is None:
            return f"Column {self.name}, row {row} {holds}"
        visit, source = long.visits.get(self.name), long.rows.at[row, self.name]
        if visit and not source:
            unit = f"{long.id} {show(self._table.frame.at[row, long.id])}"
            return f"{unit}, from row {row}, has no row at {long.time} {visit.time}"
        return f"Column {visit.column if visit else self.name}, row {source} {holds}"

    def _spells(self, cell: object, code: str) -> bool:
        spellings = (fold(cell), fold(self.label(cell) or cell))
        return code in spellings or number(cell) in self._stored(code)

    def _stored(self, code: str) -> list[float]:
        """Return the numbers that a code can have become: 9999.9 is 9999.90039... in 32 bits."""
        value = number(code)
        if math.isnan(value):
            return []
        dtype = (self._series if self.categories is None else self.categories).dtype
        is_single = dtype.kind == "f" and dtype.itemsize == 4
        # A fraction keeps that error when it is widened again, and is then no other number.
        if abs(value) < 1e38 and (is_single or not value.is_integer()):
            return [value, float(np.float32(value))]
        return [value]

    def _is_like_code(self, cell: object) -> bool:
        texts = (fold(show(cell)), fold(self.label(cell) or cell))
        return any(text in MISSING or _CODE.fullmatch(text) for text in texts)

    @cached_property
    def _plain_numbers(self) -> Floats | None:
        """The whole column read at once, if every cell is a plain number, empty or NA."""
        if self._series.dtype.kind in _NUMERIC and not self._labels:
            values: Floats = self._series.to_numpy(dtype=float, na_value=np.nan, copy=True)
        elif self._table.separator:
            values = np.empty(len(self.rows))
            try:
                values[:] = _decimals(self._series.to_numpy(na_value=""), [*MISSING, *self.codes])
            except ValueError:
                return None
        else:
            return None
        values[np.isin(values, [v for code in self.codes for v in self._stored(code)])] = np.nan
        return values

    def _refuse_ambiguous_marks(self, present: Bools) -> None:
        """Refuse 1,234, and 1.234 among semicolons, unless another cell shows what it means."""
        cells = self._series.to_numpy()[present].tolist()
        texts = cells if self._table.separator else [c if isinstance(c, str) else "" for c in cells]
        joined = "".join(texts)

        def rows_with(mark: str) -> Bools:
            rows = present.copy()
            rows[present] = [mark in text for text in texts]
            return rows

        if "," in joined and "." in joined:
            self.refuse(
                min(rows_with(","), rows_with("."), key=np.count_nonzero),
                "and the column has both commas and points in its numbers",
                "Use one decimal mark, and no thousands separator.",
            )
        mark = "." if self._table.separator == ";" and "," not in joined else ","
        if mark in joined and may_mark_thousands(texts, mark):
            self.refuse(
                rows_with(mark),
                "whose mark may be a decimal mark or a thousands separator",
                "Remove thousands separators, or write a fourth decimal.",
            )

    def _position(self, shown: object, cell: object, levels: Sequence[str]) -> float | None:
        if self.is_coded(cell):
            return math.nan
        text = show(shown)
        if text in levels:
            return levels.index(text)
        if text not in ("NA", ""):
            for key in (fold, number):
                spelling = key(shown)
                same = [k for k, level in enumerate(levels) if key(level) == spelling]
                if len(same) == 1:
                    return same[0]
            same = [k for k, level in enumerate(levels) if number(shown) in self._stored(level)]
            if len(same) == 1:
                return same[0]
        return math.nan if self.is_missing(text) else None


def is_filled(table: DataTable, name: str) -> bool:
    if table.find(name) is None:
        return False
    column = Column(table, name)
    return not all(map(column.is_missing, column.cells))


def named_codes(na: Codes) -> list[tuple[str, str]]:
    """Return each code for a missing value after its column, which is "" for every column."""
    if isinstance(na, Mapping):
        return [(str(name), show(code)) for name in na for code in _listed(na[name])]
    parts = (show(code).rpartition("=") for code in _listed(na))
    return [(name, code) for name, _, code in parts]


def codes_for(name: str, na: Codes) -> list[str]:
    """Return the codes for a missing value that hold in a column."""
    return [code for at, code in named_codes(na) if fold(at) in ("", fold(name))]


def may_mark_thousands(texts: Iterable[str], mark: str) -> bool:
    """Say whether some numbers have a mark, and none shows that it is a decimal mark."""
    marked = [text.strip() for text in texts if mark in text]
    return bool(marked) and all(map(_THOUSANDS.fullmatch, marked))


def _listed(codes: object) -> list[object]:
    if codes is None:
        return []
    return list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]


def answer(cell: object) -> float | None:
    """Return 0 for a cell that says no, and 1 for one that says yes."""
    return _ANSWERS.get(fold(cell))


def number(cell: object) -> float:
    """Return the number that a cell is or spells, or else NaN."""
    if isinstance(cell, int | float) and abs(cell) < 1e308:
        return float(cell)
    text = fold(cell).replace("\N{MINUS SIGN}", "-")
    if "_" in text or "n" in text:  # Python would read 1_000, inf and nan.
        return math.nan
    try:
        return float(text.replace(",", "."))
    except ValueError:
        exact = _fraction(text)
        return _TRUTH.get(text, math.nan) if exact is None else float(exact)


def show(cell: object) -> str:
    """Write a cell as its owner would: 99, not 99.0."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    return str(cell).strip()


def _decimals(cells: NDArray[np.object_], missing: Sequence[str]) -> pd.Series:
    """Have pandas read a number from each cell, or else raise `ValueError`."""
    text = "\n".join(["heading", *cells.tolist(), ""])
    return pd.read_csv(
        io.StringIO(text),
        sep="\0",
        quoting=csv.QUOTE_NONE,
        skip_blank_lines=False,
        dtype=float,
        decimal="," if "," in text else ".",
        na_values=["NaN", *missing, *map(str.upper, missing)],
        keep_default_na=False,
        **_EVERY_DIGIT,
    )["heading"]


def _fraction(cell: object) -> Fraction | None:
    match = _FRACTION.fullmatch(fold(cell))
    return Fraction(int(match[1]), int(match[2])) if match and int(match[2]) else None
