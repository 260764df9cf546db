"""Tables 4 and 9: what recovery buys after a relation is withdrawn, and what copying an interval gets wrong."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from tools.scratch import scratch_ledger
from tools.studies.assurance import records
from tools.studies.assurance.domains import four_frames
from tools.studies.assurance.orders import oracle_of
from tools.studies.figures import Figure, Run, exact


def table_4(run: Run) -> Iterator[Figure]:
    for domain, paper in zip(four_frames(run.data), ("202/303", "66/100", "140/210", "5116/7674")):
        available = [f"row-{row}" for row, value in enumerate(domain.ys, 1) if value is not None]
        with scratch_ledger(domain.plan({"target": {"that": f"{domain.target} <= 0.5"}})) as book:
            domain.mark_missing(book)
            book.observe(channel="x", premises="source", **domain.published)
            book.observe(oracle_of(domain.ys)(available[::3]), channel="y", premises="target")
            book.revoke("relation", reason="withdrawn")
            reset = book.suppose()
            reset.retract(channel="y", subjects=available, reason="reset")
            selective, everything = (each.draw(each.audit("target").audit, len(domain.ys)) for each in (book, reset))
            book.observe(oracle_of(domain.ys)(selective), channel="y", premises="target")
            restored = book.check("target")
        assert (restored.low, restored.high) == domain.truth
        yield exact(f"{domain.name}: values bought, selective/reset", paper, f"{len(selective)}/{len(everything)}")


def table_9(run: Run) -> Iterator[Figure]:
    """Copying stands for answering the target's question with the source's verdict."""
    thresholds = [Fraction(step, 400) for step in range(401)]
    for domain, decided, copied in zip(four_frames(run.data), (263, 401, 1, 329), (90, 87, 94, 72)):
        if "perimeter" in domain.channels:
            perimeters = [perimeter for _, perimeter in records.kernels(run.data)]
            domain = replace(domain, target="mean(perimeter) / 20", top=Fraction(20), ys=perimeters)
        targets, sources = (domain.claims(each, thresholds) for each in (domain.target, domain.source))
        with scratch_ledger(domain.plan(targets | sources)) as book:
            book.observe(channel="x", premises="source", **domain.published)
            ours, copies = book.check(targets), book.check(sources)
        counts = f"{sum(map(domain.contradicts, ours))}/{sum(each.verdict != 'OPEN' for each in ours)}"
        yield exact(f"{domain.name}: contradictions/decided, of 401", f"0/{decided}", counts)
        yield exact(f"{domain.name}: contradictions of a copied interval", copied, sum(map(domain.contradicts, copies)))
