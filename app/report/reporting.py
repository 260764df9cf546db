"""Writing the report."""

import os
from contextlib import suppress
from pathlib import Path

from upheld.arguments import Location
from upheld.ledger.errors import InputError
from upheld.ledger.files import new_file, require_free
from upheld.replay.verify import VerificationFailed, verify_log
from upheld.signing import Copied, Signing


class Reporting(Signing):
    def report(self, output: Location, *, force: bool = False) -> Copied:
        """Verify the history, and write one self-contained page about it."""
        from upheld.report.page import render

        require_free(path := Path(output), force)
        self._require_real()
        with self._reading() as state:
            verification = verify_log(self._history.name, self._history.log, state.position, [], [])
            if not verification.ok:
                raise VerificationFailed(verification)
            checkpoint = verification.checkpoint or ""
            with suppress(InputError):  # Without the signing key, the page says that its checkpoint is unsigned.
                checkpoint = Signing(self._history, self._actor, True, state.position).checkpoint()
            page = render(self._history, state, verification, checkpoint).encode()
        with new_file(path, force, durable=False) as file:
            file.write(page)
        return Copied(os.fspath(output), verification.position, len(page))
