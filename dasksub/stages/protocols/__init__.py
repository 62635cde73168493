"""Protocols: which rows train, which tune and which are scored."""

from dasksub.stages.protocols.base import Protocol
from dasksub.stages.protocols.clustering import Clustering
from dasksub.stages.protocols.cross_validation import ChoiceFold, KFold, LeaveOneOut
from dasksub.stages.protocols.holdout import Holdout
from dasksub.stages.protocols.predefined import Predefined
from dasksub.stages.protocols.splits import Infeasible, Outline, Split

__all__ = [
    "ChoiceFold",
    "Clustering",
    "Holdout",
    "Infeasible",
    "KFold",
    "LeaveOneOut",
    "Outline",
    "Predefined",
    "Protocol",
    "Split",
]
