"""The one list of every name that a sweep can use."""

from typing import TypeVar

from dasksub.stages import (
    baselines,
    corruptions,
    decompositions,
    distortions,
    features,
    methods,
    protocols,
    robust_methods,
)
from dasksub.stages.base import Stage
from dasksub.stages.user_corruptions import UserCorruption
from dasksub.stages.user_methods import UserMethod
from dasksub.stages.user_steps import UserStep

S = TypeVar("S", bound=Stage)


def _by_name(*stages: type[S]) -> dict[str, type[S]]:
    return {stage.name: stage for stage in stages}


PROTOCOLS: dict[str, type[protocols.Protocol]] = _by_name(
    protocols.Predefined,
    protocols.Holdout,
    protocols.KFold,
    protocols.LeaveOneOut,
    protocols.Clustering,
)
CORRUPTIONS: dict[str, type[corruptions.Corruption]] = _by_name(
    corruptions.Pixels,
    corruptions.SaltAndPepper,
    corruptions.Gaussian,
    corruptions.Occlusion,
    corruptions.Scale,
    corruptions.NoiseImages,
    corruptions.AddedNoiseImages,
    corruptions.LabelNoise,
    corruptions.Rotation,
    corruptions.Shift,
    corruptions.Background,
    *distortions.MNIST_C,
    UserCorruption,
)
FEATURES: dict[str, type[features.Step]] = _by_name(
    features.Impute,
    features.Standardise,
    features.MinMax,
    features.Constant,
    features.UnitLength,
    features.PCA,
    features.Downsample,
    features.RandomProjection,
    decompositions.PCA2D,
    decompositions.L1PCA2D,
    decompositions.FPCA2D,
    decompositions.SVD2D,
    decompositions.R1SVD2D,
    decompositions.NuclearNPP2D,
    decompositions.SparseNPP2D,
    decompositions.GKRSL,
    UserStep,
)
METHODS: dict[str, type[methods.Method]] = _by_name(
    methods.NSC,
    methods.RobustNSC,
    methods.SRC,
    methods.RobustSRC,
    methods.CRC,
    robust_methods.RRC,
    robust_methods.CESR,
    robust_methods.NMR,
    robust_methods.MixtureNSC,
    baselines.KNN,
    baselines.SVM,
    baselines.MLP,
    methods.KMeans,
    UserMethod,
)
