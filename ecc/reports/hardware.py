"""Boards in words: which chip to buy, what the device draws and costs, and what other chips would change."""

from collections.abc import Iterator
from typing import Any

from ecc.analysis import boards
from ecc.analysis.as_asked import by_reason
from ecc.analysis.boards import Offer
from ecc.analysis.comparison import Comparison
from ecc.analysis.points import Point
from ecc.errors import listing
from ecc.io.text import count, days, figure_of, plural, share
from ecc.reports import wording
from ecc.targets.target import Target

ESTIMATES = (
    "These are estimates from the chip's two currents. They leave out the sensor, the radio, the regulator, waking up "
    "and a battery's self-discharge, unless economics.other_current stands for them."
)
VOLTAGE_TOLERANCE = 0.15  # of a board's voltage, within which a battery is taken to feed it directly


def notes(decision: Comparison) -> list[str]:
    """Says what to buy, what it draws and costs, and what the boards beside it would do."""
    if (choice := decision.choice) is None or (target := choice.target) is None:
        return []
    lines = [_buy(decision, choice, target), _draws(choice), _lasts(decision, choice, target)]
    lines.append(_device_cost(decision, choice))
    lines.append(ESTIMATES if choice.energy_uj is not None or choice.battery_days is not None else None)
    if decision.question.boards and choice.chip_price is not None:
        [same] = [offer.best or choice for offer in boards.offers(decision) if offer.target == target]
        lines += [
            _on_the_same_chip(decision, choice, same),
            _next_dearer(decision, same),
            _next_cheaper(decision, choice),
        ]
        lines.append(_cheapest_device(decision, choice))
    return [*filter(None, lines)]


def _buy(decision: Comparison, choice: Point, target: Target) -> str | None:
    if choice.chip_price is None:
        return f"The price of {target.name} is unknown. Give it with target.price." if target.is_board else None
    price = decision.question.prices.price(choice.chip_price) + (f" ({target.price_date})" if target.price_date else "")
    if not decision.question.boards:
        return f"The chip costs {price}."
    why = {
        "chip_price": "It is the cheapest that does the job.",
        "device_cost": "It makes the cheapest device.",
        "error": "It is the cheapest that holds the best model. With limit.error, a cheaper one may do.",
    }
    return f"Buy the {target.name}, at {price}. {why.get(decision.chosen_by, '')}".strip()


def _draws(choice: Point) -> str:
    energy = choice.energy_uj and f"A prediction takes about {count(choice.energy_uj)} µJ."
    awake = choice.rate and (
        f"At a rate of {figure_of(choice.rate)} a second it takes {count(choice.cycles_per_second)} cycles a second, "
        f"and is awake {share(choice.awake)} of the time."
    )
    return " ".join(filter(None, [energy, awake]))


def _lasts(decision: Comparison, choice: Point, target: Target) -> str | None:
    if (battery := decision.question.device.battery) is None:
        return None
    if choice.battery_days is not None:
        name = battery.name if battery.voltage is None else f"{battery.capacity_mah:g} mAh ({battery.name})"
        return f"A battery of {name} lasts about {days(choice.battery_days)} days."
    lacking = ["economics.rate"] if choice.rate is None else []
    lacking += [f"target.{name}" for name in ("current", "sleep_current") if getattr(target, name) is None]
    return f"How long the battery lasts is unknown without {listing(lacking)}."


def _device_cost(decision: Comparison, choice: Point) -> str | None:
    asked = decision.question
    device = asked.device
    if choice.chip_price is None or not (device.battery or asked.priced or device.units > 1):
        return None
    if choice.device_cost is None:
        unpriced = device.battery and device.battery_price is None
        return "What a device costs is unknown without economics.battery_price." if unpriced else None
    parts = ["its chip"]
    if batteries := device.batteries(choice.battery_days):
        parts.append("a battery" if batteries == 1 else f"{batteries:,} batteries")
    if asked.priced:
        parts.append("its mistakes")
    life = "a year" if device.years == 1 else f"{device.years:g} years"
    money = asked.prices.price
    said = f"Over {life}, a device costs {money(choice.device_cost)} for {listing(parts)}."
    if device.units == 1:
        return said
    return f"{said} {plural(int(device.units), 'device')} cost {money(choice.device_cost * device.units)}."


def _on_the_same_chip(decision: Comparison, choice: Point, best: Point) -> str | None:
    if decision.error(best) >= decision.error(choice):
        return None
    return f"On the same chip, {best.model_name} has {wording.standing(decision, best)}.{_would_last(best)}"


def _would_last(point: Point) -> str:
    return "" if point.battery_days is None else f" Its battery would last {days(point.battery_days)} days."


def _next_dearer(decision: Comparison, best_here: Point) -> str:
    offer = boards.next_dearer(decision)
    if offer is None or offer.best is None:
        return "No dearer chip has a model within the limits."
    if decision.error(offer.best) < decision.error(best_here):
        gain = f"would have {wording.standing(decision, offer.best)}, with {offer.best.model_name}"
    else:
        gain = "would gain no accuracy"
    return f"The next dearer chip, {_priced(decision, offer)}, {gain}.{_would_last(offer.best)}"


def _next_cheaper(decision: Comparison, choice: Point) -> str | None:
    price = choice.chip_price or 0
    cheaper = [offer for offer in boards.offers(decision) if offer.price is not None and offer.price < price]
    if not cheaper:
        return None
    return f"The next cheaper, {_priced(decision, cheaper[-1])}, {outlook(decision, cheaper[-1])}."


def _cheapest_device(decision: Comparison, choice: Point) -> str | None:
    """Names a dearer chip that saves more in batteries than it costs."""
    costed = [point for point in decision.ranking if point.device_cost is not None]
    cheapest = min(costed, key=lambda point: (point.device_cost, point.energy_uj or 0), default=None)
    if decision.chosen_by != "chip_price" or cheapest is None or cheapest.device_cost >= (choice.device_cost or 0):
        return None
    return (
        f"With its batteries, the cheapest device is {cheapest.name}, at "
        f"{decision.question.prices.price(cheapest.device_cost)}.{_would_last(cheapest)} cost=device_cost chooses it."
    )


def _priced(decision: Comparison, offer: Offer) -> str:
    return f"the {offer.target.name} at {decision.question.prices.price(offer.price)}"


def outlook(decision: Comparison, offer: Offer) -> str:
    """Says the best that a board can do, or what stands in its way."""
    if offer.best:
        return f"reaches {wording.standing(decision, offer.best)}"
    if offer.nearest is None:
        return "holds none of these models"
    broken = decision.broken(offer.nearest)
    if broken == ["error"]:
        return f"reaches only {wording.standing(decision, offer.nearest)}"
    return f"has no model within the limits: the nearest breaks {listing(f'limit.{name}' for name in broken)}"


def warnings(decision: Comparison) -> Iterator[str]:
    """Names the boards that were left out."""
    for reason, names in by_reason(decision.boards_left_out).items():
        yield f"Left out: {listing(names)}. {reason}"
    if names := [target.name for target in unpriced(decision)]:
        yield f"Left out, for lack of a price: {listing(names)}. A board file in conf/target/ can give one."


def unpriced(decision: Comparison) -> list[Target]:
    """Lists the boards that cannot compete, as the axis needs a price that they lack."""
    asked = decision.question
    by_price = asked.cost in ("chip_price", "device_cost")
    return [target for target in asked.boards if by_price and asked.price_of(target) is None]


def voltage_warning(decision: Comparison) -> str | None:
    """Warns of a battery that cannot feed the chosen board as it is."""
    battery = decision.question.device.battery
    target = decision.choice and decision.choice.target
    if not (battery and battery.voltage and target and target.voltage):
        return None
    if abs(battery.voltage - target.voltage) <= VOLTAGE_TOLERANCE * target.voltage:
        return None
    return (
        f"The figures of {target.name} are for {target.voltage:g} V, and a {battery.name} gives {battery.voltage:g} V. "
        "The battery's life counts charge alone, and no converter between the two."
    )


def summary(decision: Comparison) -> list[dict[str, Any]]:
    """Gives what each board can do for decision.json, the cheapest first."""

    def row(offer: Offer) -> dict[str, Any]:
        figures = "error_val", "error_test", "energy_uj", "battery_days", "device_cost"
        choice = offer.choice and {"label": offer.choice.label} | {name: offer.choice.means[name] for name in figures}
        return {"target": offer.target.name, "chip_price": offer.price, "choice": choice}

    return [*map(row, boards.offers(decision))]
