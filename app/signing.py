"""Keys, checkpoints, proofs, and the copies that leave the ledger: bundles and backups."""

import os
from pathlib import Path

from msgspec import Struct

from upheld.arguments import Location, whole_number
from upheld.credentials import read_checkpoint
from upheld.handle import Handle, Written
from upheld.ledger import events
from upheld.ledger.checkpoint import VerifierKey, origin_of, rotation_message, sign, sign_checkpoint
from upheld.ledger.errors import InputError, Refused
from upheld.ledger.files import new_file
from upheld.ledger.keys import create_key, load_secret
from upheld.projections.state import State
from upheld.replay.bundle import Bundle, write_bundle
from upheld.replay.progress import progress
from upheld.replay.tree import TreeProof, root_at, tree_of
from upheld.replay.wording import Readable, counted, printable


class Copied(Struct, Readable, frozen=True):
    path: str
    position: int
    bytes: int

    def __str__(self) -> str:
        return f"wrote {printable(self.path)}: {counted(self.position, 'event')}, {counted(self.bytes, 'byte')}"


def current_key(state: State) -> VerifierKey:
    return VerifierKey(origin_of(state.ledger), state.keys[-1].key)


class Signing(Handle):
    def key(self) -> str:
        """The public key that auditors verify with. Hand it to them by a way that they trust."""
        with self._reading() as state:
            return str(current_key(state))

    def rotate(self, *, reason: str) -> Written:
        """Sign with a new key from now on. The old key endorses it, so auditors can still verify with that."""
        self._require_real()
        with self._command() as command:
            old = current_key(command.state)
            secret, key = load_secret(old), create_key(old.name)
            return Written(
                command.add(events.Rotate(key, sign(secret, rotation_message(command.state.head, key)), reason))
            )

    def checkpoint(self) -> str:
        """A signed note of the ledger's size and root. Kept by someone else, it exposes any later rewriting."""
        self._require_real()
        log = self._history.log
        with self._reading() as state:
            if isinstance(log, Bundle) and state.position == log.size():
                return str(log.checkpoint)
            key = current_key(state)
            return str(
                sign_checkpoint(key.name, state.position, root_at(self._history, state.position), load_secret(key))
            )

    def prove(self, *, event: int | None = None, since: Location | int | None = None) -> TreeProof:
        """An inclusion proof for an event, or a consistency proof from an earlier checkpoint or size."""
        if (event is None) == (since is None):
            raise InputError("give either --event for an inclusion proof, or --since for a consistency proof")
        earlier = None if since is None or isinstance(since, int) or str(since).isdecimal() else read_checkpoint(since)
        size = self.position
        at = earlier.size if earlier else whole_number(since if event is None else event, "the position", 1)
        if at > size:
            raise Refused(f"the ledger holds {counted(size, 'event')}, not {at:,}")
        with self._history.lock:
            tree = tree_of(self._history, size)
            if event is not None:
                return TreeProof(size, tree.root(size), tree.prove_inclusion(at - 1, size), at, tree.entry(at - 1))
            if earlier and earlier.root != tree.root(at):
                raise Refused("this history does not extend that checkpoint; `upheld verify --since` shows both")
            return TreeProof(size, tree.root(size), tree.prove_consistency(at, size), since=at)

    def export(self, output: Location, *, without_ids: bool = False, force: bool = False) -> Copied:
        """Write the history and a signed checkpoint to one file, for `upheld.verify` and `upheld.open`."""
        self._require_real()
        log, path = self._history.log, Path(output)
        with self._reading() as state:
            size, key = state.position, current_key(state)
        held = log.checkpoint if isinstance(log, Bundle) and size == log.size() else None
        secret = b"" if held else load_secret(key)
        with new_file(path, force) as file:
            history = progress(log.events(0, size), size, "exporting", "events")
            write_bundle(
                file, history, lambda root: held or sign_checkpoint(key.name, size, root, secret), not without_ids
            )
        return Copied(os.fspath(output), size, path.stat().st_size)

    def backup(self, folder: Location, *, force: bool = False) -> Copied:
        """Copy the ledger, checking every hash, while others go on writing. The copy is read-only until adopted."""
        from upheld.ledger.store import create_store

        self._require_real()
        path, size, store = Path(folder), self.position, self._history.store
        if store and store.path.resolve() in (path.resolve(), *path.resolve().parents):
            raise InputError(f"{path} is the ledger's own folder, or inside it; back up elsewhere")
        create_store(path, progress(self._history.log.events(0, size), size, "copying", "events"), force, backup=True)
        return Copied(os.fspath(folder), size, (path / "data.mdb").stat().st_size)
