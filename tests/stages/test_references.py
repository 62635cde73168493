"""Stored results are reused by identity, so the same identity must give the same numbers.

references.json pins a small result of every stage, with its defaults, beside its identity. After
raising a revision or adding a stage, renew the pins, from the repository's root:

    python -m tests.stages.test_references
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

import dasksub
from dasksub.pipeline import scoring
from dasksub.pipeline.fitting import Pipeline
from dasksub.stages import registry
from dasksub.stages.base import digest
from dasksub.store.blocks import decode
from dasksub.sweep.expansion import expand
from dasksub.sweep.file import load_sweep

PINS = Path(__file__).with_name("references.json")
RENEW = "Run `python -m tests.stages.test_references`, and commit references.json."
SECTIONS = {
    "protocol": registry.PROTOCOLS,
    "corruptions": registry.CORRUPTIONS,
    "features": registry.FEATURES,
    "methods": registry.METHODS,
}
REQUIRED = {"fraction": 0.3, "magnitude": 3.0, "sigma": 0.2, "count": 5}
REQUIRED |= {"degrees": 30.0, "pixels": 2, "rank": 4, "factor": 3}
VARIANTS = {  # besides the defaults: settings that run other code
    "predefined": [{"validation": 0.2, "train_per_class": 3}],
    "holdout": [{"validation": 0.2}],
    "kfold": [{"validation": 0.2}],
    "occlusion": [{"fill": "photo"}],
    "impute": [{"strategy": "median"}],
    "pca": [{"centre": True}],
    "nsc": [{"alpha": 0}],
    "robust_nsc": [{"solver": "irls"}],
    "robust_src": [{"solver": "irls"}],
    "rrc": [{"penalty": "l1", "loss": "gkrsl"}],
    "svm": [{"kernel": "poly"}],
    "kmeans": [{"seeding": "density_peaks"}],
}
# Their identities follow scikit-learn's version, so only their revisions are pinned.
SCIKIT_LEARN = {"knn", "svm", "mlp", "module:Class"}
# They stop at a tolerance or a count, so another machine's rounding moves them further.
ITERATIVE = {"robust_nsc", "robust_src", "rrc", "cesr", "nmr", "mixture_nsc", "mlp"}


class Case(NamedTuple):
    section: str
    name: str
    options: dict
    dataset: str

    def __str__(self):
        options = "".join(f" {key}={value}" for key, value in self.options.items())
        return f"{self.name}{options} on {self.dataset}"


def datasets_for(section, name):
    if section == "methods":
        table = [] if name == "nmr" else ["wine"]
        return ["digits", *table, "skewed", "wide"]  # "auto" rules have several regimes
    if name == "impute":
        return ["gaps"]
    if name in ("pixels", "salt_and_pepper", "gaussian", "standardise", "minmax", "pca"):
        return ["digits", "wine"]  # a table has a range for each feature, in double precision
    return ["digits"]


def every_case():
    for section, stages in SECTIONS.items():
        for name in stages:
            if section != "methods" and name.startswith("module:"):
                continue  # the user's own code gives the numbers
            datasets = datasets_for(section, name)
            yield from (Case(section, name, {}, dataset) for dataset in datasets)
            yield from (Case(section, name, one, datasets[0]) for one in VARIANTS.get(name, []))


def save_datasets(folder):
    digits, (table, cultivar) = load_digits(), load_wine(return_X_y=True)
    # Grain, since 17 grey levels give equal distances, among which rounding would choose.
    grain = np.arange(digits.images.size).reshape(digits.images.shape) ** 2 % 1009 % 15
    images, digit = (
        (15 * digits.images + grain * (digits.images > 0)).astype("uint8"),
        digits.target,
    )
    skewed = [*np.flatnonzero(digit == 8)[20:], *range(60)]
    table = np.column_stack([table, np.where(cultivar, 0.3, 0.1 + 0.2)])
    gaps = np.where(np.arange(table.size).reshape(table.shape) % 5, table, np.nan)
    for name, (x, y, train, test) in {
        "digits": (images, digit, np.s_[:200], np.s_[200:260]),
        "skewed": (images, digit, skewed, np.s_[60:120]),
        "wide": (images[:260].repeat(3, 1).repeat(3, 2), digit[:260], np.s_[:50], np.s_[200:]),
        "wine": (table, cultivar, np.s_[::2], np.s_[1::4]),
        "gaps": (gaps, cultivar, np.s_[::2], np.s_[1::4]),
    }.items():
        dasksub.save_dataset(folder / f"{name}.zarr", x[train], y[train], test=(x[test], y[test]))


def measure(case, folder):
    """The pin that today's code gives."""
    defaults = SECTIONS[case.section][case.name].defaults()
    block = {key: REQUIRED[key] for key, default in defaults.items() if default is ...}
    block |= case.options | {"name": case.name.replace("module:Class", "sklearn.svm:SVC")}
    clusters = case.name in ("clustering", "kmeans")
    sweep = {
        "results": folder / "results",
        "datasets": [folder / f"{case.dataset}.zarr"],
        "protocol": {"name": "clustering" if clusters else "predefined"},
        "methods": [{"name": "kmeans" if clusters else "knn"}],
    }
    sweep[case.section] = block if case.section == "protocol" else [block]
    ((spec, method),) = expand(load_sweep(sweep)).evaluations

    chain = [spec.protocol, *spec.corruptions, *spec.steps]
    identities = [stage.identity_on(spec.sample_shape) for stage in chain]
    if case.section == "methods":
        identities.append(method.revision if case.name in SCIKIT_LEARN else method.identity)
    pin = {"identity": digest(spec.fingerprint, identities)[:12]}
    return pin | outcome(case.section, Pipeline(spec), method)


def outcome(section, pipeline, method):
    """Whatever must be equal is "exact", and what rounding may move is a `sketch`."""
    draw, split = pipeline.loader, pipeline.loader.split
    if section == "protocol":
        parts = split.training_rows(0), split.validation, split.test
        return {"exact": digest([rows.tolist() for rows in parts])[:12]}
    if section == "corruptions":
        parts = {"train": draw.training_rows, "test": split.test}
        blocks = [draw.corrupted(rows, part) for part, rows in parts.items()]
        change = np.concatenate([block.x - draw.clean(block.rows).x for block in blocks])
        return {"exact": digest(blocks[0].y.tolist())[:12], "sketch": sketch(change)}
    if section == "features":
        (step,), x = pipeline.spec.steps, draw.clean(split.test)
        values = pipeline.transform(x, 1, training=False).x
        values = abs(values) if step.fit_as_task else values  # a direction's sign is arbitrary
        found = automatic(step.fitted_values(pipeline.state(0)))
        return found | {"exact": str(values.shape), "sketch": sketch(values)}
    count = min(len(split.test), 60)
    (block,) = scoring.score(pipeline, {"key": method}, "test", np.arange(count), count)
    samples, columns = decode(block.data), block.record.columns
    found = {"labels": "".join(str(label)[0] for label in samples["prediction"])}
    found |= automatic({key: v for key, v in columns.items() if key.startswith("fitted_")})
    if "residuals" in samples.dtype.names:
        found["sketch"] = sketch(samples["residuals"])
    return found


def automatic(fitted):
    """What the "auto" parameters became."""
    return {key: v if isinstance(v, str | int) else sketch(v)[:1] for key, v in fitted.items()}


def sketch(values):
    """The root mean square, and three projections of about that size, which any change moves."""
    values = np.ravel(values).astype(float)
    directions = np.cos(np.outer([1, 2, 3], np.arange(len(values)) ** 2))
    numbers = np.append(np.linalg.norm(values), directions @ values) / np.sqrt(len(values))
    return [float(f"{number:.7g}") for number in numbers]


def same_numbers(case, pinned, found):
    tolerance, flips = (3e-3, 1) if case.name in ITERATIVE else (1e-4, 0)

    def agree(key):
        old, new = pinned[key], found[key]
        if key == "labels":
            return sum(a != b for a, b in zip(old, new, strict=True)) <= flips
        if isinstance(old, list):
            return np.allclose(new, old, rtol=0, atol=tolerance * old[0])
        return old == new

    return pinned.keys() == found.keys() and all(map(agree, pinned))


def forgotten_revision(case, pinned, found):
    if pinned["identity"] != found["identity"] or same_numbers(case, pinned, found):
        return None
    return (
        f"{case} gives other numbers under the same identity, so stored results of the old code "
        f"would be reused.\n  pinned: {pinned}\n  found:  {found}\nIf the change is meant, raise "
        f"`revision` in {SECTIONS[case.section][case.name].__name__} and say so in CHANGELOG.md. "
        f"{RENEW}"
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    save_datasets(folder := tmp_path_factory.mktemp("references"))
    return folder


@pytest.mark.parametrize("case", list(every_case()), ids=str)
def test_the_same_identity_gives_the_same_numbers(case, folder):
    pinned, found = json.loads(PINS.read_text()).get(str(case)), measure(case, folder)
    if not pinned:
        pytest.fail(f"{case} has no pin. {RENEW}", pytrace=False)
    if complaint := forgotten_revision(case, pinned, found):
        pytest.fail(complaint, pytrace=False)
    if pinned["identity"] != found["identity"]:
        message = f"{case} has a new identity, so users' stored results will be computed again."
        pytest.fail(f"{message} Is that meant? {RENEW}", pytrace=False)


def renew():
    """Pin what is new or has a new identity. Other numbers under an old identity are refused."""
    old, pins, complaints = json.loads(PINS.read_text()), {}, []
    with TemporaryDirectory() as folder:
        save_datasets(Path(folder))
        for case in every_case():
            pinned, found = old.get(str(case)), measure(case, Path(folder))
            if pinned and pinned["identity"] == found["identity"]:
                complaints += filter(None, [forgotten_revision(case, pinned, found)])
                pins[str(case)] = pinned
            else:
                print(f"Pinned {case}.")
                pins[str(case)] = found
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items())
    PINS.write_text(f"{{\n{lines}\n}}\n")
    sys.exit("\n\n".join(complaints) or None)


if __name__ == "__main__":
    renew()
