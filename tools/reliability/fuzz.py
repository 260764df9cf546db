"""`python -m tools.reliability.fuzz TARGET [LIBFUZZER OPTION...]`: fuzz one of the readers that we wrote, with atheris.

A reader may raise UpheldError and nothing else. Keep each find as a test.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris
import msgspec

GOLDEN = Path(__file__).resolve().parents[2] / "fixtures" / "format-1"
Target = tuple[Callable[[bytes], object], list[bytes]]


def _targets(folder: Path) -> Iterator[tuple[str, Target]]:
    import upheld
    from tools.golden import PLAN
    from tools.reliability.forgeries import Draft, drafts_of, forge, outcome_of
    from upheld.ledger.checkpoint import parse_checkpoint, parse_key

    drafts, file = drafts_of(GOLDEN / "golden.upheld"), folder / "input"
    key, book = (GOLDEN / "key.txt").read_text(), upheld.open(GOLDEN / "golden.upheld")

    def bundle(data: bytes) -> None:
        file.write_bytes(data)
        upheld.verify([file], key=key)
        upheld.open(file).status()

    def event(data: bytes) -> None:
        at = int.from_bytes(data[:1]) % len(drafts)
        outcome_of(forge([*drafts[:at], Draft(drafts[at].kind, data[1:]), *drafts[at + 1 : at + 4]], file))

    def expression(data: bytes) -> None:
        text, trial = data.decode(errors="replace"), book.suppose()
        relation = {"holds" if "==" in text or "=" not in text[:8] else "map": text, "premises": "apart"}
        trial.declare({"claims": {"c": {"that": text}}} if "(" in text[:6] else {"relations": {"r": relation}})
        trial.check(record=True)

    def checkpoint(data: bytes) -> None:
        with suppress(upheld.UpheldError):
            parse_key(data.decode(errors="replace"))
        parse_checkpoint(data.decode(errors="replace")).is_signed_by(parse_key(key))

    texts = [each["that"] for each in PLAN["claims"].values()] + ["y = min(x, 125)", "old = x > 150", "y >= x - 100"]
    yield "bundle", (bundle, [(GOLDEN / "golden.upheld").read_bytes()])
    yield "event", (event, [bytes([at]) + msgspec.msgpack.encode(each.body) for at, each in enumerate(drafts)])
    yield "expression", (expression, [text.encode() for text in texts])
    yield "checkpoint", (checkpoint, [(GOLDEN / "checkpoint.txt").read_bytes(), key.encode()])


def main(name: str = "event", *options: str) -> None:
    with atheris.instrument_imports(include=["upheld"]):
        from tools.scratch import scratch_keys
        from upheld import UpheldError

        for module in ("plans.recording", "replay.comparison"):
            import_module(f"upheld.{module}")
    with scratch_keys(), TemporaryDirectory() as folder, TemporaryDirectory() as corpus:
        read, samples = dict(_targets(Path(folder)))[name]
        for number, sample in enumerate(samples):
            (Path(corpus) / str(number)).write_bytes(sample)

        def attempt(data: bytes) -> None:
            with suppress(UpheldError):
                read(data)

        atheris.Setup([name, corpus, "-max_total_time=120", "-timeout=30", *options], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
