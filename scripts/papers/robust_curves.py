"""Draw docs/images/robust-accuracy.png, after running robust-pixels.toml and robust-blocks.toml."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import dasksub

HERE = Path(__file__).parent
PANELS = {"pixels": "Pixels replaced by noise, %", "blocks": "Area behind a photograph, %"}
LINES = {  # colours that stay apart for the colour-blind
    "mixture_nsc": {"color": "#D55E00", "marker": "o", "linewidth": 2.5, "zorder": 3},
    "rrc l1": {"color": "#0072B2", "marker": "s"},
    "rrc l2": {"color": "#56B4E9", "marker": "D"},
    "cesr": {"color": "#009E73", "marker": "^"},
    "src": {"color": "#777777", "marker": "v", "linestyle": "--"},
}


def accuracies(study: str) -> pd.DataFrame:
    """In percent, with a row for each amount of corruption and a column for each method."""
    frame = dasksub.open_results(HERE / "results" / f"robust-{study}").to_frame()
    frame["line"] = frame.method.where(frame.method != "rrc", "rrc " + frame.penalty)
    table = frame.pivot(index="corruption_fraction", columns="line", values="accuracy")
    return 100 * table.drop(index=0, errors="ignore").rename(lambda share: round(100 * share))


def main() -> None:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    for ax, (study, title) in zip(axes, PANELS.items(), strict=True):
        table = accuracies(study)
        for name, look in LINES.items():
            ax.plot(table[name], label=name, markersize=5, **look)
        ax.set(xlabel=title, xticks=table.index, ylim=(0, 103))
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(axis="y", color="0.9")
    axes[0].set_ylabel("Accuracy, %")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle("Extended Yale B, 38 people, 455 test faces", fontsize="medium")
    figure.savefig(HERE.parents[1] / "docs" / "images" / "robust-accuracy.png", dpi=130)


if __name__ == "__main__":
    main()
