"""What "auto" stands for.

The rules were chosen on rows held out of the training parts of the panel in scripts/benchmarks.
A penalty is a multiple of the spread within classes, so an offset or a unit does not upset it. It
grows with the rows of a class, which then spans more of the space. It shrinks where the classes
differ only in fine detail: where their means lie close, or some columns dwarf the others.
"""

from dasksub.estimators.profile import DataProfile, rounded


def _coarseness(profile: DataProfile) -> float:
    return profile.separation * profile.evenness


def _dwarfing(profile: DataProfile) -> float:
    """Below 1 only where columns differ by orders of magnitude: a small l1 penalty is slow."""
    return min(profile.evenness / 0.05, 1)


def directions(profile: DataProfile) -> float:
    """Enough for a digit or a lit face, and so few that a large class cannot outfit a small one."""
    wanted = 0.5 * profile.n_features**0.5 / _coarseness(profile) ** (1 / 3)
    return max(1.2, min(wanted, 25, profile.n_features / 2, max(profile.small_class, 3)))


def rank(profile: DataProfile) -> int:
    return int(directions(profile))


def crc_alpha(profile: DataProfile) -> float:
    alpha = 0.5 * profile.class_size * profile.spread * _coarseness(profile) ** 1.5
    return rounded(alpha) * profile.unit**2


def src_alpha(profile: DataProfile) -> float:
    square = profile.length**2
    share = 0.2 * (profile.spread / square) ** 2 * profile.separation**3 * profile.fill
    share = min(max(max(share, 3e-6) * profile.class_size**2, 0.003), 0.1)
    alpha = share * square * _dwarfing(profile) ** 3
    return rounded(max(alpha, 1e-6 * square)) * profile.unit**2


def robust_src_alpha(profile: DataProfile) -> float:
    """Held well below the atoms' l1 norm, which is about where codes become zero.

    Few atoms in many features cannot fit an occlusion, and so need little penalty. Large classes
    need much even where their means lie close, which noise also brings about.
    """
    separation = max(profile.separation, min(profile.class_size / 500, 1))
    alpha = 2 * (profile.class_size * profile.spread) ** 0.5 * separation
    alpha *= profile.fill**0.25 * _dwarfing(profile) ** 2
    return rounded(min(max(alpha, 0.002 * profile.l1_norm), 0.2 * profile.l1_norm)) * profile.unit


def rrc_alpha(profile: DataProfile) -> float:
    """`crc_alpha`, and less where there are too few atoms to fit an occlusion."""
    plain = crc_alpha(profile) / profile.unit**2
    return rounded(max(plain * profile.fill**2, min(plain, 0.003))) * profile.unit**2


def reweighted_l1_alpha(profile: DataProfile) -> float:
    """`src_alpha` in the same way, for an objective without its half."""
    return rounded(2 * src_alpha(profile) / profile.unit**2 * profile.fill) * profile.unit**2


def nmr_alpha(profile: DataProfile) -> float:
    """The nuclear norm grows like a length, where the loss of `crc` grows like its square."""
    return 10 * crc_alpha(profile) / profile.unit
