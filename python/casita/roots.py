"""Who may open a root, and how."""

from __future__ import annotations

import os
import stat
import warnings
from pathlib import Path

from .errors import NotFoundError, ParameterError


def check_access(root: Path, readonly: bool, create: bool) -> bool:
    """Says whether the root is to be read as a member of its group."""
    path = root.absolute()
    closed = next((part for part in [*reversed(path.parents), path] if _is_closed(part)), None)
    if closed is not None:
        owner = _owner_of(closed)
        remedy = "open it with group=" if closed == path else "let you pass through it (chmod g+x or o+x)"
        raise ParameterError(
            f"Cannot open the root {root}, since {closed} is private to {owner}. Have that user {remedy}."
        )
    if not (root / "catalog.db").exists():
        if readonly or not create:
            raise NotFoundError(
                f"There is no root at {root}. Check the path, or make one with casita.CAS(path)."
            )
        return False
    is_member = readonly and root.stat().st_uid != os.geteuid()
    if is_member and not os.access(root / "shared", os.R_OK):
        raise ParameterError(
            f"The root {root} is not open to a group of yours. Have {_owner_of(root)} open it with group=."
        )
    if not is_member and not os.access(root / "catalog.db", os.R_OK):
        raise ParameterError(f"The root {root} belongs to {_owner_of(root)}. Open it with readonly=True.")
    return is_member


def group_number(group: str | int | bool | None, root: Path) -> int | None:
    """-1 for False, which makes the root private again."""
    import grp

    if group is None or group is False:
        return None if group is None else -1
    try:
        number = (grp.getgrnam(group) if isinstance(group, str) else grp.getgrgid(group)).gr_gid
    except (KeyError, TypeError, OverflowError):
        number = None
    if number is None or group is True:
        raise ParameterError(f"There is no OS group {group!r}. `id` lists yours.")
    for parent in root.resolve().parents:
        found = parent.stat() if parent.exists() else None
        if found and not found.st_mode & (stat.S_IXGRP if found.st_gid == number else stat.S_IXOTH):
            warnings.warn(
                f"The group cannot pass through {parent} to the root. Allow that with chmod.", stacklevel=3
            )
    return number


def _is_closed(folder: Path) -> bool:
    return os.path.isdir(folder) and not os.access(folder, os.X_OK)


def _owner_of(path: Path) -> str:
    try:
        return path.owner()
    except (KeyError, OSError):
        return "its owner"
