"""What "auto" stands for.

The rules were chosen on rows held out of the training parts of MNIST, Yale B, ORL and eight
tables. The more rows a class has, the more of the space it spans, and the more penalty it needs.
"""

from dasksub.estimators.training import Profile, rounded


def rank(n_features: int) -> int:
    """Enough for a digit or a lit face, and few enough that classes leave room to differ."""
    return min(25, max(1, round(n_features / 3)))


def nsc_alpha(profile: Profile) -> float:
    size = profile.class_size
    return rounded(min(size**2 / 100_000, size / 100) * profile.length**2)


def crc_alpha(profile: Profile) -> float:
    return rounded(3e-4 * profile.class_size * profile.length**2)


def src_alpha(profile: Profile) -> float:
    return rounded(min(max(3e-6 * profile.class_size**2, 0.003), 0.05) * profile.length**2)


def robust_src_alpha(profile: Profile) -> float:
    """A share of the atoms' l1 norm, which is about where codes become zero."""
    return rounded(min(max(profile.class_size / 1000, 0.1), 0.2) * profile.mass)
