"""Groups, fairness measures and MMD."""

from typing import TYPE_CHECKING

from mbfpca._lazy import lazy_names

if TYPE_CHECKING:
    from ._measures import fairness_gaps

__all__ = [
    "fairness_gaps",
]
__getattr__, __dir__ = lazy_names(__name__, {
    "._measures": ["fairness_gaps"],
})
