"""Made-up data for the guides, and a stand-in for the people who would label it.

python sample.py quarter             predictions.csv: 20,000 scans, read by two models
python sample.py week N              week-N.csv: 2,000 further scans
python sample.py label IN OUT        fill in the table that `upheld draw` wrote
python sample.py oracle              the same, as a program for `upheld resolve`
"""

import random
import sys

import polars as pl


def truth(scan: str) -> str:
    return "defect" if random.Random(scan).random() < 0.3 else "sound"


def reading(scan: str, model: str, error: float) -> str:
    is_wrong = random.Random(f"{scan} is hard").random() + random.Random(scan + model).random() / 100 < error
    return {"defect": "sound", "sound": "defect"}[truth(scan)] if is_wrong else truth(scan)


def write_scans(path: str, prefix: str, count: int) -> None:
    scans = [f"{prefix}-{number:05}" for number in range(count)]
    models = {name: [reading(each, name, error) for each in scans] for name, error in (("v1", 0.04), ("v2", 0.03))}
    pl.DataFrame({"scan": scans, "site": ["north", "south"] * (count // 2), **models}).write_csv(path)


match sys.argv[1:]:
    case ["quarter"]:
        write_scans("predictions.csv", "q1", 20_000)
    case ["week", week]:
        write_scans(f"week-{week}.csv", f"w{week}", 2000)
    case ["label", blank, filled]:
        scans = (pl.read_excel if blank.endswith(".xlsx") else pl.read_csv)(blank, columns=["scan"])
        table = scans.with_columns(label=pl.Series(map(truth, scans["scan"])))
        (table.write_excel if filled.endswith(".xlsx") else table.write_csv)(filled)
    case ["oracle"]:
        print("scan,label", *(f"{scan},{truth(scan)}" for scan in sys.stdin.read().split()), sep="\n")
    case _:
        sys.exit(__doc__)
