"""Resolve a package's public names on first use, so that importing it loads nothing heavy."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, homes: dict[str, list[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    "A module's `__getattr__` and `__dir__`. Names whose home is `.` are submodules."
    home_of = {name: home for home, names in homes.items() for name in names}

    def resolve(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if home_of[name] == ".":
            return import_module(f".{name}", package)
        return getattr(import_module(home_of[name], package), name)

    return resolve, lambda: sorted(home_of)
