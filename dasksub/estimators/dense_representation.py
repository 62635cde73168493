"""What RRC, CESR and NMR share: iterating on whole blocks of samples, in single precision."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from dasksub.arrays import FloatArray, IntArray
from dasksub.estimators.classifier_base import Setting, SubspaceClassifier
from dasksub.estimators.profile import DataProfile
from dasksub.estimators.verdict import Verdict
from dasksub.solvers.dense_codes import DenseSolution
from dasksub.solvers.l2.spectral_ridge import SpectralRidge, Spectrum

_PIXEL_CELLS, _CODE_CELLS = 2**20, 2**23  # of the samples that are solved together


class DenseRepresentation(SubspaceClassifier):
    """Codes a block of samples with all training rows, by repeated matrix products."""

    @abstractmethod
    def _judge(self, samples: FloatArray, setting: Setting, absent: IntArray | None) -> Verdict:
        """The undecided verdict on a few samples, which are in `_precision`."""

    @property
    def _precision(self) -> type:
        """Single, unless products are cheap anyway or the rows differ only in their last digits."""
        profile = self.training_.sums.profile
        is_coarse = profile.spread * profile.evenness > 1e-4 and 1e-6 < profile.unit < 1e6
        return np.float32 if is_coarse and profile.n_features >= 256 else np.float64

    def _measure(
        self, samples: FloatArray, settings: list[Setting], leave_out: IntArray | None
    ) -> list[Verdict]:
        samples = samples.astype(self._precision, copy=False)
        n_atoms, n_features = self.training_.atoms.shape
        step = max(min(_PIXEL_CELLS // n_features, _CODE_CELLS // n_atoms), 16)
        groups = [np.arange(len(samples))]
        if leave_out is not None and any("alpha_per_row" in setting for setting in settings):
            labels = self.training_.labels[leave_out]  # each class has a ridge of its own
            groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        parts = [part for rows in groups for part in np.array_split(rows, -(-len(rows) // step))]
        blocks = [
            [
                self._judge(samples[part], setting, None if leave_out is None else leave_out[part])
                for setting in settings
            ]
            for part in parts
        ]
        order = np.argsort(np.concatenate(parts))
        return [Verdict.join(verdicts, order) for verdicts in zip(*blocks, strict=True)]

    def _ridge(self, setting: Setting, absent: IntArray | None) -> tuple[SpectralRidge, float]:
        """The ridge and its penalty. With "alpha_per_row", all ``absent`` are of one class."""
        training, per_row = self.training_, "alpha_per_row" in setting
        smaller = int(training.labels[absent[0]]) if per_row and absent is not None else -1

        def build() -> Spectrum:
            sizes = training.class_sizes - (np.arange(len(self.classes_)) == smaller)
            shares = 1 / np.maximum(sizes, 1) if per_row else np.ones(len(sizes))
            return Spectrum.of(training.atoms, shares[training.labels], self._precision)

        spectrum = training.latest(f"spectrum {per_row}", smaller, build)
        alpha = setting["alpha_per_row" if per_row else "alpha"]
        return SpectralRidge.of(training.atoms, spectrum, absent), float(alpha)


def ridge_penalty(alpha: float, profile: DataProfile) -> Setting:
    """An automatic ``alpha``; on unbalanced classes it is in proportion to each one's size."""
    if profile.balanced:
        return {"alpha": alpha}
    return {"alpha": alpha, "alpha_per_row": alpha / profile.class_size}


def undecided(
    residuals: FloatArray, solution: DenseSolution, confidence: FloatArray | None = None
) -> Verdict:
    verdict = Verdict.undecided(np.array(residuals, float, order="C"), None, confidence)
    evidence = {name: getattr(solution, name) for name in ("gap", "iterations", "converged")}
    return replace(verdict, **evidence)
