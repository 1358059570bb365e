"""Constrained optimisation on the Stiefel manifold. Knows nothing of fairness."""

from typing import TYPE_CHECKING

from mbfpca._lazy import lazy_names

if TYPE_CHECKING:
    from ._lbfgs import LBFGS
    from ._penalty import autodiff, stack
    from ._repms import repms

__all__ = [
    "LBFGS", "autodiff", "repms", "stack",
]
__getattr__, __dir__ = lazy_names(__name__, {
    "._lbfgs": ["LBFGS"],
    "._penalty": ["autodiff", "stack"],
    "._repms": ["repms"],
})
