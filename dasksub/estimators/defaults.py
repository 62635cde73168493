"""What "auto" stands for."""

from dasksub.estimators.training import Profile, rounded


def rank(n_features: int) -> int:
    return min(30, max(1, n_features // 4))


def nsc_alpha(profile: Profile) -> float:
    return rounded(1e-3 * profile.class_size * profile.length**2)


def crc_alpha(profile: Profile) -> float:
    return rounded(1e-5 * profile.n_atoms * profile.length**2)


def src_alpha(profile: Profile) -> float:
    return rounded(min(0.05, profile.n_features / 20_000) * profile.length**2)


def robust_src_alpha(profile: Profile) -> float:
    return rounded(0.1 * profile.mass)
