"""Audits, comparisons and plots."""

from typing import TYPE_CHECKING

from mbfpca._lazy import lazy_names

if TYPE_CHECKING:
    from ._plots import plot_communalities, plot_convergence, plot_groups, plot_tradeoff

__all__ = [
    "plot_communalities", "plot_convergence", "plot_groups", "plot_tradeoff",
]
__getattr__, __dir__ = lazy_names(__name__, {
    "._plots": ["plot_communalities", "plot_convergence", "plot_groups", "plot_tradeoff"],
})
