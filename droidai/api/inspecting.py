"""The public function that reads a model."""

from msgspec.structs import replace

from droidai.api.arguments import Text, as_path
from droidai.judge.risks import risks_of
from droidai.model.facts import facts_of
from droidai.records.inspection import Inspection


def inspect(file: Text) -> Inspection:
    """Say what a model holds and risks. It needs no phone, and does not read the weights."""
    facts = facts_of(as_path(file))
    return replace(facts, risks=tuple(risks_of(facts)))
