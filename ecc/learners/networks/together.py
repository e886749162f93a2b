"""Training the small networks of separate fits together.

1. `Trainer.network_of` gives the untrained network of each fit.
2. `fit_many` trains those networks in stacks, and keeps their layers with the shared work.
3. Each fit runs as usual, and finds its layers trained.
"""

import time
from collections.abc import Hashable, Iterable, Iterator

from ecc.learners.base import Context
from ecc.learners.networks.stack import Untrained, train_stack
from ecc.learners.shared import Progress, SharedWork
from ecc.stages import Affine
from ecc.stages.hardware import block_values

MOST_PADDING = 2.5  # times its own FLOPs that a network may cost in a stack
FREE_FLOPS = 4000  # a row; up to this, padding costs less than another stack's overhead
MOST_ROW_BYTES = 2**28  # of all the networks' training rows together


def fit_many(
    networks: Iterable[Untrained | None], shared: SharedWork, progress: Progress, rivals: bool = False
) -> None:
    """Trains networks in stacks, for their fits to find. It takes only as many as memory allows, and skips a None.

    Each is charged a share of its stack's time. Of `rivals` only one is kept, so each is charged all of it.
    """
    shared.networks.clear()
    for stack in _stacks(_as_many_as_fit(filter(None, networks))):
        if len(stack) > 1:
            start = time.perf_counter()
            trained = train_stack(stack, progress)
            seconds = (time.perf_counter() - start) / (1 if rivals else len(stack))
            shared.networks |= {network.key: (layers, seconds) for network, layers in zip(stack, trained)}


def trained_layers(network: Untrained, context: Context) -> list[Affine]:
    """Returns the layers that `fit_many` has trained, or else trains them now."""
    if network.key not in context.shared_work.networks:
        return train_stack([network], context.progress)[0]
    layers, seconds = context.shared_work.networks[network.key]
    context.borrowed_seconds += seconds
    return [Affine(layer.weight.clone(), layer.bias.clone()) for layer in layers]


def _as_many_as_fit(networks: Iterable[Untrained]) -> list[Untrained]:
    """Takes distinct networks until their rows fill `MOST_ROW_BYTES`."""
    taken: dict[Hashable, Untrained] = {}
    row_bytes: dict[Hashable, int] = {}
    for network in networks:
        taken[network.key] = network
        row_bytes[network.train.key] = network.train.x.nbytes
        if sum(row_bytes.values()) > MOST_ROW_BYTES:
            break
    return list(taken.values())


def _stacks(networks: list[Untrained]) -> Iterator[list[Untrained]]:
    """Groups networks of one kind and of like size, with no more in a stack than the device works on at once."""
    kinds: dict[Hashable, list[list[Untrained]]] = {}
    for network in sorted(networks, key=lambda network: -network.flops):
        stacks = kinds.setdefault(network.kind, [])
        if stacks and _has_room(stacks[-1], network):
            stacks[-1].append(network)
        else:
            stacks.append([network])
    return (stack for stacks in kinds.values() for stack in stacks)


def _has_room(stack: list[Untrained], network: Untrained) -> bool:
    widest = stack[0]
    activations = widest.settings.batch * sum(layer.weight.shape[1] for layer in widest.layers)
    weights_and_state = 2 * widest.flops  # each weight, its gradient and AdamW's two moments
    alike = widest.flops <= MOST_PADDING * network.flops + FREE_FLOPS
    return alike and len(stack) * (activations + weights_and_state) < block_values(network.train.x.device)
