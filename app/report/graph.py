"""What rests on what, at each step: premises, then evidence, then claims and monitors, then gates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from upheld.ledger.receipts import Receipt
from upheld.projections.gates.view import premises_of
from upheld.projections.observations import CLASH
from upheld.projections.regions.judge import scope_of_claim
from upheld.projections.regions.scope import audit_channels
from upheld.projections.state import State
from upheld.replay.status import audit_status
from upheld.replay.wording import counted
from upheld.report.tracks import Look, Track

COLUMNS = {"premise": 0, "channel": 1, "relation": 1, "audit": 1, "claim": 2, "monitor": 2, "gate": 3}
_STANDING = ("live", "ADMIT")
_IN_FORCE, _REVOKED = Look("live", "in force"), Look("lost", "REVOKED")


class Node(NamedTuple):
    """A channel has a node for each set of premises that its observations rest on."""

    kind: str
    name: str
    premises: tuple[str, ...] = ()


class _Found(NamedTuple):
    node: Node
    look: Look
    sources: list[Node]


class Graph:
    """An edge is live while its source stands and is used. It is lost, and stays in view, while its source is down."""

    def __init__(self) -> None:
        self.nodes: dict[Node, Track] = defaultdict(Track)
        self.edges: dict[tuple[Node, Node], Track] = {}

    def record(self, step: int, state: State, receipts: Mapping[str, Receipt], verdicts: Mapping[str, str]) -> None:
        """`verdicts` holds those of the claims to draw, and `receipts` those that could be decided."""
        evidence = [*_premises(state), *_observations(state), *_relations(state), *_audits(state)]
        held = [each.node for each in evidence if each.node.kind == "channel" and each.look.state == "live"]
        claims = [
            _Found(
                Node("claim", name),
                Look(verdict, verdict),
                _used(state, receipts[name], held) if name in receipts else [],
            )
            for name, verdict in verdicts.items()
        ]
        used = set[tuple[Node, Node]]()
        for node, look, sources in [*evidence, *claims, *_consumers(state, verdicts)]:
            self.nodes[node].show(step, look)
            used.update((source, node) for source in sources if source in self.nodes)
        for edge in sorted(used - self.edges.keys()):
            self.edges[edge] = Track(Look("absent"))
        for edge, track in self.edges.items():
            stands = self.nodes[edge[0]].last.state in _STANDING
            track.show(step, Look("lost" if not stands else "live" if edge in used else "absent"))


def _on(premises: tuple[str, ...] | list[str]) -> list[Node]:
    return [Node("premise", name) for name in premises]


def _premises(state: State) -> Iterator[_Found]:
    for name in state.premises:
        yield _Found(Node("premise", name), _REVOKED if name in state.revoked else _IN_FORCE, [])


def _observations(state: State) -> Iterator[_Found]:
    for name in state.channels:
        held = state.observations(name)
        for code, count in enumerate(held.counts().tolist()):
            if code > CLASH:
                values = counted(count, "observation")
                look = Look("live", values) if held.active[code] else Look("lost", f"LOST: {values}")
                premises = held.supports[code]
                yield _Found(
                    Node("channel", name, premises), look if count else Look("lost", "RETRACTED"), _on(premises)
                )


def _relations(state: State) -> Iterator[_Found]:
    for name, relation in state.relations.items():
        look = _IN_FORCE if state.supports(relation.premises) else Look("lost", "LOST: premise revoked")
        yield _Found(Node("relation", name), look, _on(relation.premises))


def _audits(state: State) -> Iterator[_Found]:
    for name, audit in state.audits.items():
        status, labels = audit_status(state, audit), set[str]()
        for held in map(state.observations, audit_channels(audit)):
            labels.update(*(held.supports[code] for code in set(held.records(audit.drawn)[1].tolist())))
        if status.stage == "revoked":
            look = _REVOKED
        elif status.drawn and not status.labelled and not state.supports(labels):
            look = Look("lost", f"LOST: labels of {status.drawn:,} drawn")
        else:
            look = Look(
                "live", f"{status.labelled:,} of {status.drawn:,} drawn labelled" if status.drawn else status.stage
            )
        yield _Found(Node("audit", name), look, _on([*audit.definition.premises, *labels]))


def _used(state: State, receipt: Receipt, held: list[Node]) -> list[Node]:
    claim, trusted = state.claims[receipt.claim].definition, set(receipt.premises)
    scope = scope_of_claim(state, claim)
    groups = scope.groups if scope else []
    channels = {name for linked in groups for name in linked.channels}
    return [
        *(node for node in held if node.name in channels and trusted.issuperset(node.premises)),
        *(
            Node("relation", each.name)
            for linked in groups
            for each in linked.relations
            if trusted.issuperset(each.premises)
        ),
        *(Node("audit", audit) for audit in receipt.audits),
        *_on(claim.requires),
    ]


def _consumers(state: State, verdicts: Mapping[str, str]) -> Iterator[_Found]:
    verdicts = dict(verdicts)
    for name, monitor in state.monitors.items():
        premises = monitor.definition.premises
        trouble = "FIRED" if monitor.fired else None if state.supports(premises) else "LOST: premise revoked"
        verdicts[name] = trouble or "ADMIT"
        yield _Found(Node("monitor", name), Look("lost", trouble) if trouble else Look("live", "quiet"), _on(premises))
    for name, gate in state.gates.items():
        requires, answered = gate.definition.requires, f"{gate.responses['admit']:,} of {gate.cases:,} admitted"
        is_holding = any(verdicts.get(each) != "ADMIT" for each in requires)
        look = Look("OPEN", f"HOLDING; {answered}") if is_holding else Look("live", answered)
        sources = [Node("monitor" if each in state.monitors else "claim", each) for each in requires]
        sources += _on(premises_of(gate.definition))
        yield _Found(Node("gate", name), Look("retired", "retired") if gate.retired else look, sources)
