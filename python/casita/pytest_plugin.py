"""Fixtures that give each test a private root. pytest finds them once casita is installed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .session import CAS

if TYPE_CHECKING:
    from .serve import Server

# The root keeps these, so that later sessions leave them out.
_ROOT_OPTIONS = ("workers", "cache", "quota", "autobalance")
_CLIENT_OPTIONS = ("progress", "raise_errors")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "cas(**options): arguments of casita.CAS for this test's root, such as workers=3"
    )
    config.addinivalue_line(
        "markers", "cas_server(**options): arguments of casita.serve.Server, such as caslibs={'data': DIR}"
    )


@pytest.fixture
def cas_factory(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Callable[..., CAS]]:
    """Opens a session on the test's private root each time it is called, with any session options.

    During the test CASITA_ROOT names that root, so `casita.CAS()` reaches it too, in any process.
    """
    marked = _marked_options(request)
    shared = {key: value for key, value in marked.items() if key not in _ROOT_OPTIONS}
    monkeypatch.delenv("CAS_DISK_CACHE", raising=False)
    with contextlib.ExitStack() as sessions:
        # The root lives as long as this session does, so a test may close any that it is given.
        root = sessions.enter_context(CAS.temporary(**marked)).root
        monkeypatch.setenv("CASITA_ROOT", str(root))

        def open_session(**options: Any) -> CAS:
            return sessions.enter_context(CAS(root, **shared | _lowered(options)))

        yield open_session


@pytest.fixture
def cas(cas_factory: Callable[..., CAS]) -> CAS:
    """A casita session on a root of the test's own. `@pytest.mark.cas(workers=3)` shapes it."""
    return cas_factory()


@pytest.fixture(scope="session")
def cas_shared() -> Iterator[CAS]:
    """One session for the whole run, so that a big table loads once. Each xdist process has its own."""
    with CAS.temporary(progress=False) as session:
        yield session


@pytest.fixture
def cas_server(
    request: pytest.FixtureRequest, cas_factory: Callable[..., CAS], monkeypatch: pytest.MonkeyPatch
) -> Iterator[Server]:
    """A REST server on the test's root, for swat. `@pytest.mark.cas_server(caslibs=...)` shapes it.

    `cas_server.connect()` gives a `swat.CAS`. So does `swat.CAS()`, in any process that the test starts.
    """
    from .serve import Server

    options = {key: value for key, value in _marked_options(request).items() if key not in _CLIENT_OPTIONS}
    for mark in reversed(list(request.node.iter_markers("cas_server"))):
        options |= mark.kwargs
    with Server(os.environ["CASITA_ROOT"], **options) as server:
        for name, value in {"URL": server.url, "USER": "casita", "TOKEN": server.password}.items():
            monkeypatch.setenv(f"CAS_{name}", value)
        yield server


def _marked_options(request: pytest.FixtureRequest) -> dict[str, Any]:
    """The options of the module's, the class's and the test's marks. The nearest wins."""
    options: dict[str, Any] = {"progress": False}
    for mark in reversed(list(request.node.iter_markers("cas"))):
        if mark.args or "root" in mark.kwargs:
            pytest.fail("The cas mark takes named options other than root, as in cas(workers=3).", False)
        options |= _lowered(mark.kwargs)
    return options


def _lowered(options: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in options.items()}
