"""What the stamps of a whole recording say: the order of its readings, its gaps and its rate.

No single step between stamps can be trusted. Stamps jitter, come in bursts, are coarser than the readings, and wrap.
So the recording first shows its direction and its own usual pace, and each step is then judged against those.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ecc.data.signals.stamps import DAY, Stamps
from ecc.errors import require

RATE_TOLERANCE = 0.05  # two rates are the same if they are no further apart than this
DIAL_SECONDS = (1440, 3600, DAY // 2, DAY)  # after which 23:59, 59:59, 12:59:59 and 23:59:59 start again
LAGS = (4, 16, 64, 256)  # readings, over which a clock's progress may outgrow its jitter
FEW_MOVES = 20  # a clock that moves less often must go one way every time
SMALL_PACKET = 32  # readings; so few between two pauses are no take
LARGEST_EVEN_PACKET = 64  # more readings than this that tick evenly are a take
LARGEST_PACKET = 128
USUAL_LAPSE = 4.5  # readings that a clock which is not exact may lose without a gap
LONGEST_LAPSE = 12  # readings that it may lose if it does so all the time
FURTHEST_CATCH_UP = 2048  # readings, within which late ones must be back on time
SERIAL_DAYS = (25_569, 73_050)  # a spreadsheet's numbers for the years 1970 to 2099
SLOW_LOGGERS = (2, 5, 10, 15, 20, 30, 60, 120, 300)  # seconds between readings


@dataclass(frozen=True, eq=False)
class Clock:
    """How one recording's readings are spaced."""

    gaps: np.ndarray  # for each reading after the first, in order of time, whether time jumps before it
    interval: float | None = None  # the mean step between gaps
    doubt: float = 0.0  # the share by which the stamps may have put `interval` off
    in_seconds: bool = False
    other_interval: float | None = None  # if the stamps could be meant in another unit
    ambiguous: bool = False  # that unit is just as likely
    order: np.ndarray | None = None  # the rows in order of time, if they were not
    packet: float = 1.0  # readings that were stamped at about the same time
    wraps: int = 0
    restarts: int = 0  # gaps at which time jumps back


@dataclass(frozen=True)
class _Pace:
    """The usual step from one packet to the next. On an even clock, each reading is a packet."""

    step: float
    readings: float  # in a packet


def read_clock(stamps: Stamps, name: str) -> Clock:
    """Reads the stamps of one recording, of which none is blank. `name` is for messages."""
    times, wraps = _unwrapped(stamps)
    order = _order(times, name)
    clock = _spacing(times if order is None else times[order])
    return _with_unit(replace(clock, order=order, wraps=wraps), stamps)


def runs_like_a_clock(stamps: Stamps) -> bool:
    """Tells whether values keep going one way, as no sensor's do. They may jitter, wrap, and start again."""
    times, _ = _unwrapped(stamps)
    moves = np.sign(np.diff(times))
    count = np.count_nonzero(moves)
    if count < FEW_MOVES:
        return bool(count > 2 and abs(moves.sum()) == count)
    return _direction(times) != 0


def is_evenly_spaced(times: np.ndarray) -> bool:
    """Tells whether the times, once sorted, are the ticks of an exact clock."""
    steps = np.diff(np.sort(times))
    return bool(len(steps) and steps.min() > np.median(steps) / 2 and _share_near_median(steps, 0.1) >= 0.9)


def rate_ratio(clock: Clock, interval: float, in_seconds: bool) -> float | None:
    """Returns how many readings `interval` apart there are for each of the clock's, or None if that is ambiguous."""
    if clock.interval is None:
        return 1.0
    ratios = [step / interval for step in (clock.interval, clock.other_interval) if step]
    if not (clock.in_seconds and in_seconds):  # one may count seconds, and the other milliseconds
        ratios = [ratio / 1000 ** round(math.log(ratio, 1000)) for ratio in ratios]
    elif not clock.ambiguous:
        ratios = ratios[:1]
    if any(abs(ratio - 1) <= RATE_TOLERANCE + clock.doubt for ratio in ratios):
        return 1.0
    return None if clock.ambiguous else ratios[0]


def _share_near_median(steps: np.ndarray, tolerance: float) -> float:
    median = np.median(steps)
    return float((np.abs(steps - median) <= tolerance * abs(median)).mean())


def _unwrapped(stamps: Stamps) -> tuple[np.ndarray, int]:
    """Returns the times as if the timer had never overflowed, and how often it did.

    A jump is a wrap if a whole period makes an ordinary step of it. Otherwise the clock started again.
    """
    times = stamps.values
    span = float(np.ptp(times))
    periods = DIAL_SECONDS if stamps.in_seconds else [2**bits for bits in range(8, 65)]
    period = next((float(period) for period in periods if period / 2 <= span < period), None)
    if period is None:
        return times, 0
    steps = np.diff(times)
    turns = -np.floor(steps / period + 1 / 8)  # a step may take most of a period forward, but little of one back
    folded = steps + turns * period
    ordinary = np.abs(steps[(turns == 0) & (steps != 0)])
    if not turns.any() or not ordinary.size or np.ptp(np.quantile(folded, [0.25, 0.75])) > period / 8:
        return times, 0
    turns[np.abs(folded) > max(1.25 * np.quantile(ordinary, 0.99), period / 500)] = 0
    landings = times[1:][turns != 0]
    if period < 2**16 and not stamps.in_seconds and len(np.unique(landings)) < 2:  # as with takes of 256 ticks
        return times, 0
    return times + period * np.r_[0, turns.cumsum()], len(landings)


def _direction(times: np.ndarray) -> int:
    """Returns 1 for oldest first, -1 for newest first, and 0 for no order."""
    steps = np.diff(times)
    moves = steps[steps != 0]
    if not moves.size:
        return 1
    if _share_near_median(moves, 0.25) > 0.55 or abs(np.sign(moves).mean()) >= 0.8:
        return int(np.sign(np.median(moves)))
    for lag in (lag for lag in LAGS if 3 * lag <= len(times)):
        progress = times[lag:] - times[:-lag]
        if abs(np.sign(progress).mean()) >= 0.8 and abs(np.median(progress)) >= 2 * np.median(np.abs(moves)):
            return int(np.sign(np.median(progress)))
    return 0


def _order(times: np.ndarray, name: str) -> np.ndarray | None:
    """Returns the rows in order of time, or None if they are. Stamps that only jitter leave the rows as they are."""
    steps = np.diff(times)
    direction = _direction(times)
    disordered = min(np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)) > 2
    if disordered and (direction == 0 or is_evenly_spaced(times)):
        require(
            len(np.unique(times)) >= 0.75 * len(times),
            f"The rows of {name} are not in order of time, and many share a stamp, so their order cannot be found. "
            "Save them as they were recorded, or name the column that tells recordings apart as data.recording.",
        )
        return times.argsort(kind="stable")
    return np.arange(len(times))[::-1] if direction < 0 else None


def _spacing(times: np.ndarray) -> Clock:
    steps = np.diff(times)
    if not (steps > 0).any():
        return Clock(steps < 0)
    pace = _pace(steps)
    interval: float | None = None
    for _ in range(2):  # gaps are found by the interval, which is measured between gaps
        gaps = _gaps(steps, pace, interval or pace.step / pace.readings)
        interval, doubt = _interval(times, gaps, pace)
    return Clock(gaps, interval, doubt, packet=pace.readings, restarts=int((steps[gaps] < 0).sum()))


def _pace(steps: np.ndarray) -> _Pace:
    """Finds the step that most of the time passes in, once the pauses between takes are set aside."""
    forward = np.sort(steps[steps > 0])
    others = len(steps) - len(forward)
    while True:
        elapsed = forward.cumsum()
        step = float(forward[np.searchsorted(elapsed, elapsed[-1] / 2)])
        short, long = np.split(forward, [np.searchsorted(forward, step / 2)])
        readings = (len(forward) + others) / len(long)
        if not short.size or _are_packets(short, long, readings):
            return _Pace(step, readings)
        forward = short


def _are_packets(short: np.ndarray, long: np.ndarray, readings: float) -> bool:
    """Tells whether the `long` steps lie between packets, and not between takes. There are `readings` for each."""
    size = readings * len(long) / (len(long) + 1)  # the last packet has no long step after it
    if len(long) < 4 or round(size) > LARGEST_PACKET:
        return False
    if round(size) <= SMALL_PACKET:
        return True
    ticks_evenly = _share_near_median(short, 0.5) * len(short) >= 0.9 * (readings - 1) * len(long)
    if ticks_evenly and (round(size) > LARGEST_EVEN_PACKET or _is_a_sensors_step(float(np.median(short)))):
        return False
    return bool(short.sum() < 0.1 * long.sum() and _share_near_median(long, 0.25) > 0.75)


def _is_a_sensors_step(step: float) -> bool:
    """Tells whether a step may be from 2 to 50 ms, in whatever unit. The lines of a packet come faster."""
    return 1.9 < step / 1000 ** math.floor(math.log(step, 1000)) < 51


def _gaps(steps: np.ndarray, pace: _Pace, interval: float) -> np.ndarray:
    """Finds the steps after which the clock stays further on, or further back, than its own unevenness explains."""
    slack = _slack(steps, pace, interval)
    gaps = steps < -slack
    lateness = np.r_[0, np.where(gaps, 0, steps - interval).cumsum()]
    start = 0  # of the readings since the last gap
    for i in np.flatnonzero(steps > pace.step + slack):
        # Readings that were only held up are followed by some that are on time again.
        reach = int(max(8, 2 * pace.readings, min(2 * steps[i] / interval, FURTHEST_CATCH_UP)))
        before = lateness[max(start, i + 1 - reach) : i + 1]
        after = lateness[i + 1 : i + 1 + reach]
        if after.min() - before.min() > slack:
            gaps[i] = True
            start = int(i) + 1
    return gaps


def _slack(steps: np.ndarray, pace: _Pace, interval: float) -> float:
    """Returns the time that the clock may lose at one step without a gap."""
    lapses = steps[(steps > 1.5 * pace.step) & (steps <= LONGEST_LAPSE * interval)]
    habitual = len(lapses) >= max(5, len(steps) / 1000)
    if pace.readings < 1.1 and _share_near_median(steps, 0.02) >= 0.9:
        return (USUAL_LAPSE if habitual else 0.5) * interval
    jitter = float(np.median(np.abs(steps - np.median(steps))))
    habit = min(2 * float(np.quantile(lapses, 0.75)), LONGEST_LAPSE * interval) if habitual else 0
    return max(USUAL_LAPSE * interval, pace.step / 2, 8 * jitter, habit)


def _interval(times: np.ndarray, gaps: np.ndarray, pace: _Pace) -> tuple[float | None, float]:
    """Returns the mean step and its doubt. Only whole packets count, since the first and the last may be cut."""
    starts = np.flatnonzero((np.diff(times) >= pace.step / 2) & ~gaps) + 1
    stretch = np.r_[0, gaps.cumsum()][starts]
    whole = np.diff(stretch) == 0
    durations = np.diff(times[starts])[whole]
    readings = np.diff(starts)[whole]
    if durations.sum() <= 0:
        return None, 0.0
    interval = float(durations.sum() / readings.sum())
    error_at_an_end = interval + 2 * float(np.std(durations - readings * interval))
    return interval, error_at_an_end * math.sqrt(len(np.unique(stretch))) / float(durations.sum())


def _with_unit(clock: Clock, stamps: Stamps) -> Clock:
    """Settles the unit of the interval, as far as the stamps tell it. A spreadsheet counts days."""
    if clock.interval is None or stamps.in_seconds:
        hours = clock.interval * 60 if clock.interval and stamps.ambiguous else None
        return replace(clock, in_seconds=stamps.in_seconds, other_interval=hours, ambiguous=stamps.ambiguous)
    first = stamps.values.min()
    last = stamps.values.max()
    seconds = clock.interval * DAY
    dates = SERIAL_DAYS[0] <= first and last < SERIAL_DAYS[1] and clock.interval < 1
    if dates and (seconds < 1.5 or np.isclose(seconds, SLOW_LOGGERS, rtol=0.005).any()):
        return replace(clock, interval=seconds, in_seconds=True, other_interval=clock.interval)
    times_of_day = first > 0 and last < 1
    return replace(clock, other_interval=seconds) if dates or times_of_day else clock
