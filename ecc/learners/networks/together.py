"""Letting separate fits train their small networks together.

Each fit is first rehearsed: it runs until it would train its network, and stops there. Those networks are trained in
stacks. When a fit then runs in earnest, its network is ready.
"""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress

from ecc.learners.base import Context
from ecc.learners.networks.stack import Untrained, train_stack
from ecc.learners.shared import Progress, SharedWork
from ecc.stages import Affine
from ecc.stages.hardware import block_values

MOST_PADDING = 2.5  # times its own FLOPs that a network may cost in a stack
FREE_FLOPS = 4000  # a row; up to this, padding costs less than another stack's overhead
MOST_ROW_BYTES = 2**28


class _Reached(BaseException):
    """Ends a rehearsal. Like Ctrl-C, it passes through a learner's own handlers."""

    def __init__(self, network: Untrained) -> None:
        self.network = network


def trained(network: Untrained, context: Context) -> list[Affine]:
    shared = context.shared_work
    if network.key in shared.ready:
        layers, seconds = shared.ready[network.key]
        context.borrowed_seconds += seconds
        return [Affine(layer.weight.clone(), layer.bias.clone()) for layer in layers]
    if shared.rehearsing:
        raise _Reached(network)
    return train_stack([network], context.progress)[0]


def train_ahead(
    fits: Iterable[Callable[[], object]], shared: SharedWork, progress: Progress, rivals: bool = False
) -> None:
    """Readies the networks of as many of the `fits` as memory allows.

    Each is charged a share of its stack's time. Of `rivals` only one is kept, and it is charged all.
    """
    shared.ready.clear()
    for stack in _stacks(_rehearse(fits, shared)):
        if len(stack) > 1:
            start, layers = time.perf_counter(), train_stack(stack, progress)
            seconds = (time.perf_counter() - start) / (1 if rivals else len(stack))
            shared.ready |= {network.key: (own, seconds) for network, own in zip(stack, layers)}


def _rehearse(fits: Iterable[Callable[[], object]], shared: SharedWork) -> list[Untrained]:
    networks: dict[Hashable, Untrained] = {}
    for fit in fits:
        shared.rehearsing = True
        try:
            with suppress(Exception):  # it fails again in earnest, and is reported then
                fit()
        except _Reached as reached:
            networks[reached.network.key] = reached.network
        finally:
            shared.rehearsing = False
        if sum({own.train.key: own.train.x.nbytes for own in networks.values()}.values()) > MOST_ROW_BYTES:
            break
    return list(networks.values())


def _stacks(networks: list[Untrained]) -> Iterator[list[Untrained]]:
    """Of one kind, of like size, and no larger than the device works on at once."""
    kinds: dict[Hashable, list[list[Untrained]]] = {}
    for network in sorted(networks, key=lambda own: -own.flops):
        stacks = kinds.setdefault(network.kind, [])
        if stacks and _has_room(stacks[-1], network):
            stacks[-1].append(network)
        else:
            stacks.append([network])
    return (stack for stacks in kinds.values() for stack in stacks)


def _has_room(stack: list[Untrained], network: Untrained) -> bool:
    widest = stack[0]
    values = widest.settings.batch * sum(layer.weight.shape[1] for layer in widest.layers) + 2 * widest.flops
    alike = widest.flops <= MOST_PADDING * network.flops + FREE_FLOPS
    return alike and len(stack) * values < block_values(network.train.x.device)
