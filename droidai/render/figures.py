"""Numbers as people read them."""

NOTHING = "-"


def percent(share: float) -> str:
    """Rounding must not turn "nearly" into all or none."""
    return ">99%" if 0.99 < share < 1 else "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def milliseconds(ms: float | None) -> str:
    if ms is None:
        return NOTHING
    return f"{ms:.0f}" if ms >= 100 else f"{ms:.1f}" if ms >= 10 else f"{ms:.2f}" if ms >= 0.1 else f"{ms:.3f}"


def factor(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 2 else f"{ratio:.1f}x"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}{'es' if noun.endswith('s') else 's'}"


def op_number(subgraph: int, index: int) -> str:
    return f"{subgraph}:{index}" if subgraph else str(index)
