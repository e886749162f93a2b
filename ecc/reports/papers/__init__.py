"""Each paper's figures and claims, computed from whichever of its runs are in the store."""

from dataclasses import dataclass

from ecc.reports.plotting import Picture


@dataclass(frozen=True)
class Claim:
    claim: str
    ours: str
    verdict: str


@dataclass(frozen=True)
class Reproduction:
    paper: str
    pictures: list[Picture]
    claims: list[Claim]


def verdict(*held: bool) -> str:
    return "holds" if all(held) else "partly holds" if any(held) else "does not hold"
