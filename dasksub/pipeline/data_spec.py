"""Everything that comes before the method, and the keys that follow from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from dasksub.data.dataset import Dataset
from dasksub.folds import Sizes, choice_of
from dasksub.stages.base import Shape, Stage, digest
from dasksub.stages.corruptions import Corruption
from dasksub.stages.features import Step
from dasksub.stages.methods import Method
from dasksub.stages.protocols import ChoiceFold, Protocol


@dataclass(frozen=True)
class DataSpec:
    """A dataset, split, corrupted and turned into features, in one repeat and fold."""

    location: str
    fingerprint: str  # from `Protocol.fingerprint`
    sample_shape: Shape
    protocol: Protocol
    corruptions: tuple[Corruption, ...]
    steps: tuple[Step, ...]
    fit_forms: tuple[Step, ...]  # for each step, the setting whose fit serves it
    seed: int
    repeat: int
    fold: int = 0
    folds: Sizes = ()  # as in `Split`, while it stands for all the folds; in no key

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        protocol: Protocol,
        corruptions: tuple[Corruption, ...],
        steps: tuple[Step, ...],
        fit_forms: tuple[Step, ...],
        seed: int,
        repeat: int,
        folds: Sizes = (),
    ) -> Self:
        data = dataset.location, protocol.fingerprint(dataset), dataset.sample_shape
        return cls(*data, protocol, corruptions, steps, fit_forms, seed, repeat, 0, folds)

    def scoring(self, part: str) -> Self:
        """The spec whose fits score this part: under nested tuning, each choice has its own."""
        if (choice := choice_of(part)) is None:
            return self
        return replace(self, protocol=ChoiceFold(outer=self.protocol, fold=choice), folds=())

    def corruptions_on(self, part: str) -> list[tuple[Corruption, int]]:
        """The corruptions of this part, each numbered among its namesakes in the chain."""
        return [
            (corruption, sum(other.name == corruption.name for other in self.corruptions[:place]))
            for place, corruption in enumerate(self.corruptions)
            if corruption.on in self.protocol.sides(part)
        ]

    @cached_property
    def _chain(self) -> tuple[str, bool]:
        stages = (self.protocol, *self.corruptions, *self.steps)
        identity = digest(self.fingerprint, self.seed, self._identities(stages))
        return identity, any(stage.is_random for stage in stages)

    def evaluation_key(self, method: Method) -> str:
        """The key of its results. Repeats with nothing random share one, and are computed once."""
        identity, is_random = self._chain
        return digest(
            identity, method.identity, self.repeat if is_random or method.is_random else 0
        )

    @cached_property
    def split_key(self) -> str:
        """Names the split and the corrupted rows on both sides."""
        return self._key(*self.corruptions)

    def training_key(self, depth: int) -> str:
        """Names the training rows after ``depth`` steps. Corrupting test rows leaves it alone."""
        corruptions = self.corruptions_on("train")
        stages = [corruption for corruption, _ in corruptions]
        return self._key(*stages, *self.steps[:depth], extra=[number for _, number in corruptions])

    def step_key(self, index: int) -> str:
        return self._fit_key(index, self.fit_forms[index].identity, self.fit_forms[index])

    def model_key(self, method: Method) -> str:
        return self._fit_key(len(self.steps), method.fit_identity, method)

    def _fit_key(self, depth: int, identity: str, stage: Stage) -> str:
        return digest(self.training_key(depth), identity, self.repeat if stage.is_random else 0)

    def _key(self, *stages: Stage, extra: object = None) -> str:
        chain = (self.protocol, *stages)
        repeat = self.repeat if any(stage.is_random for stage in chain) else 0
        identities = self._identities(chain)
        return digest(self.fingerprint, self.seed, repeat, self.fold, identities, extra)

    def _identities(self, stages: tuple[Stage, ...]) -> list[str]:
        return [stage.identity_on(self.sample_shape) for stage in stages]
