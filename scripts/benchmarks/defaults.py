"""Accuracy of the default settings on a panel, beside the best on a grid, in %.

The best setting is picked on the same rows, so it is a ceiling and not a tuned result. A star marks
a default more than 5 points below it. Where classes are unbalanced there are two rows: balanced
accuracy, and plain accuracy on classes as frequent as they are in training.
"""

import argparse
from collections import Counter

import numpy as np
import panel
from harness import print_header, print_row
from workloads import Split, unit

from dasksub import CRC, NSC, SRC, RobustNSC, RobustSRC
from dasksub.arrays import FloatArray
from dasksub.estimators.classifier_base import SubspaceClassifier

METHODS = {"nsc": NSC, "crc": CRC, "src": SRC, "robust_nsc": RobustNSC, "robust_src": RobustSRC}
MARGIN = 5


def grid(method: str, split: Split) -> list[dict]:
    """Explicit settings. On many features the smallest penalties, which are slow, are left out."""
    features = split.train.shape[1]
    largest = np.unique(split.train_labels, return_counts=True)[1].max()
    ranks = [{"rank": r} for r in (1, 2, 3, 5, 8, 12, 18, 25, 40) if r < min(features, 2 * largest)]
    narrow = features < 100
    if method == "robust_nsc":
        return ranks
    if method == "robust_src":
        shares = [0.4, 0.2, 0.1, 0.04, 0.012, 0.004, 0.001, 0.0001]
        mass, tol = np.abs(unit(split.train)).sum(axis=1).mean(), 1e-3 if narrow else 0.01
        steps = 8 if narrow else 4 if largest > 100 else 6
        return [{"alpha": share * mass, "tol": tol} for share in shares[:steps]]
    if method == "src":
        alphas = [0.3, 0.1, 0.03, 0.01, 0.003, 1e-3, 1e-4, 1e-5, 1e-6]
        alphas = alphas[: 9 if narrow else 4 if largest > 100 else 6]
    else:
        alphas = np.logspace(-9 if narrow else -4, 2, 23 if narrow else 13)
    return [{"alpha": float(alpha)} for alpha in alphas] + ranks * (method == "nsc")


def accuracies(model: SubspaceClassifier, split: Split, settings: list[dict]) -> FloatArray:
    """(2, settings): the classes' recalls, weighted equally and as in training."""
    verdicts = model.fit(split.train, split.train_labels).classify_grid(split.test, settings)
    truth = np.searchsorted(model.classes_, split.test_labels)
    right = np.array([verdict.prediction == truth for verdict in verdicts])
    tested = np.unique(truth)
    recalls = np.array([right[:, truth == label].mean(axis=1) for label in tested])
    sizes = np.unique(split.train_labels, return_counts=True)[1][tested]
    return 100 * np.array([recalls.mean(axis=0), sizes @ recalls / sizes.sum()])


def judge(cell: panel.Cell, tally: Counter) -> None:
    """Print a cell's rows, and count its hits."""
    scores = [
        accuracies(kind(), cell.split, [{}, *grid(name, cell.split)])
        for name, kind in METHODS.items()
    ]
    sizes = np.unique(cell.split.train_labels, return_counts=True)[1]
    measures = ["balanced", "plain"][: 2 if sizes.max() > 1.5 * sizes.min() else 1]
    for row, measure in enumerate(measures):
        texts, kind = [], (measure, "clean" if cell.state == "clean" else "corrupted")
        tally[kind] += 1
        for name, score in zip(METHODS, scores, strict=True):
            default, best = score[row, 0], score[row, 1:].max()
            missed = best - default > MARGIN + 1e-9
            tally[kind, name] += not missed
            texts.append(f"{default:.1f} ({best:.1f}){'*' * int(missed)}")
        print_row(cell.source, f"{sizes.max() / sizes.min():.0f}:1", cell.state, measure, *texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=", ".join(panel.SOURCES))
    parser.add_argument(
        "--held-out", action="store_true", help="score rows held out of training, to choose a rule"
    )
    arguments, tally = parser.parse_args(), Counter()
    if unknown := set(arguments.sources) - set(panel.SOURCES):
        parser.error(f"unknown source {min(unknown)}; choose from {', '.join(panel.SOURCES)}")

    print_header("Source", "Classes", "Test rows", "Accuracy", *METHODS)
    for source in arguments.sources or panel.SOURCES:
        for cell in panel.cells(source, held_out=arguments.held_out):
            judge(cell, tally)
    print(f"\nCells within {MARGIN} points.", end=" ")
    print_header("Accuracy", "Test rows", "Cells", *METHODS)
    for kind in sorted(key for key in tally if isinstance(key[0], str)):
        print_row(*kind, tally[kind], *(tally[kind, name] for name in METHODS))


if __name__ == "__main__":
    main()
