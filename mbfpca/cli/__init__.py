"""The `mbfpca` command."""

from typing import TYPE_CHECKING

from mbfpca._lazy import lazy_names

if TYPE_CHECKING:
    from ._commands import main

__all__ = [
    "main",
]
__getattr__, __dir__ = lazy_names(__name__, {
    "._commands": ["main"],
})
