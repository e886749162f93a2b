// Reading an amount with a unit, as ecc/io/units.py does, and from its tables.

const matchWhole = (pattern, text) => new RegExp(`^${pattern}$`).exec(text);

// Returns the amount in the plain unit, or NaN. A bare number is taken to have the unit `assumed`.
function readAmount(text, units, assumed = "") {
  const match = matchWhole(data.units.amount, text.trim().toLowerCase().replace(/^\+/, ""));
  if (!match) return NaN;
  const [, currency, digits, exponent = "", writtenUnit] = match;
  const unit = writtenUnit.replace(/\s/g, "") || assumed;
  if (!Object.hasOwn(units.factors, unit) || (currency && !units.currency)) return NaN;

  let number = Number(digits.replaceAll(",", "") + exponent);
  // A percentage with two decimals admits every figure that is shown so.
  const asShown = units.as_shown && unit === "%" && !exponent && matchWhole(data.units.shownPercent, digits);
  if (asShown && number < 100) number += data.units.halfADigit;
  const factor = units.factors[unit];
  return factor === 1 ? number : Number((number * factor).toPrecision(15));
}
