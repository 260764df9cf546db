"""A small history with every kind of event, method and rule.

`python -m tools.golden FOLDER` writes it as a ledger and as bundles. The copies in `fixtures/` are never made anew: a
later format gets a folder of its own.
"""

import hashlib
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import upheld
from tools.scratch import scratch_keys
from upheld.ledger import rules
from upheld.replay.wording import to_json

SIZE = 120
LABELS = {f"img-{at}": ["cat", "dog", "bird"][at % 3] for at in range(SIZE)}
LIVES = {name: at * 37 % 200 for at, name in enumerate(LABELS)}
_ROWS = [
    {
        "image": name,
        "v1": "cat" if at % 20 == 1 else label,
        "site": ["north", "south"][at % 2],
        "lot": f"lot-{at % 3}",
        "doubt": 0.4 if at % 10 == 1 else 0.02,
        "taken": f"2027-01-{at % 28 + 1:02}",
        "lit": ["yes", "no", "TRUE"][at % 3],
        "note": None if at % 5 else "blurred",
    }
    for at, (name, label) in enumerate(LABELS.items())
]
_SOURCES = {
    "language": {"parents": ["command"]},
    "geometry": {"parents": ["scene"], "premises": ["calibrated"]},
    "risk": {"parents": ["scene"]},
}
_GATE = {"actions": ["go", "stop"], "threshold": 0.5, "scale": 10, "sources": _SOURCES}
PLAN: dict[str, Any] = {
    "premises": dict.fromkeys(["vendor-a", "vendor-b", "clipping", "calibrated", "apart"], "holds"),
    "populations": {"images": {"file": _ROWS, "id": "image", "attributes": list(_ROWS[0])[1:]}},
    "channels": {
        "label": {"type": "category", "levels": ["cat", "dog", "bird"]},
        "x": {"type": "number", "range": [0, 200]},
        "y": {"type": "number", "range": [0, 125], "decimals": 1},
        "old": {"type": "binary"},
        "flag": {"type": "binary"},
    },
    "relations": {
        "cap": {"map": "y = min(x, 125)", "premises": ["clipping"]},
        "ages": {"map": "old = x > 150", "premises": ["clipping"]},
        "floor": {"holds": ["y >= x - 100"], "where": "site == 'north'", "premises": ["calibrated"]},
    },
    "claims": {
        "error": {"that": "mean(label != v1) <= 0.3"},
        "recall": {"that": "mean(v1 == 'dog', where=label == 'dog') >= 0.5"},
        "life": {"that": "mean(x) <= 180"},
        "clipped": {"that": "mean(y)**2 / 125 <= 20", "requires": ["clipping"]},
        "dark": {"that": "mean(label != v1, where=not lit and lot >= 'lot-0') <= 0.9"},
        "flagged": {"that": "mean(flag, where=taken >= '2027-01-10' and note is None) <= 0.5"},
    },
    "monitors": {"live": {"null": "rate <= 0.05", "prior": {"0.2": 1}, "risk": 0.001, "premises": ["vendor-a"]}},
    "gates": {
        "handover": _GATE | {"requires": ["error", "live"]},
        "every-rule": _GATE | {"rules": list(rules.KINDS), "missing": "exclude", "min_posterior": 0.6},
        "removing": _GATE | {"rules": "pact-cross-role", "missing": "remove", "base_rate": [0.4, 0.6]},
        "crowd": {"actions": ["go", "stop"], "threshold": 0.5, "independent": "apart", "missing": "isolate"},
    },
}
_CONTEXT = {"command": "hand over", "target": "cup"}
_OPINIONS: list[list[dict[str, Any]]] = [
    [{"vote": "go"}, {"p": [0.9, 0.1], "quality": 0.9, "conflict": 0.1}, {"evidence": [1.5, 0]}],
    [{"vote": "go"}, {"p": {"stop": 1}, "parents": ["frame-17", "Com_mand"]}, {"missing": True}],
    [{"vote": "go"}, {"p": [0.9, 0.9]}, {"vote": "jump"}],
]


def _cases(tag: str) -> list[dict[str, Any]]:
    return [
        {
            "case": f"{tag}-{at}",
            "context": _CONTEXT | {"earlier_score": 0.25},
            "opinions": [{"source": source, "context": _CONTEXT, **each} for source, each in zip(_SOURCES, opinions)],
        }
        for at, opinions in enumerate(_OPINIONS * 2)
    ]


def _audit(book: upheld.Ledger, claim: str, name: str, labels: int, **design: Any) -> None:
    book.audit(claim, name=name, risk="0.005", **design)
    if "seed_commit" in design:
        book.seed(name, "the auditor's secret")
    channel, truth = ("x", LIVES) if claim == "life" else ("label", LABELS)
    book.observe({each: truth[each] for each in book.draw(name, labels)}, channel=channel, premises="vendor-a")
    book.check(claim, record=True)


def _live(book: upheld.Ledger) -> None:
    book.declare(PLAN)
    _audit(book, "error", "first", 40, seed="first")
    _audit(book, "error", "weighted", 8, predictor="doubt", strategy="guided", seed="weighted")
    _audit(book, "error", "exact", 8, method="hypergeometric", looks=[4, 8], where="site == 'north'")
    _audit(book, "recall", "ratio", 30, seed_commit=hashlib.sha256(b"the auditor's secret").hexdigest())
    _audit(book, "life", "bounded", 32, method="hoeffding", strategy="fresh", premises="calibrated", seed="bounded")
    book.audit("flagged", name="outside", method="external", risk="0.005")
    book.attest("outside", low="0.1", high="0.3")
    book.monitor("live", {f"row-{at}": at == 7 for at in range(30)})
    book.switch("live", "0.1=0.5,0.3=0.5")
    book.switch("live", "0.5=1", rebase=True)
    book.monitor("live", {"row-30": 0})
    book.check(record=True)
    for gate in PLAN["gates"]:
        book.gate(gate, _cases("early"))
    book.rotate(reason="yearly")
    book.observe({"img-0": "cat", "img-1": "dog"}, channel="label", premises="vendor-b")
    book.retract(channel="label", subjects=book.view("draws", of="first")["id"][:2], keep_audits=True, reason="erased")
    book.retract(channel="label", subjects="img-1", premise="vendor-b", reason="mislabelled")
    book.unavailable(channel="flag", subjects="img-3", reason="lost")
    book.observe(dict.fromkeys(LABELS, 1), channel="flag", premises="vendor-b")
    book.check("flagged", record=True)
    book.assign("handover", "language", parents="scene", reason="reads the camera")
    book.assign("crowd", "geometry", parents="risk", cases="early-0", reason="copied")
    book.revoke("vendor-b", reason="doubted")
    book.revoke("clipping", reason="doubted")
    book.restore("clipping", reason="confirmed")
    book.revoke("calibrated", reason="dropped")
    book.retire("removing", reason="unused")


def write_history(path: Path) -> upheld.Ledger:
    with TemporaryDirectory() as folder:
        with upheld.create(Path(folder) / "original", actor="operator") as book:
            _live(book)
            book.backup(Path(folder) / "backup")
        book = upheld.adopt(Path(folder) / "backup", path, actor="operator")
    book.check(record=True)
    book.gate("handover", _cases("late"))
    return book


def answers(book: upheld.Ledger) -> dict[str, Any]:
    """What every later release must read the same."""
    tables = {name: book.view(name) for name in ("observations", "decisions", "cases", "draws", "budget")}
    verdicts = {each.claim: each.verdict for each in book.check()}
    found: dict[str, Any] = json.loads(to_json({"head": book.log()[-1].hash, "verdicts": verdicts, **tables}))
    return found


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    with scratch_keys(), write_history(folder / "golden.ledger") as book:
        book.export(folder / "golden.upheld")
        book.export(folder / "without-ids.upheld", without_ids=True)
        (folder / "key.txt").write_text(book.key() + "\n")
        (folder / "checkpoint.txt").write_text(book.checkpoint(), encoding="utf-8")
        (folder / "answers.json").write_text(json.dumps(answers(book)) + "\n")
    (folder / "golden.ledger" / "lock.mdb").unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
