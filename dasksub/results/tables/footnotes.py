"""What a reader must know beside the figures: status, skips, failures and fitted values."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

from dasksub.phrases import counted, printable
from dasksub.results.evaluations import Evaluations
from dasksub.results.labels import label_column
from dasksub.results.parameter_values import in_order, is_number, listing, text
from dasksub.sweep.split_checks import one_for_each_split
from dasksub.tuning.states import NOT_CHOSEN

_PARTICULARS = re.compile(r'"[^"]*"|\d[\d,.]*')
_NARROWING = {f"protocol_{name}" for name in ("classes", "impostors", "train_rows", "test_rows")}


class DistinctFailure(NamedTuple):
    """An error, and where it occurred."""

    where: str
    summary: str
    traceback: str


def status_line(results: Evaluations) -> str:
    """How many evaluations have each status, and what else bears on every figure."""
    frame = results.frame
    statuses = frame["status"].mask(frame["reason"] == NOT_CHOSEN, "not chosen").value_counts()
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    shared = len(frame) - len(frame.drop_duplicates(["dataset", "config", "key"]))
    once = " Repeats with nothing random in them were computed, and count, once." if shared else ""
    return " ".join([f"{counted(len(frame), 'evaluation')}: {counts}.{once}", *_untrained(results)])


def _untrained(results: Evaluations) -> list[str]:
    """The classes that some fit is tested on but lacks. An older check does not list them."""
    manifest, untrained = results.manifest, defaultdict[str, list[Any]](list)
    entries = (manifest.entries[index] for index in results.frame.index)
    for name, entry in one_for_each_split(manifest, entries).items():
        dataset, columns = manifest.datasets[entry.dataset], manifest.configs[entry.config].columns
        is_whole = columns["protocol"] == "predefined" and not _NARROWING & columns.keys()
        known = dataset.untrained if is_whole else []
        untrained[dataset.name] += manifest.splits.get(name, {}).get("untrained", known)
    return [
        f"In {results.dataset_label(name)}, test samples of classes that never train count as "
        f"wrong: {listing(dict.fromkeys(classes), 4)}."
        for name, classes in untrained.items()
        if classes
    ]


def data_warnings(results: Evaluations, *, values: bool = True) -> list[str]:
    """Why the figures may not mean what they seem to. ``values`` allows the data's own numbers."""
    return changed_data(results) + _split_warnings(results, values)


def changed_data(results: Evaluations) -> list[str]:
    """A warning for each dataset that is no longer as it was."""
    changes = results.checks.changes
    return [
        printable(f'"{name}" has changed since these figures were computed. {changes[name]}')
        for name in results.frame["dataset"].unique()
        if name in changes
    ]


def _split_warnings(results: Evaluations, values: bool) -> list[str]:
    """For each dataset and protocol, the split with the largest share of copies."""
    manifest, lines, copied = results.manifest, [], defaultdict(list)
    entries = (manifest.entries[index] for index in results.frame.index)
    for entry in one_for_each_split(manifest, entries).values():
        if not (check := results.checks.split(entry)):
            continue
        name = results.dataset_label(manifest.datasets[entry.dataset].name)
        protocol = manifest.configs[entry.config].columns["protocol"]
        copied[name, protocol].append(
            (check["copies"], entry.n_test, check.get("copied_test_sets", {}))
        )
        far = {"the test rows": check["far_ranges"]} if check["far_ranges"] else {}
        # The test sets of a re-creation are ours, and are meant to differ.
        sets = {} if manifest.datasets[entry.dataset].recreation else check.get("far_test_sets", {})
        far |= {f'the test set "{n}"': ends for n, ends in sets.items()}
        advice = "Unless that is meant, import" if sets else "Import"
        for rows, ends in far.items():
            spans = ": {2:.4g} to {3:.4g} against {0:.4g} to {1:.4g}".format(*ends) * values
            lines.append(
                f"In {name}, the range of {rows} is far from that of the training rows"
                f"{spans}. {advice} both on one scale."
            )
    for (name, protocol), counts in copied.items():
        copies, tested, of_sets = max(counts, key=lambda count: count[0] / count[1])
        if copies:
            named = [f"{n} ({own:,} of {size:,})" for n, (own, size) in of_sets.items() if own]
            differ = len({count[:2] for count in counts}) > 1
            where = f" By test set: {listing(named, 4)}." if named else ""
            lines.append(
                f"In {name} under {protocol}, {'up to ' * differ}{copies:,} of "
                f"{tested:,} test rows are exact copies of training rows, which can overstate "
                f"the accuracy.{where}"
            )
    return list(dict.fromkeys(map(printable, lines)))


def skips(results: Evaluations, *, brief: bool = False) -> list[str]:
    """A line for each reason to skip. ``brief`` joins those that differ in numbers and names."""
    frame, kinds = results.frame, defaultdict(list)
    reasons = frame["reason"][(frame["status"] == "skipped") & (frame["reason"] != NOT_CHOSEN)]
    for reason, count in reasons.value_counts(sort=False).items():
        kinds[_PARTICULARS.sub("", str(reason)) if brief else reason].append((reason, count))
    lines = []
    for alike in kinds.values():
        total, example = sum(count for _, count in alike), alike[0][0]
        lines.append(f"Skipped {total:,}{', for instance' if len(alike) > 1 else ''}: {example}")
    return lines


def failures(results: Evaluations) -> list[DistinctFailure]:
    """The distinct failures, each with the evaluations that it struck."""
    failed = results.frame[results.frame["status"] == "failed"]
    if failed.empty:
        return []
    labels, groups = results.labels(failed), defaultdict(list)
    for index in failed.index:
        groups[results.states[index].failure].append(index)
    whole = results.labels(results.frame)
    varying = [axis for axis in ("protocol", "corruption", "features") if whole[axis].nunique() > 1]
    labels = labels.replace({axis: {"none": f"no {axis}"} for axis in varying})
    found = []
    for failure, members in groups.items():
        methods, datasets = (listing(labels[a][members].unique(), 4) for a in ("method", "dataset"))
        where = f"{counted(len(members), 'evaluation')} of {methods} on {datasets}"
        conditions = [listing(labels[axis][members].unique(), 4) for axis in varying]
        where += f", under {'; '.join(conditions)}" if conditions else ""
        found.append(DistinctFailure(where, *failure))  # type: ignore[misc]
    return found


def fitted_values(results: Evaluations) -> list[str]:
    """What each "auto" became, on each dataset."""
    frame, lines = results.frame, []
    for name in frame:
        if not name.startswith("fitted_") or name == "fitted_features_converged":
            continue
        owner = "features" if name.startswith("fitted_features_") else "method"
        parameter = name.removeprefix("fitted_").removeprefix("features_")
        owner = label_column(owner) if label_column(owner) in frame else owner
        for stage, rows in frame[frame[name].notna()].groupby(owner, sort=False):
            spans = {
                results.dataset_label(str(dataset)): _range_text(in_order(values.tolist()))
                for dataset, values in rows.groupby("dataset", sort=False)[name]
            }
            each = [f"{span} on {dataset}" for dataset, span in spans.items()]
            same = set(spans.values())
            became = same.pop() if len(same) == 1 else listing(each, 6)
            lines.append(f'{stage}: {parameter} = "auto" became {became}.')
    return lines


def _range_text(values: list[object]) -> str:
    if not all(map(is_number, values)):
        return listing(values, 3)
    ends = dict.fromkeys(text(float(f"{value:.4g}")) for value in (values[0], values[-1]))
    return " to ".join(ends)
