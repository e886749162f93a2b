"""The integer form of each stage. Register a new stage with `@convert.register`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch

import torch
from torch import Tensor

from ecc import stages
from ecc.errors import NotApplicable
from ecc.lowering import one_class, signals, weights
from ecc.lowering.activations import activation
from ecc.lowering.flow import BYTE, HEADROOM, SHORT, Flow, is_uniform
from ecc.lowering.inputs import NEARLY_WHOLE
from ecc.lowering.members import marks_on_levels, on_input
from ecc.lowering.thresholds import BEYOND_ALL, on_levels
from ecc.stages import Chain, Stage
from ecc.stages.elementwise import MarkBlanks
from ecc.stages.integer import Dequantise, IntAdd, IntNeighbours, IntNormalise, IntPool, IntPowers, Quantise
from ecc.stages.integer.ends import MOST_SCORE
from ecc.stages.integer.rows import FRACTION
from ecc.stages.nodes import Nodes

COARSEST_GAIN = 64  # a member whose gain would be a smaller whole number is rescaled instead
LARGEST_PATH_GAIN = 256  # in a sum of images
LEAF_ERROR = 0.01  # of the scores' spread; if 8-bit leaves err by more, they get 16 bits
SUM_HEADROOM = 4  # a member's scores may go this many times as far as they did on the sample


@torch.no_grad()
def integer_model(model: Stage, inputs: Quantise, even: Quantise, x: Tensor, bits: int) -> Chain:
    """Gives `model` behind `inputs`, with weights of `bits`. `x` is a sample of raw rows, which sets every range.

    `inputs` differs from `even` only where trees need it to.
    """
    start = Flow((), inputs.map(x), inputs.scale.double(), inputs.offset.double(), inputs.low, inputs.high, x)
    start = replace(start.standing_for(start.step, start.shift), fine=not start.is_bytes, inputs=inputs, even=even)
    scores = convert(Chain([model]), start, bits).as_scores()
    return Chain([inputs, *scores.stages, Dequantise(float(scores.step[0].float()), scores.bound)])


@singledispatch
def convert(stage: Stage, flow: Flow, bits: int) -> Flow:
    """Carries `flow` on with stages that do in integers what `stage` does."""
    raise NotApplicable(f"arithmetic=int cannot be done: the stage {type(stage).__name__} has no integer form.")


@convert.register
def _aesa(stage: stages.Aesa, flow: Flow, bits: int) -> Flow:
    raise NotApplicable(
        "arithmetic=int cannot be done: k-AESA keeps a table of all distances in RAM. "
        "Use model=knnc, which gives the same answers."
    )


@convert.register
def _chain(stage: Chain, flow: Flow, bits: int) -> Flow:
    parts = list(stage.stages)
    if parts and isinstance(parts[0], Quantise):  # a member, which is an integer model already
        assert flow.inputs and flow.even
        inner = on_input(parts[1:-1], parts[0], flow.inputs, flow.even, flow.exact)
        return flow.then(Chain(inner), parts[-1].unit, 0, -parts[-1].bound, parts[-1].bound)
    flow = one_class.aimed_at(parts, flow)
    for i in range(len(parts) - 1):
        # A rectifier costs nothing right after its layer, and the largest of a tile is the same either way.
        if getattr(parts[i], "function", None) == "max" and getattr(parts[i + 1], "function", None) == "relu":
            parts[i : i + 2] = parts[i + 1], parts[i]
    for i, part in enumerate(parts):
        if isinstance(part, stages.Activation):
            in_planes = any(neighbour.window_geometry for neighbour in parts[max(i - 1, 0) : i + 2])
            flow = activation(flow, part, in_bytes=in_planes and i < len(parts) - 1)
        else:
            flow = convert(part, flow, bits)
        flow = replace(flow, exact=part.map(flow.exact))
    return flow


@convert.register
def _scale(stage: stages.Scale, flow: Flow, bits: int) -> Flow:
    """Adds no work at all: the same integers now stand for other values."""
    gain = 1 if stage.gain is None else stage.gain
    shift = 0 if stage.shift is None else stage.shift
    return flow.standing_for(flow.step * gain, flow.shift * gain + shift)


@convert.register
def _select(stage: stages.Select, flow: Flow, bits: int) -> Flow:
    return flow.then(stage, flow.step[stage.columns], flow.shift[stage.columns], flow.low, flow.high)


@convert.register
def _encode(stage: stages.Encode, flow: Flow, bits: int) -> Flow:
    def level(values: Tensor, at: Tensor) -> Tensor:
        return ((values - flow.shift[at]) / flow.step[at]).round().clamp(flow.low, flow.high).long()

    encode = stage.replace(fill=level(stage.fill, stage.blank), codes=level(stage.codes, stage.coded))
    numbers = torch.cat([stage.plain, stage.blank])
    n_indicators = len(stage.coded) + len(stage.flagged)
    step = torch.cat([flow.step[numbers], torch.ones(n_indicators)])
    shift = torch.cat([flow.shift[numbers], torch.zeros(n_indicators)])
    return flow.then(encode, step, shift, flow.low, flow.high)


convert.register(stages.Affine | stages.SparseAffine, lambda stage, flow, bits: weights.matrix(flow, stage, bits))
convert.register(stages.Conv, lambda stage, flow, bits: weights.convolution(flow, stage, bits))
convert.register(stages.Threshold, one_class.threshold)
convert.register(stages.Conv1d, signals.convolution)
convert.register(stages.DilatedCounts, signals.dilated_counts)
convert.register(stages.Pad1d, signals.padding)
convert.register(stages.Pool1d, signals.pooling)
convert.register(stages.Spectrogram, signals.spectrogram)
convert.register(stages.Statistics, signals.statistics)


@convert.register
def _pool(stage: stages.Pool, flow: Flow, bits: int) -> Flow:
    flow = flow.as_bytes()
    return flow.then(IntPool(stage), flow.step[0], flow.shift[0], 0, BYTE)


@convert.register
def _distances(stage: stages.Distances, flow: Flow, bits: int) -> Flow:
    flow, distances = weights.distances(flow, stage.products, bits)
    return flow.then(distances, flow.step[0] ** 2, 0, 0, flow.size * BYTE**2)


@convert.register
def _neighbours(stage: stages.Neighbours, flow: Flow, bits: int) -> Flow:
    flow, distances = weights.distances(flow, stage.products, bits)
    return flow.then(IntNeighbours(distances, stage.labels, stage.k, stage.classes), 1, 0, 0, stage.k)


@convert.register
def _normalise(stage: stages.Normalise, flow: Flow, bits: int) -> Flow:
    most = min(SHORT, math.isqrt(2**30 // (flow.size + 1)))
    flow = flow.onto(max(HEADROOM * float(flow.real.abs().max()), stage.extra) / most or 1.0, 0, -most, most)
    extra = (round(stage.extra / float(flow.step[0])) or 1) if stage.extra else 0
    return flow.then(IntNormalise(flow.size, extra), 2.0**-FRACTION, 0, -(2**FRACTION), 2**FRACTION)


@convert.register
def _powers(stage: stages.Powers, flow: Flow, bits: int) -> Flow:
    unity = 2**FRACTION
    reach = flow.real.abs().amax(dim=0)
    reach = torch.where(reach > 0, reach, float(reach.max()) or 1) * HEADROOM ** (1 / stage.degree)
    steps = torch.cat([reach ** (power + 1) / unity for power in range(stage.degree)])
    return flow.onto(reach / unity, 0, -unity, unity).then(IntPowers(flow.size, stage.degree), steps, 0, -unity, unity)


@convert.register
def _sum_squares(stage: stages.SumSquares, flow: Flow, bits: int) -> Flow:
    most = min(SHORT, math.isqrt(2**30 // stage.size))
    flow = one_class.before_squaring(flow, most) if flow.farthest else flow.around_zero(most)
    step = float(flow.step[0]) ** 2
    bias = ((stage.bias.double() - stage.bias.max()) / step).round().clamp_min(1 - 2**30).long()
    return flow.then(stage.replace(bias=bias), step, stage.bias.max(), int(bias.min()) - stage.size * most**2, 0)


@convert.register
def _maxima(stage: stages.Maxima, flow: Flow, bits: int) -> Flow:
    flow = flow if flow.has_one_step and is_uniform(flow.shift) else flow.as_scores()
    return flow.then(stage, flow.step[0], flow.shift[0], flow.low, flow.high)


def _comparable(flow: Flow) -> Flow:
    """Gives integers of 16 bits that rise with their values."""
    if flow.bound <= SHORT and bool((flow.step > 0).all()):
        return flow
    spread = flow.real.amax(dim=0) - flow.real.amin(dim=0)
    return flow.levelled(torch.where(spread > 0, spread, 1))


@convert.register
def _mark_blanks(stage: MarkBlanks, flow: Flow, bits: int) -> Flow:
    flow = _comparable(flow)
    if flow.inputs is not None:
        marking = marks_on_levels(stage, flow.inputs)
    else:
        levels = (stage.marker - flow.shift[stage.columns]) / flow.step[stage.columns]
        marking = stage.replace(levels=levels.round().clamp(flow.low, flow.high).long())
    return replace(flow.then(marking, flow.step, flow.shift, flow.low, flow.high), inputs=flow.inputs)


def _nodes(nodes: Nodes, flow: Flow) -> tuple[Flow, Nodes]:
    """Returns the flow that the trees are to read, and their nodes with whole thresholds."""
    if flow.inputs is not None:
        return flow, on_levels(nodes, flow.inputs, flow.exact)
    flow = _comparable(flow)
    levels = (nodes.threshold - flow.shift[nodes.feature]) / flow.step[nodes.feature]
    # A threshold that is one of the data's values lands within float32's rounding of a level, on either side.
    levels = (levels + NEARLY_WHOLE).floor().clamp(flow.low - 1, flow.high - 1)
    levels = torch.where(nodes.threshold > BEYOND_ALL, flow.high, levels)
    levels = torch.where(nodes.numeric, levels, nodes.threshold)  # categories go in as their codes
    return flow, nodes.replace(threshold=levels.long())


@convert.register
def _forest(stage: stages.Forest, flow: Flow, bits: int) -> Flow:
    flow, nodes = _nodes(stage.nodes, flow)
    return flow.then(stage.replace(nodes=nodes), 1, 0, 0, len(nodes.roots))


@convert.register
def _trees(stage: stages.Trees, flow: Flow, bits: int) -> Flow:
    flow, nodes = _nodes(stage.nodes, flow)
    exact = stage.replace(nodes=nodes, lead=None).map(flow.x)
    for most in (127, min(SHORT, 2**30 // len(nodes.roots))):
        step = max(float(stage.values.abs().max()) / most, float(stage.bias.abs().max()) / 2**29) or 1.0
        values, bias = ((floats / step).round().long() for floats in (stage.values, stage.bias))
        rounded = stage.replace(nodes=nodes, values=values, bias=bias, lead=None)
        if (rounded.map(flow.x) * step - exact).std() <= LEAF_ERROR * exact.std():
            break
    bound = most * len(nodes.roots) + int(bias.abs().max())
    lead = None if stage.lead is None else math.ceil(min(stage.lead / step, 2**30))
    return flow.then(rounded.replace(lead=lead), step, 0, -bound, bound)


@convert.register
def _parallel(stage: stages.Parallel, flow: Flow, bits: int) -> Flow:
    """Ends all paths on one step, in 16 bits that leave room for their sum."""
    if not stage.side_by_side and any(isinstance(part, stages.Conv) for part in stage.modules()):
        return _added_images(stage, flow.as_bytes(), bits)
    paths = [convert(Chain([path]), replace(flow, stages=()), bits) for path in stage.paths]
    if flow.farthest:
        paths = one_class.rows_less_rebuilt(paths)
    else:
        most = SHORT // len(paths)
        step = HEADROOM**2 * max(float(path.real.abs().max()) for path in paths) / most or 1.0
        paths = [path.onto(step, 0, -most, most) for path in paths]
    whole = stage.replace(paths=[Chain(list(path.stages)) for path in paths])
    return flow.then(whole, paths[0].step[0], 0, -SHORT, SHORT)


def _added_images(stage: stages.Parallel, flow: Flow, bits: int) -> Flow:
    """Ends each path on bytes of its own step, since images in 16 bits would take twice the RAM."""
    paths = [convert(Chain([path]), replace(flow, stages=()), bits).as_bytes() for path in stage.paths]
    steps = torch.stack([path.step[0] for path in paths])
    step = steps.max() / LARGEST_PATH_GAIN
    gains = (steps / step).round().long()
    adding = IntAdd([Chain(list(path.stages)) for path in paths], gains, stage.size)
    return flow.then(adding, step, sum(float(path.shift[0]) for path in paths), 0, BYTE * int(gains.sum()))


@convert.register
def _sum(stage: stages.Sum, flow: Flow, bits: int) -> Flow:
    members, gains, step = _members(stage.members, stage.gains, flow, bits)
    bound = sum(abs(gain) * member.bound for member, gain in zip(members, gains))
    whole = stage.replace(members=[Chain(list(member.stages)) for member in members], gains=torch.tensor(gains))
    return flow.then(whole, step, 0, -bound, bound)


@convert.register
def _cascade(stage: stages.Cascade, flow: Flow, bits: int) -> Flow:
    members, gains, step = _members(stage.members, stage.gains, flow, bits)
    leads = [lead / float(member.step[0]) for lead, member in zip(stage.thresholds.tolist(), members)]
    thresholds = torch.tensor([math.ceil(min(max(lead * (1 - 1e-6), 0), 2**30)) for lead in leads], dtype=torch.int64)
    bound = max(abs(gain) * member.bound for member, gain in zip(members, gains))
    chains: list[Stage] = [Chain(list(member.stages)) for member in members]
    return flow.then(stages.Cascade(chains, thresholds, torch.tensor(gains), stage.classes), step, 0, -bound, bound)


def _members(members: Sequence[Stage], gains: Tensor, flow: Flow, bits: int) -> tuple[list[Flow], list[int], float]:
    """Returns each member's scores, whole gains that put them on one scale, and that scale's step."""
    scores = [convert(Chain([member]), replace(flow, stages=()), bits).as_scores() for member in members]
    most = MOST_SCORE // len(scores)
    largest = max(abs(gain) * float(member.real.abs().max()) for member, gain in zip(scores, gains.tolist()))
    step = SUM_HEADROOM * largest / most or 1.0
    whole_gains = []
    for i, gain in enumerate(gains.tolist()):
        ratio = gain * float(scores[i].step[0]) / step
        if ratio < COARSEST_GAIN or ratio * scores[i].bound > 2**30 // len(scores):
            scores[i] = scores[i].onto(step / (gain or 1), 0, -most, most)
            ratio = 1 if gain else 0
        whole_gains.append(round(ratio))
    return scores, whole_gains, step
