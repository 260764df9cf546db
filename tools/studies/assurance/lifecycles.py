"""Sections 5.2 and C.2: evidence is reused, withdrawn and bought again. Every decision is recorded and verified."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import upheld
from tools.scratch import scratch_ledger
from tools.studies.assurance.domains import THRESHOLDS, Domain, engines, four_frames, heart
from tools.studies.assurance.orders import oracle_of
from tools.studies.figures import Figure, Run, exact, required
from tools.studies.plots import plot_lifecycle

SEEDS = range(20261004500, 20261004503)


def _stages(book: upheld.Ledger, domain: Domain, claim: str, seed: int) -> Iterator[str]:
    def buy(audit: str, count: int, channel: str, premise: str) -> None:
        values = domain.xs if channel == "x" else domain.ys
        book.observe(oracle_of(values)(book.draw(audit, count)), channel=channel, premises=premise)

    domain.mark_missing(book)
    method = "hypergeometric" if domain.channels["x"]["type"] == "binary" else "hoeffding"
    book.audit("source", name="old", risk="0.02", method=method, looks=[domain.sample], seed=seed)
    buy("old", domain.sample, "x", "source")
    yield "source audit reused"
    looks = [32, 64, 128, len(domain.ys)]
    book.audit(claim, name="new", risk="0.02", method="hoeffding", looks=looks, where="available == 1", seed=-seed)
    buy("new", 32, "y", "target")
    yield "32 target values"
    buy("new", len(domain.ys), "y", "target")
    yield "all other target values"
    book.revoke("relation", reason="withdrawn")
    yield "relation revoked"
    book.resolve("census", oracle=oracle_of(domain.ys), channel="y", premises="target", risk="0.005", batch=10**4)
    yield "selective recovery"
    book.revoke("target", reason="withdrawn")
    yield "target values revoked"


def _live(domain: Domain, seed: int, bundle: Path) -> tuple[dict[str, list[upheld.Decision]], int]:
    """Each stage's decisions, the last of them on an unqualified claim; and how many receipts verify."""
    claims = domain.claims(domain.target, THRESHOLDS)
    claims["future"] = {"that": f"{domain.target} <= 0.9", "requires": ["same-version"]}
    census = {"census": {"that": f"{domain.target} <= {sum(domain.truth) / 2}"}}
    with scratch_ledger(domain.plan(claims | census)) as book:
        found = {stage: book.check(claims, record=True) for stage in _stages(book, domain, "census", seed)}
        book.export(bundle)
        return found, upheld.verify(bundle, key=book.key()).decisions


def lifecycles(run: Run) -> Iterator[Figure]:
    domains = [heart(run.data, "switzerland"), heart(run.data, "va"), engines(run.data, "FD002")]
    receipts = 0
    with TemporaryDirectory() as folder:
        for domain in (*four_frames(run.data), *domains):
            lives = [_live(domain, seed, Path(folder) / f"{domain.name} {seed}") for seed in SEEDS]
            receipts += sum(count for _, count in lives)
            decisions = [each for stages, _ in lives for stage in stages.values() for each in stage]
            decided, (low, high) = sum(each.verdict != "OPEN" for each in decisions), domain.truth
            wrong = sum(
                domain.contradicts(each) or (each.claim == "future" and each.verdict != "OPEN") for each in decisions
            )
            yield exact(f"{domain.name}: contradictions, {decided} verdicts in {len(decisions)} decisions", 0, wrong)
            ends = {(each.low, each.high) for stages, _ in lives for each in stages["selective recovery"]}
            printed = {"Air Quality": ("165163/935700", "333463/935700"), "C-MAPSS FD001": ("1489/2500",) * 2}
            expected = tuple(map(Fraction, printed.get(domain.name, (low, high))))
            yield exact(f"{domain.name}: range after recovery", _ranges({expected}), _ranges(ends))
            if run.plots and domain.name == "C-MAPSS FD001":
                stages = {stage: each[THRESHOLDS.index("0.5")] for stage, each in lives[0][0].items()}
                plot_lifecycle(stages, low, run.plots / "assurance-lifecycle.svg")
        size = sum(each.stat().st_size for each in Path(folder).iterdir())
    ours, is_met = f"{receipts} in {size / 1e6:.2f} MB", receipts >= 291 and size < 2_600_000
    yield required("Receipts in bundles that verify: 291 or more, under 2.6 MB", "291 in 259 MB", ours, is_met)


def _ranges(found: "set[tuple[Fraction | None, ...]]") -> str:
    return " ".join(f"[{low}, {high}]" for low, high in found)


def hungarian(run: Run) -> Iterator[Figure]:
    """Its file records presence alone, so the oracle has no grade to give."""
    domain = heart(run.data, "hungarian")
    claims = domain.claims(domain.target, THRESHOLDS)
    with scratch_ledger(domain.plan(claims)) as book:
        book.observe(channel="x", premises="source", **domain.published)
        book.revoke("relation", reason="not qualified for this file")
        found = [book.resolve(each, oracle=dict.fromkeys, channel="y", premises="target", batch=300) for each in claims]
        yield exact("Hungarian grades: OPEN for want of access", 5, sum("no-access" in each.reasons for each in found))
        book.restore("relation", reason="qualified")
        note = "Presence alone bounds the mean grade to [106/1176, 106/294]."
        verdicts = " ".join(each.verdict for each in book.check(claims))
        is_right = verdicts == "OPEN OPEN ADMIT ADMIT ADMIT"
        yield required("Hungarian grades, once presence is related to them", "-", verdicts, is_right, note)
