"""Handles on tables and columns, and the pandas-like methods that call actions for them."""

from .column import CASColumn
from .combining import concat
from .frame import CASTable

__all__ = ["CASColumn", "CASTable", "concat"]
