from . import datasets as datasets
from ._load import load as load
from .estimators._baselines import FPCA as FPCA
from .estimators._mbfpca import MbFPCA as MbFPCA
from .estimators._baselines import MomentFairPCA as MomentFairPCA
from .estimators._eraser import FairEraser as FairEraser
from .tables.models._quantizer import FairQuantizer as FairQuantizer
from .tables.models._fair_encoder import FairEncoder as FairEncoder
from .tables.models._scorecard import FairScorecard as FairScorecard
from .fairness._mmd import mmd2 as mmd2
from .auditing._audit import audit as audit
from .auditing._compare import compare as compare
from .auditing._scorers import fair_scorer as fair_scorer
from .experiments._tradeoff import tradeoff as tradeoff
from .auditing._certificate import Certificate as Certificate
from .auditing._certificate import certify as certify

__version__: str
