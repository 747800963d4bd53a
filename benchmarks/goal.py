from dataclasses import dataclass


@dataclass(frozen=True)
class Goal:
    name: str
    measured: float
    least: float = float("-inf")
    most: float = float("inf")
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.least <= self.measured <= self.most

    def __str__(self) -> str:
        bounds = [f"{word} {bound:g}" for word, bound in ((">=", self.least), ("<=", self.most)) if abs(bound) < 1e300]
        verdict = "met" if self.met else "MISSED"
        return f"{verdict:7}{self.name}: {self.measured:.4g} (goal {', '.join(bounds)}) {self.detail}".rstrip()
