"""The formulas printed by de Ridder, Pękalska and Duin (sections 2.2 and 4), for d features and c classes."""

import math


def linear(d: int, c: int) -> float:
    return 2 * c * (d + 1)


def quadratic(d: int, c: int) -> float:
    return c * (4 * d**2 + 8 * d + 3)


def network(connections: int, units: int) -> float:
    return 2 * connections + 3.5 * units


def distance(d: int) -> float:
    return 3 * d


def neighbours(d: int, n: int, k: int) -> float:
    return n * (distance(d) + math.log2(k))


def kernel_machine(d: int, c: int, unique: int, summed: int) -> float:
    return 2 * c + 2 * summed + 5.5 * d * unique


def projection(d: int, m: int) -> float:
    return 2 * m * d
