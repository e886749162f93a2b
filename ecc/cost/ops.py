"""Operation counts, and their price in FLOPs."""

from dataclasses import dataclass

FUNCTION_FLOPS = 2.5  # de Ridder, Pękalska and Duin, section 2.1


@dataclass(frozen=True)
class Ops:
    """Operations for one sample. Divisions are `mul`, subtractions `add`; `fn` is exp, pow, sqrt or tanh."""

    mul: float = 0
    add: float = 0
    cmp: float = 0
    fn: float = 0

    def __add__(self, other: "Ops") -> "Ops":
        return Ops(self.mul + other.mul, self.add + other.add, self.cmp + other.cmp, self.fn + other.fn)

    def __mul__(self, times: float) -> "Ops":
        return Ops(self.mul * times, self.add * times, self.cmp * times, self.fn * times)

    @property
    def flops(self) -> float:
        return self.mul + self.add + self.cmp + FUNCTION_FLOPS * self.fn


UNKNOWN = Ops(*[float("nan")] * 4)  # makes every sum that it enters unknown too


def dot(length: int) -> Ops:
    return Ops(mul=length, add=length)


def selection(candidates: int, k: int) -> Ops:
    """Counts the work of keeping the k smallest: a binary search of a sorted list of k for each candidate."""
    return Ops(cmp=candidates * k.bit_length())
