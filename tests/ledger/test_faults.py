"""Kills, full disks, races and damage. `make reliability` runs the same campaigns at length."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import upheld
from tools.reliability.corruptions import corruptions
from tools.reliability.kills import kills
from tools.reliability.simulator import simulate
from tools.reliability.writers import writers

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def premises(book):
    return [each.premise for each in book.status().premises]


def in_a_fork(work):
    """Start `work` in a forked child. Gives a function that waits for it to succeed."""
    if not (process := os.fork()):
        try:
            work()
            os._exit(0)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    return lambda: os.waitpid(process, 0)[1] == 0


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_writer_leaves_every_acknowledged_command_and_no_part_of_another(tmp_path, how):
    assert kills(tmp_path, 20, seed=1, how=how).total() == 20


def test_eight_writers_neither_overspend_nor_lose_anything(tmp_path):
    assert writers(tmp_path, 64, seed=1)["audits funded"] == 32


def test_damage_is_reported_or_harmless(tmp_path):
    assert corruptions(tmp_path, 150, seed=1)["data file: reported"] > 20


@pytest.mark.parametrize("seed", [1, 2])
def test_random_commands_match_the_model(tmp_path, seed):
    tally = simulate(tmp_path, 800, seed)
    assert tally["crashes"] and tally["refusals"] and tally["past states"]


def test_a_full_disk_records_nothing_and_the_ledger_goes_on(book, tmp_path):
    def fill():
        limit = (tmp_path / "assurance.ledger" / "data.mdb").stat().st_size + 20_000
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        with pytest.raises(upheld.StorageError, match="nothing was recorded"):
            book.declare({"premises": {"small": "holds", "large": "x" * 10**6}})
        assert premises(book) == []
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        book.declare({"premises": {"later": "holds"}})

    assert in_a_fork(fill)()
    assert premises(book) == ["later"] and book.verify()


def test_a_parent_and_its_forks_write_through_one_handle_while_the_map_grows(book):
    def write(name, size):
        return lambda: [book.declare({"premises": {f"{name}{at}": "x" * size}}) for at in range(3)]

    write("before", 1)()
    children = [in_a_fork(write("small", 1)), in_a_fork(write("large", 90 << 20))]
    write("parent", 1)()
    assert [wait() for wait in children] == [True, True]
    write("after", 1)()
    assert book.position == 16 and book.verify()


def test_a_commit_that_its_killed_writer_never_announced_is_built_upon(book, tmp_path):
    """The child puts the lock file's commit number and the head back, as they are just before a commit ends."""
    folder = tmp_path / "assurance.ledger"

    def die_in_commit():
        head = (folder / "head").read_bytes()
        book.declare({"premises": {"unannounced": "holds"}})
        (folder / "head").write_bytes(head)
        transaction = book._history.store._environment.files.lmdb.begin(write=True)
        lock, number = os.open(folder / "lock.mdb", os.O_RDWR), transaction.id() - 1
        at = os.pread(lock, 64, 0).index(number.to_bytes(8, sys.byteorder))
        os.pwrite(lock, (number - 1).to_bytes(8, sys.byteorder), at)
        os._exit(0)

    for number in range(9):
        book.declare({"premises": {str(number): "holds"}})
    assert in_a_fork(die_in_commit)() and book.position == 10
    book.declare({"premises": {"next": "holds"}})
    assert premises(book)[-2:] == ["unannounced", "next"] and book.verify()


def rolled_back(folder, old):
    shutil.copyfile(old, folder / "data.mdb")


@pytest.mark.parametrize(
    "damage",
    [
        rolled_back,
        lambda folder, _: os.truncate(folder / "data.mdb", 0),
        lambda folder, _: os.truncate(folder / "data.mdb", 8192),
        lambda folder, _: os.truncate(folder / "data.mdb", (folder / "data.mdb").stat().st_size - 1),
        lambda folder, _: (folder / "data.mdb").unlink(),
        lambda folder, _: (folder / "data.mdb").write_bytes(
            (folder / "data.mdb").read_bytes().replace(b"holds", b"holes")
        ),
    ],
)
def test_a_damaged_file_gives_status_5_and_a_way_forward(run, tmp_path, damage):
    folder = tmp_path / "assurance.ledger"
    with upheld.create(folder) as book:
        book.declare({"premises": {"first": "holds"}})
        shutil.copyfile(folder / "data.mdb", tmp_path / "old")
        book.revoke("first", reason="test")
    run("backup safe")
    damage(folder, tmp_path / "old")
    for line in ("status", "restore first --reason test", "export -o out"):
        assert "upheld adopt" in run(line, 5).err
    run("verify", 5)
    run("adopt safe --force")
    assert run("status --json").lines[0]["premises"][0]["revoked"]


def test_a_copy_is_read_only_until_it_is_adopted_and_then_shows_its_fork(book, run, tmp_path):
    plan = {"populations": {"all": {"file": {"w": [1]}, "attributes": ["w"]}}, "claims": {"c": {"that": "sum(w) <= 1"}}}
    book.declare(plan)
    run("backup safe")
    run("export -o bundle")
    for copy in ("safe", "bundle"):
        assert "adopt" in run(f"check --record --ledger {copy}", 2).err
        run(f"adopt {copy} --ledger {copy}.ledger")
        assert run(f"check --record --json --ledger {copy}.ledger").lines[0]["forks"] == [book.position + 1]
        assert "fork" in run(f"verify --ledger {copy}.ledger --key {book.key()}", 5).out


def test_a_backup_of_a_busy_ledger_ends_at_a_command(book, tmp_path):
    script = "import upheld, sys; b = upheld.open(sys.argv[1])\nfor n in range(10**6):"
    script += " b.declare({'premises': {f'{n}-{k}': 'holds' for k in range(3)}}); print(flush=True)"
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path / "assurance.ledger"], stdout=subprocess.PIPE
    ) as writer:
        try:
            for number in range(5):
                writer.stdout.readline()
                book.backup(tmp_path / str(number))
        finally:
            writer.kill()
    for number in range(5):
        with upheld.open(tmp_path / str(number)) as copy:
            assert copy.verify().position % 3 == 1 and copy.log() == book.log(until=copy.position)


def test_read_only_media_can_be_read_and_verified():
    def read():
        if not os.getuid():  # Nothing is read-only to root.
            os.setuid(65534)
        with upheld.open(path) as book:
            assert len(premises(book)) == 300 and book.verify() and book.prove(event=2)
            with pytest.raises(upheld.Refused, match="read-only"):
                book.revoke("0", reason="test")

    with tempfile.TemporaryDirectory() as folder:
        with upheld.create(path := Path(folder) / "ledger") as book:
            book.declare({"premises": dict.fromkeys(map(str, range(300)), "holds")})
        for each in (Path(folder), path, *path.iterdir()):
            each.chmod(0o555)
        assert in_a_fork(read)()


def test_only_its_owner_can_read_a_ledger_or_its_key(book, tmp_path):
    book.declare({"premises": dict.fromkeys(map(str, range(300)), "holds")})
    book.rebuild()
    assert len([*(tmp_path / "keys").iterdir()]) == 1
    assert not [each for each in tmp_path.rglob("*") if each.stat().st_mode & 0o077 and each.name != "views"]
