"""Not All Agreement Counts as Corroboration: the PACT paper."""

from tools.studies.figures import Study
from tools.studies.pact import benchmark, multiview

STUDIES: dict[str, Study] = {
    "multiview": multiview.interventions,
    "coarsening": multiview.coarsening,
    "reconstruction": benchmark.contrasts,
    "near-copies": benchmark.near_copies,
}
