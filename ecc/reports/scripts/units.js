// Reading an amount with a unit, as ecc/io/units.py does, and from its tables.

// Returns the amount in the plain unit, or NaN. A bare number is taken to have the unit `assumed`.
function readAmount(text, {factors, currency, as_shown}, assumed = "") {
  const found = new RegExp(`^${data.units.amount}$`).exec(text.trim().toLowerCase().replace(/^\+/, ""));
  if (!found) return NaN;
  const [, prefix, digits, exponent = "", written] = found;
  const unit = written.replace(/\s/g, "") || assumed;
  if (!Object.hasOwn(factors, unit) || (prefix && !currency)) return NaN;
  let number = Number(digits.replaceAll(",", "") + exponent);
  const asShown = as_shown && unit === "%" && !exponent && new RegExp(`^${data.units.shownPercent}$`).test(digits);
  if (asShown && number < 100) number += data.units.halfADigit;
  return factors[unit] === 1 ? number : Number((number * factors[unit]).toPrecision(15));
}
