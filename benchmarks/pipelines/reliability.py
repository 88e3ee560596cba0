"""Draw reliability curves from the JSON of `spacy dpstruct evaluate`. Needs matplotlib.

python benchmarks/pipelines/reliability.py PLOT.svg TITLE COMPONENT RAW.json FITTED.json [TITLE ...]
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot


def main(output: str, *arguments: str) -> None:
    panels = [arguments[start : start + 4] for start in range(0, len(arguments), 4)]
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, (axes,) = pyplot.subplots(
        1, len(panels), figsize=(2.7 * len(panels), 3), sharey=True, squeeze=False
    )
    for axis, (title, component, *files) in zip(axes, panels, strict=True):
        axis.plot([0, 1], [0, 1], color="0.75", linewidth=1)
        for file, label, style in zip(files, ("temperature 1", "fitted"), ("o-", "s--"), strict=True):
            bins = json.loads(Path(file).read_text())["calibration"][component]["bins"]
            points = [[row[key] for row in bins] for key in ("confidence", "accuracy")]
            axis.plot(*points, style, label=label, markersize=4, linewidth=1)
        axis.set(title=title, xlabel="confidence", xlim=(0.2, 1.02), ylim=(0.2, 1.02), aspect="equal")
    axes[0].set_ylabel("share right")
    axes[0].legend(frameon=False)
    figure.savefig(output, bbox_inches="tight", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
