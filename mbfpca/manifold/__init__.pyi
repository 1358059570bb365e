from ._lbfgs import LBFGS as LBFGS
from ._penalty import autodiff as autodiff
from ._penalty import stack as stack
from ._repms import repms as repms
