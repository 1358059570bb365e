"""Fair PCA under MMD constraints, after Lee et al. (AAAI 2022)."""

from typing import TYPE_CHECKING

from mbfpca._lazy import lazy_names

if TYPE_CHECKING:
    from . import datasets
    from .estimators._fpca import FPCA
    from .estimators._mbfpca import MbFPCA
    from .estimators._moments import MomentFairPCA
    from .estimators._saved import load
    from .fairness._mmd import mmd2
    from .reports._audit import audit
    from .reports._compare import compare, fair_scorer
    from .reports._tradeoff import tradeoff

__all__ = [
    "FPCA", "MbFPCA", "MomentFairPCA", "audit", "compare", "datasets", "fair_scorer", "load",
    "mmd2", "tradeoff",
]
__getattr__, __dir__ = lazy_names(__name__, {
    ".": ["datasets"],
    ".estimators._fpca": ["FPCA"],
    ".estimators._mbfpca": ["MbFPCA"],
    ".estimators._moments": ["MomentFairPCA"],
    ".estimators._saved": ["load"],
    ".fairness._mmd": ["mmd2"],
    ".reports._audit": ["audit"],
    ".reports._compare": ["compare", "fair_scorer"],
    ".reports._tradeoff": ["tradeoff"],
})
