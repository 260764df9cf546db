"""The recorded outcomes that stand for the truth, read with no code of upheld's."""

import csv
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


def heart_codes(data: Path, site: str) -> list[int]:
    lines = (data / "heart" / f"processed.{site}.data").read_text().split()
    return [int(line.rpartition(",")[2]) for line in lines]


def engine_lives(data: Path, fleet: str, cap: int) -> list[int]:
    return [min(int(line), cap) for line in (data / "cmapss" / f"RUL_{fleet}.txt").read_text().split()]


def kernels(data: Path) -> list[tuple[Decimal, Decimal]]:
    """Each wheat kernel's area and perimeter."""
    rows = [line.split() for line in (data / "seeds" / "seeds_dataset.txt").read_text().splitlines()]
    return [(Decimal(row[0]), Decimal(row[1])) for row in rows]


def air_hours(data: Path) -> list[tuple[str, Decimal | None]]:
    """Each hour's month, as in 03/2004, and its CO reading clipped at 10, if it has one."""
    rows = csv.reader((data / "air_quality" / "AirQualityUCI.csv").read_text().splitlines()[1:], delimiter=";")
    readings = [(row[0][3:], Decimal(row[2].replace(",", "."))) for row in rows if row[0]]
    return [(month, min(reading, Decimal(10)) if reading >= 0 else None) for month, reading in readings]


class Adult(NamedTuple):
    """The test file's incomes, with `models`' 0/1 predictions. `doubt` is the first model's own chance of erring."""

    rich: NDArray[np.int64]
    models: dict[str, NDArray[np.int64]]
    doubt: NDArray[np.float64]
    sex: list[str]


def adult(data: Path) -> Adult:
    """The models of appendix C.1, fitted on the training file alone."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    train = pd.read_csv(data / "adult" / "adult.data.gz", header=None, skipinitialspace=True)
    test = pd.read_csv(data / "adult" / "adult.test.gz", header=None, skipinitialspace=True, skiprows=1)
    columns = make_column_transformer((StandardScaler(), [0, 2, 4, 10, 11, 12]), remainder=OneHotEncoder())
    seen, unseen = columns.fit_transform(train.iloc[:, :14]), columns.transform(test.iloc[:, :14])

    def chances(model: Any) -> Any:
        return model.fit(seen, train[14].str.startswith(">")).predict_proba(unseen)[:, 1]

    first, shrunk = (
        chances(LogisticRegression(C=strength, solver="liblinear", max_iter=500, random_state=0))
        for strength in (1, 0.01)
    )
    tree = chances(DecisionTreeClassifier(max_depth=3, random_state=0))
    models = {"logistic": first > 0.5, "shrunk": shrunk > 0.5, "cautious": first > 0.55, "tree": tree > 0.5}
    return Adult(
        test[14].str.startswith(">").to_numpy(np.int64),
        {name: each.astype(np.int64) for name, each in models.items()},
        np.minimum(first, 1 - first).round(6),
        test[9].tolist(),
    )
