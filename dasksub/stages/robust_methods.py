"""The methods for heavily corrupted images: the field's baselines, and our mixture."""

from dasksub.stages.methods import SubspaceMethod


class RRC(SubspaceMethod):
    """Regularised robust coding: an l2 or l1 code of all training rows, on reweighted pixels."""

    name, path = "rrc", "dasksub:RRC"


class CESR(SubspaceMethod):
    """Correntropy-based sparse representation: a non-negative code, on reweighted pixels."""

    name, path = "cesr", "dasksub:CESR"


class NMR(SubspaceMethod):
    """Nuclear norm matrix regression: a ridge fit that leaves an error image of low rank."""

    name, path = "nmr", "dasksub:NMR"

    @property
    def for_images(self) -> bool:
        return True


class MixtureNSC(SubspaceMethod):
    """Nearest subspace that infers which pixels are corrupted, and how many."""

    name, path = "mixture_nsc", "dasksub:MixtureNSC"

    @property
    def scores_together(self) -> bool:
        return False
