"""Make the demo's tables in app/tour from real models: `python tools/demo_table.py`.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak (1998),
from the UCI Machine Learning Repository, under CC BY 4.0. The true digits are theirs; the predictions are the models'.

An image's even and odd rows of pixels stand for two cameras. Three models read the first, and one the second.
"""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

TOUR = Path(__file__).resolve().parents[1] / "app" / "tour"
TRAINING = 500


def probabilities() -> tuple[list[str], NDArray[np.int64], dict[str, NDArray[np.float64]]]:
    """The names and true digits of the images that no model was trained on, and each model's output for them."""
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    train, held = order[:TRAINING], np.sort(order[TRAINING:])
    first, second = (digits.images[:, start::2].reshape(len(order), -1) / 16 for start in (0, 1))
    models = {
        "v1": (LogisticRegression(C=10, max_iter=2000), first),
        "v2": (MLPClassifier((128,), max_iter=2000, random_state=0), first),
        "trees": (ExtraTreesClassifier(300, random_state=0), first),
        "neighbours": (KNeighborsClassifier(5), second),
    }
    outputs = {
        name: model.fit(pixels[train], digits.target[train]).predict_proba(pixels[held])
        for name, (model, pixels) in models.items()
    }
    return [f"img-{index:04}" for index in held], digits.target[held], outputs


def thousandths(row: NDArray[np.float64]) -> list[str]:
    """Rounded so that they still sum to 1."""
    parts = np.diff(np.round(np.cumsum(row) * 1000), prepend=0)
    return [f"{part / 1000:g}" for part in parts]


def write(name: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    with (TOUR / name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def main() -> None:
    images, truth, outputs = probabilities()
    votes = {name: output.argmax(axis=1) for name, output in outputs.items()}
    write("predictions.csv", ["image", "v1", "v2"], zip(images, votes["v1"], votes["v2"]))
    write("answers.csv", ["image", "label"], zip(images, truth))

    # The gate's cases are picked to make its point: all agree on most, and one is an error of camera A's models.
    alike = (votes["v1"] == votes["v2"]) & (votes["v2"] == votes["trees"])
    sure = np.min([outputs[name].max(axis=1) for name in ("v1", "v2", "trees")], axis=0)
    agreed = np.flatnonzero(alike & (votes["neighbours"] == votes["v2"]) & (sure > 0.6))
    shared = np.flatnonzero(alike & (votes["v2"] != truth) & (votes["neighbours"] == truth))
    for name, cases in {"cases.csv": [*agreed[:3], shared[sure[shared].argmax()]], "later.csv": agreed[3:5]}.items():
        rows = [[images[at], source, *thousandths(output[at])] for at in cases for source, output in outputs.items()]
        write(name, ["case", "source", *range(10)], rows)
    for name, vote in votes.items():
        print(f"{name}: error {np.mean(vote != truth):.4f} on {len(truth)} images")


if __name__ == "__main__":
    main()
