// The page's data, elements, and numbers as ecc/io/text.py and Prices write them.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = id => document.getElementById(id);

// Children that are strings become text, and never markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...present(children));
  return made;
}

const present = children => children.flat(Infinity).filter(child => child || child === 0);
const fill = (parent, ...children) => parent.replaceChildren(...present(children));

function numberFormat(options, digitsOf) {
  const {format} = new Intl.NumberFormat("en", options);
  const known = new Map();
  return n => known.get(n) ?? known.set(n, format(digitsOf(n))).get(n);
}

// Python rounds to the nearest by all of a number's digits, and up by the fewest that name it.
const places = n => ({minimumFractionDigits: n, maximumFractionDigits: n});
const nearestTo = options => numberFormat({roundingMode: "halfEven", ...options}, n => n.toPrecision(25));
const upTo = options => numberFormat({roundingMode: "ceil", ...options}, String);
const [wholeNumber, twoPlaces] = [0, 2].map(n => nearestTo(places(n)));
const up = [0, 1, 2].map(n => upTo(places(n)));
const threeDigitsUp = upTo({maximumSignificantDigits: 3});
const orDash = format => (value, ...rest) => (value == null ? "–" : format(value, ...rest));

// Costs are rounded up, so that one that is typed back as a limit admits its model.
const count = orDash(n => (n % 1 === 0 || n >= 1000 ? up[0](n) : n >= 10 ? up[1](n) : threeDigitsUp(n)));
const percent = orDash(share => `${twoPlaces(100 * share)}%`);
const wholePercent = share => `${wholeNumber(100 * share)}%`;
const size = orDash(n => (n < 1024 ? `${Math.ceil(n)} B` : n < 2 ** 20 ? `${up[1](n / 1024)} kB` : `${up[1](n / 2 ** 20)} MB`));

// For as many samples as make the `least` of a decision's total costs readable.
const money = orDash((amount, least = amount) => {
  const {batches} = data.units;
  const [samples, word] = batches.find(([n]) => least === 0 || least * n >= 0.01) ?? batches.at(-1);
  const [digits, exponent] = amount.toExponential().split("e");
  const sum = Number(`${digits}e${Number(exponent) + Math.round(Math.log10(samples))}`);
  const text = sum >= 1000 ? up[0](sum) : sum >= 1 ? up[2](sum) : threeDigitsUp(sum);
  return `${data.pricing.currency}${text} ${word ? `per ${word} samples` : "a sample"}`;
});

const shown = (name, value, decision) => ({count, size, percent, money})[data.terms[name].format](value, decision.leastTotal);
const listing = items => (items.length > 1 ? `${items.slice(0, -1).join(", ")} and ${items.at(-1)}` : items.join(""));
