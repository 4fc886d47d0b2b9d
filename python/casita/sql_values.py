"""Python's values as the parameters of a SQL statement."""

from __future__ import annotations

import datetime
import decimal
import math
from collections.abc import Iterable, Mapping
from typing import Any

from .errors import ParameterError


def parameters(values: Any) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ParameterError("`params` must be a list, with a value for each question mark.")
    return [_parameter(value) for value in values]


def _parameter(value: Any) -> Any:
    kind = type(value).__name__
    if kind == "datetime64":
        text = str(value.astype("datetime64[s]") if value.dtype.name[-3:] in ("[h]", "[m]") else value)
        return None if text == "NaT" else _typed("timestamp" if "T" in text else "date", text)
    if kind == "timedelta64":
        unit = "ns" if value.dtype.name.endswith("[ns]") else "us"
        count = str(value.astype(f"timedelta64[{unit}]").astype("int64"))
        return (
            None if str(value) == "NaT" else _typed({"ns": "nanoseconds", "us": "microseconds"}[unit], count)
        )
    if kind == "Timedelta":
        return _parameter(value.to_timedelta64())
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        value = value.tolist()
    match value:
        case _ if kind in ("NaTType", "NAType"):
            return None
        case float() | decimal.Decimal() if not math.isfinite(value):
            return None if math.isnan(value) else _typed("double", str(float(value)))
        case decimal.Decimal():
            return _typed("decimal", f"{value:f}")
        case int() if not -(2**63) <= value < 2**63:
            return _typed("decimal", str(value))
        case datetime.datetime():
            return _typed("timestamp" if value.tzinfo is None else "timestamptz", value.isoformat())
        case datetime.date():
            return _typed("date", value.isoformat())
        case datetime.time():
            return _typed("time", value.isoformat())
        case datetime.timedelta():
            return _typed("microseconds", str(value // datetime.timedelta(microseconds=1)))
        case bytes():
            return _typed("binary", value.hex())
    return value


def _typed(kind: str, text: str) -> dict[str, str]:
    return {"type": kind, "value": text}
