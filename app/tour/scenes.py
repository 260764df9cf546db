"""The demo's story."""

import csv
import os
import shlex
from contextlib import chdir
from pathlib import Path

from msgspec import Struct

from upheld.arguments import Location
from upheld.book import open as open_ledger
from upheld.replay.wording import columns, printable
from upheld.tour.stage import BUNDLE, LEDGER, REPORT, Stage, prepare

_OPEN = 3


class Demo(Struct, frozen=True):
    """What the demo left behind. Every claim stood at ADMIT at `admitted`, and `key` verifies the bundle."""

    folder: str
    ledger: str
    bundle: str
    report: str
    key: str
    admitted: int
    position: int
    commands: tuple[str, ...]


def demo(folder: Location = "upheld-demo", *, force: bool = False, quiet: bool = False) -> Demo:
    """Take the guided tour, and keep its ledger, plans and report in the folder.

    The process works in that folder until the tour ends. `force` replaces an earlier demo, and nothing else.
    """
    path, stage = Path(folder), Stage(quiet)
    prepare(path, force)
    with chdir(path):
        _audit(stage)
        _replace(stage)
        with open_ledger(LEDGER, readonly=True) as book:
            _release(stage)
            admitted, key = book.position, book.key()
            _revoke(stage)
            _look_back(stage, admitted, key)
            position = book.position
    _suggest(stage, path)
    kept = (os.fspath(path / name) for name in (LEDGER, BUNDLE, REPORT))
    return Demo(os.fspath(path), next(kept), next(kept), next(kept), key, admitted, position, tuple(stage.commands))


def _audit(stage: Stage) -> None:
    stage.scene("A model is audited")
    stage.say(
        "Model v1 has read 1,297 handwritten digits (real data: E. Alpaydin and C. Kaynak, UCI). The plan claims that "
        "it is wrong on at most 15%. True labels cost money, so we pay for a random sample, out of a 5% risk of any "
        "wrong verdict in the ledger's whole life."
    )
    stage.run("init --risk 0.05")
    stage.run("declare plan.toml")
    stage.run("audit v1-error --name first --risk 0.01 --seed 2027")
    stage.run("draw first -n 400 -o todo.csv")
    _fill_in(Path("todo.csv"), Path("labelled.csv"))
    stage.say("The table goes to a vendor, played here by the data set's own labels, and comes back filled in.")
    stage.run("observe labelled.csv --channel label --premise vendor-a")
    stage.run("check --record")


def _fill_in(blank: Path, filled: Path) -> None:
    answers = dict(csv.reader(Path("answers.csv").read_text().splitlines()))
    header, *rows = csv.reader(blank.read_text(encoding="utf-8-sig").splitlines())
    with filled.open("w", newline="") as file:
        csv.writer(file).writerows([header, *([image, answers[image]] for image, _ in rows)])


def _replace(stage: Stage) -> None:
    stage.scene("Its replacement reuses the evidence")
    stage.say("Model v2 has had no audit, yet v1's already bounds its error, at no new label and no new risk.")
    stage.run("declare replacement.toml")
    stage.run("check v2-error", _OPEN)
    stage.say(
        "To show v2 no worse than v1, only images on which the two differ need a label. That settles both claims."
    )
    stage.run("resolve v2-no-worse --answers answers.csv --premise vendor-a --name second --risk 0.01 --seed 2028")
    stage.run("check --record")


def _release(stage: Stage) -> None:
    stage.scene("A gate counts repeated agreement once")
    stage.say(
        "A gate releases a reading only while v2-error stands at ADMIT, and only if two origins back it. Three models "
        "share camera A, so they are one origin. A fourth model reads camera B."
    )
    stage.run("declare gate.toml")
    stage.run("gate read-digit cases.csv")
    stage.say("The last reading is an error that camera A's three models share. Three votes to one did not release it.")


def _revoke(stage: Stage) -> None:
    stage.scene("A premise is revoked")
    stage.say("Suppose the vendor turns out to have seen the model's answers. All that rested on its labels reopens.")
    stage.run('revoke vendor-a --reason "the vendor saw the answers of v1"')
    stage.run("check v2-error --record", _OPEN)
    stage.say("The gate now holds new cases, and the ledger lists what was decided on those labels.")
    stage.run("gate read-digit later.csv")
    stage.run("impact")


def _look_back(stage: Stage, admitted: int, key: str) -> None:
    stage.scene("The past still answers, and an auditor can check it")
    stage.say("Nothing was erased: the ledger still says what was known when those readings were released.")
    stage.run(f"check --as-of {admitted}")
    stage.say("With one file and the public key, an auditor replays it all offline. An inspector gets one page.")
    stage.run(f"export -o {BUNDLE}")
    stage.run(f'verify {BUNDLE} --key "$(upheld key)"', key=key)
    stage.run(f"report -o {REPORT}")


def _suggest(stage: Stage, folder: Path) -> None:
    stage.say(
        f"Open {printable(os.fspath(folder / REPORT))} in a browser. The ledger and plans are yours to play with:"
    )
    steps = [
        (f"cd {shlex.quote(os.fspath(folder))}", ""),
        *[("unset UPHELD_LEDGER", "# it names another ledger")] * bool(os.environ.get("UPHELD_LEDGER")),
        ("upheld explain v2-error", "# why it is OPEN, and what was lost"),
        ("upheld log", "# who did what, and when"),
        ('upheld restore vendor-a --reason "cleared"', "# the labels count again, at no new risk"),
        ("upheld check", ""),
    ]
    stage.show(f"  {printable(steps[0][0])}\n{columns(steps[1:], '  ')}")
