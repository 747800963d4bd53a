"""Names a group of ops in a sentence."""

from collections import Counter
from collections.abc import Iterable

from droidai.records.inspection import OpFacts
from droidai.records.model import Op
from droidai.records.results import OpResult

_MOST_TYPES_NAMED = 6


def tally(ops: Iterable[Op | OpFacts | OpResult]) -> str:
    counts = Counter(op.type for op in ops).most_common()
    named = [f"{name} x{count}" for name, count in counts[:_MOST_TYPES_NAMED]]
    rest = len(counts) - len(named)
    return ", ".join(named) + (f" and {rest} more {'type' if rest == 1 else 'types'}" if rest else "")
