"""Raw rows as a user's estimator expects them: a data frame with the table's names and categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ecc.convert.from_boosters import WRAPPERS, learned_categories
from ecc.convert.labels import typed
from ecc.convert.parts import ENCODERS, frozen_reader, is_frozen, kind_of, parts_of, settings_of, steps_of
from ecc.data.core import Column, Schema
from ecc.errors import listing, require

CODED = "coded"  # in place of a dtype: categories whose codes are their places among the known ones
SECONDS_A_DAY = 86_400
UNSEEN = "(unseen)"  # a category that only the test file has, whose text is not kept


def needs_raw_rows(estimator: Any) -> bool:
    """Tells whether an estimator was fitted on the table's own values, or refers to its columns or categories."""
    if any(is_frozen(part) or kind_of(part) in ("ColumnTransformer", *ENCODERS) for part in parts_of(estimator)):
        return True
    by_column = ("categorical_features", "monotonic_cst", "interaction_cst")
    return any(name in by_column and not isinstance(setting, str | None) for name, setting in settings_of(estimator))


@dataclass(frozen=True)
class Framing:
    """Turns rows into an estimator's input. With no `columns`, that is the same numbers as float64."""

    columns: tuple[Column, ...] = ()  # under the estimator's names, and in its order
    places: tuple[int, ...] = ()  # where each is in a row
    as_frame: bool = False
    category_dtype: str = "object"
    known: tuple[Sequence[Any], ...] = ()  # for each column, the categories that a frozen encoder has for it

    @classmethod
    def of(cls, estimator: Any, schema: Schema, sample: np.ndarray) -> "Framing":
        """Returns the framing for an estimator that takes raw rows. `sample` holds some such rows."""
        reader = frozen_reader(estimator)
        columns = schema.columns or tuple(Column(str(i)) for i in range(sample.shape[1]))  # an image's pixels
        places = list(range(len(columns)))
        named = hasattr(reader, "feature_names_in_") and reader.feature_names_in_[0] != "Column_0"  # LightGBM's own
        if named:
            places = _places(reader, columns, named=bool(schema.columns) and schema.reading.get("named", False))
            columns = tuple(replace(columns[i], name=name) for i, name in zip(places, reader.feature_names_in_))
        wanted = getattr(reader, "n_features_in_", len(columns))
        require(wanted == len(columns), f"The frozen model takes {wanted} columns, and the data has {len(columns)}.")
        as_frame = bool(schema.columns) if reader is None else named
        dtype, categories = _dtype_and_categories(estimator, columns, frozen=bool(reader))
        known = tuple(categories.get(column.name, ()) for column in columns)
        return cls(columns, tuple(places), as_frame, dtype, known)._suiting_selectors(estimator, sample)

    @property
    def blanks(self) -> list[int]:
        """Lists the places of the columns that may hold NaN."""
        return [place for place, column in zip(self.places, self.columns) if column.blanks]

    def with_blanks(self, places: Sequence[int]) -> "Framing":
        """Gives the same framing, for rows that may be blank in these places too."""
        columns = (
            replace(column, blanks=True) if at in places else column for column, at in zip(self.columns, self.places)
        )
        return replace(self, columns=tuple(columns))

    @property
    def has_categories(self) -> bool:
        return any(column.categories is not None for column in self.columns)

    def __call__(self, x: np.ndarray) -> Any:
        if not self.as_frame and not self.has_categories:
            return x.astype(np.float64)
        import pandas as pd

        series = {}
        for column, place, known in zip(self.columns, self.places, self.known):
            values = _values(x[:, place], column, known)
            dtype = self.category_dtype if column.categories else None
            if dtype == CODED:
                series[column.name] = pd.Categorical.from_codes(pd.Index(known).get_indexer(values), known)
            else:
                series[column.name] = pd.Series(values, dtype=dtype)
        return pd.DataFrame(series) if self.as_frame else pd.DataFrame(series).to_numpy()

    def warnings(self, estimator: Any, x: np.ndarray) -> Iterator[str]:
        """Yields a warning wherever the estimator would pass over a column in silence."""
        for column, place, known in zip(self.columns, self.places, self.known):
            if len(known) and set(known).isdisjoint(_values(x[:, place], column, known)):
                yield f'No value of "{column.name}" is among the frozen model\'s categories: {listing(known, most=5)}.'
        for selector in _dtype_selectors(estimator) if self.as_frame else ():
            if not selector(self(x[:1])) and _picks_only_lost_dtypes(selector):
                yield (
                    f"make_column_selector finds no column of dtype {selector.dtype_include}, since all "
                    'numbers come as float64. Select by dtype_include="number", or name the columns.'
                )

    def _suiting_selectors(self, estimator: Any, sample: np.ndarray) -> "Framing":
        """Gives categories the dtype that `make_column_selector` asks for, since the data keeps no dtypes."""
        if not (self.as_frame and (selectors := _dtype_selectors(estimator))):
            return self
        options = [replace(self, category_dtype=dtype) for dtype in ("object", "category", "str", "string")]
        return max(options, key=lambda framing: sum(len(select(framing(sample))) for select in selectors))


def _dtype_and_categories(
    estimator: Any, columns: Sequence[Column], frozen: bool
) -> tuple[str, dict[str, Sequence[Any]]]:
    """Returns the dtype in which the estimator takes categories, and those that it knows, by their column's name."""
    first = steps_of(estimator)[0]
    if kind_of(first) not in WRAPPERS:
        by_dtype = any(isinstance(setting, str) and setting == "from_dtype" for _, setting in settings_of(estimator))
        return "category" if by_dtype else "object", dict(_frozen_categories(estimator))
    coded = [column for column in columns if column.categories is not None]
    known: dict[str, Sequence[Any]] = {}
    for column in coded:
        known[column.name] = typed([text for text in column.categories or () if text])
    if frozen:
        known |= learned_categories(first, [column.name for column in coded])
    return CODED, known


def _dtype_selectors(estimator: Any) -> list[Any]:
    return [part for part in parts_of(estimator) if kind_of(part) == "make_column_selector" and part.dtype_include]


def _picks_only_lost_dtypes(selector: Any) -> bool:
    """Tells whether a selector asks for a dtype of numbers that the user's frame may have had, and ours has not."""
    import pandas as pd

    lost = pd.DataFrame({dtype: pd.Series(dtype=dtype) for dtype in ("int64", "float32")})
    return bool(selector(lost)) and not selector(lost.astype(object))


def _places(frozen: Any, columns: Sequence[Column], named: bool) -> list[int]:
    """Returns the places of the columns that a frozen model was fitted on. Unnamed ones are taken in order."""
    wanted = [" ".join(name.split()) for name in frozen.feature_names_in_]  # as the readers spell a name
    places = {column.name: i for i, column in enumerate(columns)}
    joined = {name.replace(" ", "_"): name for name in places}  # as LightGBM spells it
    wanted = [name if name in places else joined.get(name, name) for name in wanted]
    if not named and len(wanted) == len(columns):
        return list(range(len(columns)))
    missing = [f'"{name}"' for name in wanted if name not in places]
    require(not missing, f"The frozen model reads {listing(missing)}, but the data's columns are {listing(places)}.")
    return [places[name] for name in wanted]


def _frozen_categories(estimator: Any) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yields columns' names, each with the categories that a frozen encoder learned for it."""

    def within(fitted: Any, names: Sequence[str] = ()) -> Iterator[tuple[str, Sequence[Any]]]:
        steps = steps_of(fitted)
        names = getattr(steps[0], "feature_names_in_", names)  # an imputer hands on an array, without the names
        for step in steps:
            if kind_of(step) in ENCODERS and len(names) == len(step.categories_):
                yield from zip(names, step.categories_)
            for _, part, _ in getattr(step, "transformers_", ()):
                yield from within(part)

    for frozen in filter(is_frozen, parts_of(estimator)):
        yield from within(frozen)


def _values(cells: np.ndarray, column: Column, known: Sequence[Any]) -> np.ndarray:
    """Returns a column's values, each spelled as among the `known` if it is there. A blank is NaN."""
    if column.categories is not None:
        texts = [text for text in column.categories if text]
        values = dict(zip(texts, typed(texts)))
        unseen = UNSEEN if all(isinstance(value, str) for value in values.values()) else np.nan
        options = [*(values.get(text, np.nan) for text in column.categories), unseen]
        places = np.nan_to_num(cells, nan=-1).astype(int)
    elif column.kind == "date":
        seconds = (SECONDS_A_DAY * cells.astype(np.float64)).round()
        return np.datetime64(column.epoch, "s") + seconds.astype("timedelta64[s]")
    elif len(known):
        distinct, places = np.unique(cells, return_inverse=True)
        options = distinct.tolist()
    else:
        return cells.astype(bool if column.boolean and np.isin(cells, (0, 1)).all() else np.float64)
    exact = set(known)
    spelling = {_loosely(value): value for value in known}
    options = [option if option in exact else spelling.get(_loosely(option), option) for option in options]
    return np.array(options, dtype=object)[places]


def _loosely(value: Any) -> str:
    """Returns the same text for 7, 7.0 and "007", for a float64 and its float32, and for True and "true"."""
    text = {"true": "1", "false": "0"}.get(str(value).lower(), str(value))
    try:
        return str(np.float32(text))
    except ValueError:
        return " ".join(text.split())
