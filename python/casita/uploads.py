"""Turns what a user uploads into a file or an Arrow stream."""

from __future__ import annotations

import contextlib
import datetime as dt
import os
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import ConflictError, DataError, NotFoundError, ParameterError

# Arrow would hold these as bare ordinals and pairs, which no action could read for what they are.
_REMEDIES = {
    "PeriodDtype": "Make dates of them with to_timestamp()",
    "IntervalDtype": "Make a column each of their left and right ends",
}


@dataclass
class Location:
    """A path, a pattern or a URL, where text by itself would be a table's name."""

    place: str
    name: str | None = None
    """What messages call it, if not its own name."""


def is_rows(source: Any) -> bool:
    """Whether an append's source is something to upload, and not a table that the server has."""
    if isinstance(source, Mapping):
        return not any(str(key).lower() == "name" and isinstance(value, str) for key, value in source.items())
    return source is not None and not isinstance(source, str) and not hasattr(type(source), "_as_parameter")


@contextlib.contextmanager
def opened(data: Any, scratch: Path) -> Iterator[Callable[[], object]]:
    """A function that gives the data from its start, each time that the action asks for it."""
    places = (str, os.PathLike, Location)
    if isinstance(data, types.GeneratorType | map | filter) and not hasattr(data, "__arrow_c_stream__"):
        data = list(data)
    with contextlib.ExitStack() as downloads:
        if isinstance(data, places):
            file = _located(data, scratch, downloads)
            yield lambda: file
        elif isinstance(data, list | tuple) and all(isinstance(item, places) for item in data):
            files = [_located(item, scratch, downloads) for item in data]
            yield lambda: files
        else:
            yield stream(data)


def _located(
    data: str | os.PathLike[str] | Location, scratch: Path, downloads: contextlib.ExitStack
) -> tuple[Path | str, str]:
    place, name = (data.place, data.name) if isinstance(data, Location) else (data, None)
    if isinstance(place, str) and place.lower().startswith(("http://", "https://", "file://")):
        return downloads.enter_context(_downloaded(place, scratch))
    path = Path(place).expanduser()
    if not place or not (path.exists() or any(wildcard in str(path) for wildcard in "*?[")):
        raise NotFoundError(f"The file '{path.absolute() if place else ''}' does not exist.")
    return path, name or path.name


@contextlib.contextmanager
def _downloaded(url: str, scratch: Path) -> Iterator[tuple[str, str]]:
    import http.client
    import shutil
    import tempfile
    import urllib.parse
    import urllib.request

    name = Path(urllib.parse.unquote(urllib.parse.urlsplit(url).path)).name
    with tempfile.TemporaryFile(dir=scratch) as file:
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                shutil.copyfileobj(response, file)
                if getattr(response, "length", None):
                    raise http.client.IncompleteRead(b"", response.length)
        except (OSError, ValueError, http.client.HTTPException) as error:
            kind = NotFoundError if getattr(error, "code", None) == 404 else DataError
            raise kind(f"Cannot download '{name}': {error}") from error
        file.flush()
        # The file has no name, so nothing is left of it if the process dies.
        yield f"/proc/self/fd/{file.fileno()}", name


def stream(data: Any) -> Callable[[], object]:
    if _library(data) == "pyarrow" and hasattr(data, "scanner"):
        # Its threads would otherwise read dozens of batches ahead.
        return lambda: data.scanner(batch_readahead=2, fragment_readahead=2).to_reader()
    if _library(data) == "pyarrow" and hasattr(data, "projected_schema"):
        data = data.to_reader()
    if _library(data) == "polars" and hasattr(data, "collect_batches"):
        return lambda: _from_lazy(data)
    if "pandas" in sys.modules:
        import pandas as pd  # This waits, if another thread is still importing it.

        if isinstance(data, pd.Series | pd.DataFrame):
            data = _to_arrow(_with_index(data.to_frame() if isinstance(data, pd.Series) else data))
    if _library(data) == "polars" and hasattr(data, "to_arrow"):
        data = _from_polars(data.to_frame() if hasattr(data, "to_frame") else data)
    if isinstance(data, Mapping):
        data = _to_arrow(data)
    if not hasattr(data, "__arrow_c_stream__"):
        raise ParameterError(
            f"A {type(data).__name__} cannot be uploaded. Pass a path, a URL or a list of them, a DataFrame, "
            "a dict of arrays, or any Arrow table or stream."
        )
    # What has no length may be a stream that cannot be read twice.
    readings = iter([data])

    def read() -> object:
        if hasattr(data, "__len__") or next(readings, None) is not None:
            return data
        raise ConflictError("The upload had to start again, and a stream can be read only once. Repeat it.")

    return read


def notes(data: Any) -> list[str]:
    """What an upload of it leaves behind."""
    if _library(data) != "pandas" or not hasattr(data, "index") or not _is_row_numbers(data.index):
        return []
    import pandas as pd

    if len(data) == 0 or data.index.equals(pd.RangeIndex(len(data))):
        return []
    return ["NOTE: The index of whole numbers has no name, and was left out. rename_axis('id') keeps it."]


def _library(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def _from_polars(frame: Any) -> Any:
    for name, dtype in frame.schema.items():
        if unfit := next((kind for kind in ("Object", "Int128", "UInt128") if _holds(dtype, kind)), None):
            raise DataError(f"The column '{name}' holds Polars's {unfit}, which Arrow lacks. Cast it first.")
    # Polars exports a column of nulls with a buffer that only pyarrow lets pass.
    return frame.to_arrow() if any(_holds(dtype, "Null") for dtype in frame.dtypes) else frame


def _from_lazy(frame: Any) -> object:
    import pyarrow as pa

    schema = pa.table(_from_polars(frame.clear().collect())).schema
    batches = (
        batch for part in frame.collect_batches() for batch in part.to_arrow().cast(schema).to_batches()
    )
    return pa.RecordBatchReader.from_batches(schema, batches)


def _holds(polars_type: Any, kind: str) -> bool:
    inner = [field.dtype for field in getattr(polars_type, "fields", ())]
    inner += [polars_type.inner] if hasattr(polars_type, "inner") else []
    return polars_type.base_type().__name__ == kind or any(_holds(part, kind) for part in inner)


def _is_row_numbers(index: Any) -> bool:
    levels = map(index.get_level_values, range(index.nlevels))
    return all(level.name is None and level.inferred_type in ("integer", "empty") for level in levels)


def _with_index(frame: Any) -> Any:
    """With its index as columns, unless that only numbers the rows or repeats a column."""
    if _is_row_numbers(frame.index):
        return frame
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    columns = {name: values for name, values in frame.items() if name is not None}
    for level in levels:
        if level.name in columns and not level.equals(frame.set_index(columns[level.name]).index):
            raise DataError(f"The index and a column are both named '{level.name}', and differ. Rename one.")
    kept = [at for at, level in enumerate(levels) if level.name not in columns]
    return frame.reset_index(kept, allow_duplicates=True) if kept else frame


def _to_arrow(data: Any) -> object:
    import pyarrow as pa

    names, columns = [], []
    for name, values in data.items():
        names.append(str(name))
        try:
            columns.append(_column(name, values))
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise DataError(f"The column '{name}' cannot be uploaded: {error}. Give it one type.") from error
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in zip(names, columns, strict=True))
        raise DataError(f"The columns must have the same length, but {lengths}.")
    return pa.Table.from_arrays(columns, names=names)


def _column(name: object, values: Any) -> Any:
    import numpy as np
    import pyarrow as pa

    dtype = getattr(values, "dtype", None)
    # By name, so that a dict of arrays needs no pandas.
    kind = type(dtype).__name__
    if remedy := _REMEDIES.get(kind):
        raise DataError(f"The column '{name}' holds {dtype} values. {remedy}, or text with astype(str).")
    if kind == "CategoricalDtype":
        # pyarrow's own conversion drops the categories' time zone.
        coded = getattr(values, "array", values)
        categories = pa.chunked_array([_column(name, coded.categories)]).combine_chunks()
        return pa.DictionaryArray.from_arrays(pa.array(coded.codes, mask=coded.codes < 0), categories)
    if kind == "SparseDtype":
        values = np.asarray(values)
    elif isinstance(dtype, np.dtype) and not dtype.isnative:
        values = values.astype(dtype.newbyteorder("="))
    if isinstance(values, np.ndarray) and values.ndim > 1:
        items = _column(
            name,
            (values.A if isinstance(values, np.matrix) else values).reshape(
                values.shape[0] * values.shape[1], *values.shape[2:]
            ),
        )
        return pa.FixedSizeListArray.from_arrays(pa.chunked_array([items]).combine_chunks(), values.shape[1])
    if isinstance(values, np.ndarray) and values.dtype.kind in "SU" and _has_inner_nul(values):
        values = values.astype(object)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    column = pa.array(values, from_pandas=True)
    is_moment = pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)
    return _of_one_sort(name, values, column) if is_moment and dtype in (None, object) else column


def _has_inner_nul(texts: Any) -> bool:
    """pyarrow would end a value there."""
    import numpy as np

    characters = np.ascontiguousarray(texts).view("u4" if texts.dtype.kind == "U" else "u1")
    return bool(np.count_nonzero(characters) != np.char.str_len(texts).sum())


def _of_one_sort(name: object, moments: Any, converted: Any) -> Any:
    """pyarrow takes the first value's sort for all, and so would drop a time of day or assume a zone."""
    import pyarrow as pa

    present = [moment for moment in moments if isinstance(moment, dt.date) and moment == moment]
    if len({getattr(moment, "tzinfo", None) is None for moment in present}) > 1:
        raise DataError(f"The column '{name}' has times with a zone and without. Give each one, or none.")
    if pa.types.is_timestamp(converted.type) or not any(
        isinstance(moment, dt.datetime) for moment in present
    ):
        return converted
    timed = [
        dt.datetime.combine(moment, dt.time()) if type(moment) is dt.date else moment for moment in moments
    ]
    return pa.array(timed, from_pandas=True)
