"""Each paper's figures and claims, computed from whichever of its runs are in the store."""

from dataclasses import dataclass

from ecc.reports.plotting import Picture


@dataclass(frozen=True)
class Claim:
    """What a paper says, what we measured, and whether the two agree."""

    claim: str
    ours: str
    verdict: str


@dataclass(frozen=True)
class Reproduction:
    """One paper's figures and claims."""

    paper: str
    pictures: list[Picture]
    claims: list[Claim]


def verdict(*held: bool) -> str:
    """Says whether a claim holds, from whether each of its conditions does."""
    return "holds" if all(held) else "partly holds" if any(held) else "does not hold"
