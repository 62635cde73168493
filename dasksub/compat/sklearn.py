"""Private parts of scikit-learn's estimators. Each may be absent, and then costs only time."""

from typing import Any


def fitted_gamma(machine: Any) -> float | None:
    """The number that a fitted SVC's ``gamma`` stands for, or None if it does not tell."""
    return getattr(machine, "_gamma", None)


def check_parameters(estimator: Any) -> None:
    """Run the checks of the parameters that ``fit`` would otherwise run."""
    if hasattr(estimator, "_validate_params") and hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
