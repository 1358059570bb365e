from ._plots import plot_communalities as plot_communalities
from ._plots import plot_convergence as plot_convergence
from ._plots import plot_groups as plot_groups
from ._plots import plot_tradeoff as plot_tradeoff
