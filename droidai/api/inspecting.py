"""The public function that reads a model."""

from msgspec.structs import replace

from droidai.api.arguments import Several, Text, as_path, as_paths
from droidai.judge.risks import risks_of
from droidai.model.blobs import is_compiled
from droidai.model.facts import facts_of, tensor_facts
from droidai.model.read import read_graph
from droidai.records.artifact import Target
from droidai.records.files import printable
from droidai.records.inspection import GraphFacts, Inspection
from droidai.toolchain.artifacts import is_context_binary, open_artifact


def inspect(file: Text, *, sdk: Several = ()) -> Inspection:
    """Say what a model or a compiled artifact holds and risks. It needs no phone."""
    path = as_path(file)
    if is_context_binary(path):
        facts = Inspection(name=printable(path.name), kind="", bytes=path.stat().st_size, inputs=(), outputs=())
        facts = _compiled_for(facts, open_artifact(path, None, as_paths(sdk)).target)
        return replace(facts, inputs=facts.graphs[0].inputs, outputs=facts.graphs[0].outputs) if facts.graphs else facts
    graph, summary = read_graph(path)
    facts = facts_of(path, graph, summary)
    if is_compiled(graph):
        facts = _compiled_for(facts, open_artifact(path, graph, as_paths(sdk)).target)
    return replace(facts, risks=tuple(risks_of(facts)))


def _compiled_for(facts: Inspection, target: Target) -> Inspection:
    graphs = (
        GraphFacts(
            each.name, *(tuple(tensor_facts(one.name, one) for one in side) for side in (each.inputs, each.outputs))
        )
        for each in target.graphs
    )
    fields = {
        name: getattr(target, name) for name in ("kind", "maker", "soc", "soc_id", "hexagon", "sdk_version", "vtcm_mb")
    }
    return replace(facts, graphs=tuple(graphs), **fields)
