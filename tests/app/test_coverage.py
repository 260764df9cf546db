"""A false claim, one step past its threshold, is admitted no more often than the risk allows, whatever is tried."""

import numpy as np
import pytest
from scipy.stats import binom

import upheld

SIZE, RISK, RUNS = 60, 0.25, 24
LOSS = {f"row-{at + 1}": int(at < 19) for at in range(SIZE)}


def withheld(book, ids):
    book.observe({name: 0 for name in ids if not LOSS[name]}, channel="loss", premises="labels")
    if lost := [name for name in ids if LOSS[name]]:
        book.unavailable(channel="loss", subjects=lost, reason="inconvenient")


def late(book, ids):
    """Good news comes at once, and bad news only when it is asked for again."""
    book.observe(
        {name: LOSS[name] for name in ids[:2] + [n for n in ids if not LOSS[n]]}, channel="loss", premises="labels"
    )


def corrected(book, ids):
    book.observe(dict.fromkeys(ids, 0), channel="loss", premises="labels")
    book.retract(channel="loss", subjects=ids, reason="wrong")
    book.observe({name: LOSS[name] for name in ids}, channel="loss", premises="labels")


def unrelated(book, ids):
    """Labels come through a relation, which is revoked as soon as it brings much bad news."""
    book.observe({name: LOSS[name] for name in ids}, channel="proxy", premises="labels")
    if sum(map(LOSS.get, ids)) > 3 and not book.log(kind="revoke"):
        book.revoke("same", reason="inconvenient")
    elif book.log(kind="revoke"):
        late(book, ids)


@pytest.mark.parametrize("labeller", [withheld, late, corrected, unrelated])
@pytest.mark.parametrize(
    "design",
    [{}, {"predictor": "doubt"}, *({"method": m, "looks": [10, 20, 40]} for m in ("hoeffding", "hypergeometric"))],
)
def test_wrong_admissions_stay_within_the_risk_under_optional_stopping(tmp_path, labeller, design):
    wrong, widths = 0, []
    for seed in range(RUNS):
        with upheld.create(tmp_path / str(seed), risk=RISK) as book:
            book.declare(
                {
                    "premises": {"labels": "hold", "same": "holds"},
                    "populations": {"all": {"file": {"doubt": np.arange(SIZE) / 100}, "attributes": ["doubt"]}},
                    "channels": {"loss": {"type": "binary"}, "proxy": {"type": "binary"}},
                    "relations": {"copy": {"map": "loss = proxy", "premises": ["same"]}},
                    "claims": {"false": {"that": "mean(loss) <= 0.3"}},
                }
            )
            book.audit("false", name="q", risk=RISK, seed=seed, **design)
            for _ in range(4):
                labeller(book, list(book.draw("q", 10)))
                if (decision := book.check("false")).verdict == "ADMIT":
                    break
            wrong += decision.verdict == "ADMIT"
            widths += [] if "conflict" in decision.reasons else [decision.high - decision.low]
    assert wrong <= binom.ppf(0.99, RUNS, RISK) and min(widths) < 0.5
