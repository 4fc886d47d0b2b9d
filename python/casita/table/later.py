"""Methods that give way to a column of their name, so that `t.sample` reaches a column called sample."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from ..errors import CASError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def has_column(table: Any, name: str) -> bool:
    try:
        return name in table
    except CASError:
        return False


class _Later:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def _get(self, table: Any, otherwise: Callable[[], Any]) -> Any:
        if table is None:
            return self._function
        return table[self._name] if has_column(table, self._name) else otherwise()


class Method(_Later, Generic[Arguments, Result]):
    def __init__(self, function: Callable[Concatenate[Any, Arguments], Result]) -> None:
        super().__init__(function)

    def __get__(self, table: Any, owner: type) -> Callable[Arguments, Result]:
        return self._get(table, lambda: types.MethodType(self._function, table))  # type: ignore[no-any-return]


class Property(_Later, Generic[Result]):
    def __init__(self, function: Callable[[Any], Result]) -> None:
        super().__init__(function)

    def __get__(self, table: Any, owner: type) -> Result:
        return self._get(table, lambda: self._function(table))  # type: ignore[no-any-return]
