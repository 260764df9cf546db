"""Reusing Statistical Guarantees Under Change: the Adaptive Assurance paper."""

from tools.studies.assurance import acquisition, interventions, lifecycles, table_8, witnesses
from tools.studies.figures import Study

STUDIES: dict[str, Study] = {
    "selected-starts": witnesses.selected_starts,
    "bernoulli-paths": witnesses.bernoulli_paths,
    "response-classes": witnesses.response_classes,
    "lifecycles": lifecycles.lifecycles,
    "hungarian": lifecycles.hungarian,
    "table-4": interventions.table_4,
    "table-9": interventions.table_9,
    "table-5": acquisition.table_5,
    "table-8": table_8.table_8,
}
