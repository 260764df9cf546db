"""Histories that an operator who holds the key could forge: changed, then hashed and signed again."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3

import upheld
from tools.golden import write_history
from upheld.ledger.chain import START, follow
from upheld.ledger.checkpoint import VerifierKey, public_key, rotation_message, sign, sign_checkpoint
from upheld.replay.bundle import BundleFile, write_bundle

SECRET = bytes(range(32))
ORIGIN = "upheld/" + "00" * 16
KEY = str(VerifierKey(ORIGIN, public_key(SECRET)))
_ODD: list[Any] = [0, 1, -1, 2, 255, 10**6, 2**62, -(2**63), 2**64 - 1, 0.5, float("nan"), True, None, [], {}]
_ODD += [
    "",
    "0",
    "-1",
    "1/3",
    "1" + "0" * 3000,
    "1/" + "9" * 3000,
    "label",
    "x",
    "site",
    b"",
    b"\1\0",
    b"\x08" + b"\x7f" * 8,
]


class Draft(msgspec.Struct):
    """An event with its body as plain maps and lists, or as bytes to store unchanged."""

    kind: str
    body: Any
    version: int = 1


def drafts_of(bundle: Path) -> list[Draft]:
    return [
        Draft(each.header.kind, msgspec.msgpack.decode(each.stored_body or b"")) for each in BundleFile(bundle).events()
    ]


def _mended(draft: Draft, position: int, head: bytes) -> Any:
    """Whatever depends on earlier hashes or on the key is made to fit again."""
    key = public_key(SECRET)
    fitting = {
        "init": {"ledger": bytes(16), "key": key},
        "adopt": {"key": key},
        "rotate": {
            "key": key,
            "endorsement": sign(SECRET, rotation_message(head, key)) if draft.kind == "rotate" else b"",
        },
        "decision": {"position": position - 1, "head": head},
    }
    return draft.body | fitting.get(draft.kind, {}) if isinstance(draft.body, dict) else draft.body


def forge(drafts: Sequence[Draft], path: Path) -> Path:
    """A bundle whose hashes and signature, under KEY, are all in order."""
    stored, head = [], START
    for position, draft in enumerate(drafts, 1):
        body = draft.body if isinstance(draft.body, bytes) else msgspec.msgpack.encode(_mended(draft, position, head))
        digest = blake3(b"upheld/body/1\n" + body).digest()
        header = msgspec.msgpack.encode([position, 0, "forger", draft.kind, draft.version, True, head, digest])
        head = blake3(b"upheld/header/1\n" + header).digest()
        stored.append((header, body))
    with path.open("wb") as file:
        write_bundle(
            file, follow(stored, 0, START), lambda root: sign_checkpoint(ORIGIN, len(stored), root, SECRET), True
        )
    return path


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def mutate(body: Any, chance: random.Random) -> None:
    """Change one part in place, mostly to another value of its type."""
    places = list(_places(body))
    holder, key = chance.choice(places)
    old = holder[key]
    alike = [each for each in (*_ODD, *(other[at] for other, at in places)) if type(each) is type(old)]
    if isinstance(old, list) and old and chance.random() < 0.7:
        holder[key] = chance.choice([old[1:], old[:-1], old + old[-1:], old[::-1]])
    elif isinstance(old, bytes) and old and chance.random() < 0.7:
        at = chance.randrange(len(old))
        holder[key] = old[:at] + chance.randbytes(chance.choice([0, 1, 1, 1])) + old[at + 1 :]
    else:
        holder[key] = msgspec.msgpack.decode(
            msgspec.msgpack.encode(chance.choice(alike if chance.random() < 0.9 else _ODD))
        )


def outcome_of(bundle: Path) -> str:
    """The verifier must reach a verdict, and whatever it passes must be readable."""
    (report,) = upheld.verify([bundle], key=KEY)
    if not report.ok:
        return next((f"failed {name}" for name, each in report.layers.items() if each.outcome == "failed"), "newer")
    with upheld.open(bundle) as book:
        book.status()
        book.log()
        book.impact()
    return "another valid history"


def forgeries(folder: Path, count: int, seed: int) -> Counter[str]:
    with write_history(folder / "true.ledger") as book:
        book.export(folder / "true.upheld")
    chance, tally, drafts = random.Random(seed), Counter[str](), drafts_of(folder / "true.upheld")
    for _ in range(count):
        changed, at = list(drafts), chance.randrange(len(drafts))
        changed[at] = Draft(drafts[at].kind, msgspec.msgpack.decode(msgspec.msgpack.encode(drafts[at].body)))
        mutate(changed[at].body, chance)
        tally[outcome_of(forge(changed[: chance.choice([at + 3, len(drafts)])], folder / "forged.upheld"))] += 1
    return tally
