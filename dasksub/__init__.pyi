# The public names. Editors and type checkers read this list, and so does __init__.py.

from dasksub.api import plan as plan
from dasksub.api import run as run
from dasksub.data.dataset import open_dataset as open_dataset
from dasksub.data.writer import save_dataset as save_dataset
from dasksub.errors import InputError as InputError
from dasksub.estimators.decompositions import FPCA2D as FPCA2D
from dasksub.estimators.decompositions import GKRSL as GKRSL
from dasksub.estimators.decompositions import L1PCA2D as L1PCA2D
from dasksub.estimators.decompositions import PCA2D as PCA2D
from dasksub.estimators.decompositions import R1SVD2D as R1SVD2D
from dasksub.estimators.decompositions import SVD2D as SVD2D
from dasksub.estimators.decompositions import NuclearNPP2D as NuclearNPP2D
from dasksub.estimators.decompositions import SparseNPP2D as SparseNPP2D
from dasksub.estimators.features import PCA as PCA
from dasksub.estimators.features import Constant as Constant
from dasksub.estimators.features import Downsample as Downsample
from dasksub.estimators.features import Impute as Impute
from dasksub.estimators.features import MinMax as MinMax
from dasksub.estimators.features import RandomProjection as RandomProjection
from dasksub.estimators.features import Standardise as Standardise
from dasksub.estimators.features import UnitLength as UnitLength
from dasksub.estimators.mixture import MixtureNSC as MixtureNSC
from dasksub.estimators.nearest_subspace import NSC as NSC
from dasksub.estimators.nearest_subspace import RobustNSC as RobustNSC
from dasksub.estimators.nuclear import NMR as NMR
from dasksub.estimators.representation import CRC as CRC
from dasksub.estimators.representation import SRC as SRC
from dasksub.estimators.representation import RobustSRC as RobustSRC
from dasksub.estimators.reshape import Reshape as Reshape
from dasksub.estimators.reweighted import CESR as CESR
from dasksub.estimators.reweighted import RRC as RRC
from dasksub.prediction import predict as predict
from dasksub.results.forgetting import forget as forget
from dasksub.results.merging import merge as merge
from dasksub.results.views import Results as Results
from dasksub.results.views import open_results as open_results

__version__: str
