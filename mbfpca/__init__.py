"""Fair PCA under MMD constraints, after Lee et al. (AAAI 2022)."""

from importlib.metadata import version

import lazy_loader

__version__ = version(__name__)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
