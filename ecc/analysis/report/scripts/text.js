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

// From all of a number's digits, since Python rounds 15.05 by those.
function numberFormat(options) {
  const {format} = new Intl.NumberFormat("en", {roundingMode: "halfEven", ...options});
  const known = new Map();
  return n => known.get(n) ?? known.set(n, format(n.toPrecision(25))).get(n);
}

const decimals = [0, 1, 2].map(n => numberFormat({minimumFractionDigits: n, maximumFractionDigits: n}));
const threeDigits = numberFormat({maximumSignificantDigits: 3});
const orDash = format => value => (value == null ? "–" : format(value));

const count = orDash(n => (n % 1 === 0 || n >= 1000 ? decimals[0](n) : n >= 10 ? decimals[1](n) : threeDigits(n)));
const percent = orDash(share => `${decimals[2](100 * share)}%`);
const wholePercent = share => `${decimals[0](100 * share)}%`;
const size = orDash(n =>
  n < 1024 ? `${Math.round(n)} B` : n < 2 ** 20 ? `${decimals[1](n / 1024)} kB` : `${decimals[1](n / 2 ** 20)} MB`,
);

const money = orDash(amount => {
  const batches = [[1, ""], [1e3, "thousand"], [1e6, "million"], [1e9, "billion"], [1e12, "trillion"]];
  const [samples, word] = batches.find(([n]) => amount === 0 || amount * n >= 0.01) ?? batches.at(-1);
  const sum = amount * samples;
  const digits = sum >= 1000 ? decimals[0](sum) : sum >= 1 ? decimals[2](sum) : threeDigits(sum);
  return `${data.pricing.currency}${digits} ${word ? `per ${word} samples` : "a sample"}`;
});

const shown = (name, value) => ({count, size, percent, money})[data.terms[name].format](value);
