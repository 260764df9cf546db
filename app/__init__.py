"""upheld: a verifiable ledger of why a claim was believed, or an action released, at any past date.

Names load on first use, so that verifying a bundle imports no database and no solver.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from upheld.book import Ledger as Ledger
    from upheld.book import adopt as adopt
    from upheld.book import create as create
    from upheld.book import open as open
    from upheld.fleet import impact as impact
    from upheld.fleet import verify as verify
    from upheld.gates.evaluating import Evaluation as Evaluation
    from upheld.ledger.errors import Damaged as Damaged
    from upheld.ledger.errors import InputError as InputError
    from upheld.ledger.errors import NewerRelease as NewerRelease
    from upheld.ledger.errors import Refused as Refused
    from upheld.ledger.errors import StorageError as StorageError
    from upheld.ledger.errors import UpheldError as UpheldError
    from upheld.monitoring import MonitorReading as MonitorReading
    from upheld.projections.gates.responses import Response as Response
    from upheld.replay.comparison import Change as Change
    from upheld.replay.decisions import Decision as Decision
    from upheld.replay.entries import Entry as Entry
    from upheld.replay.status import Status as Status
    from upheld.replay.verify import Verification as Verification
    from upheld.replay.verify import VerificationFailed as VerificationFailed
    from upheld.tour.scenes import demo as demo

_EXPORTS = {
    "book": ("Ledger", "adopt", "create", "open"),
    "fleet": ("impact", "verify"),
    "gates.evaluating": ("Evaluation",),
    "ledger.errors": ("Damaged", "InputError", "NewerRelease", "Refused", "StorageError", "UpheldError"),
    "monitoring": ("MonitorReading",),
    "projections.gates.responses": ("Response",),
    "replay.comparison": ("Change",),
    "replay.decisions": ("Decision",),
    "replay.entries": ("Entry",),
    "replay.status": ("Status",),
    "replay.verify": ("Verification", "VerificationFailed"),
    "tour.scenes": ("demo",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("upheld")
    if name not in _MODULES:
        raise AttributeError(f"module 'upheld' has no attribute {name!r}")
    return getattr(import_module(f"upheld.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
