// The form in which the reader moves the question.

const SLIDER_STEPS = 200;

// A number with a slider that is logarithmic from `low` to `high`. The slider's right end is no number at all.
function amount(id, title, [low, high], value, changed, attributes = {}) {
  const along = d3.scaleLog([low, high], [0, SLIDER_STEPS - 1]).clamp(true);
  const number = element("input", {id, type: "number", min: 0, step: "any", placeholder: "none", value, ...attributes});
  const slider = element("input", {type: "range", min: 0, max: SLIDER_STEPS, "aria-label": `${title}, as a slider`});
  const given = () => (number.value === "" ? null : number.valueAsNumber);
  const describe = () => slider.setAttribute("aria-valuetext", number.value || "none");
  const follow = () => (slider.value = given() == null ? SLIDER_STEPS : along(given() || low));
  number.oninput = () => {
    if (!number.validity.valid) return;
    follow();
    describe();
    changed(given());
  };
  slider.oninput = () => {
    number.value = slider.valueAsNumber === SLIDER_STEPS ? "" : Number(along.invert(slider.valueAsNumber).toPrecision(3));
    describe();
    changed(given());
  };
  follow();
  describe();
  return element("div", {class: "control"}, element("label", {for: id}, title), number, slider);
}

function span(values) {
  const [low = 1, high = 1] = d3.extent(values.filter(value => value > 0));
  return [low / 1.2, high * 1.2];
}

function limitControl(name, question, changed) {
  const {title, format} = data.terms[name];
  const factor = format === "percent" ? 100 : 1;
  const scaled = (value, by) => (value == null || by === 1 ? value : Number((value * by).toPrecision(14)));
  const priced = {...question, price: question.price ?? 1};
  const values = data.points.map((point, i) => factor * judged(point, i, priced).figures[name]);
  const unit = {size: " in bytes", percent: " in %", money: ` in ${data.pricing.currency} a sample`}[format] ?? "";
  const set = value => {
    if (value == null) delete question.limits[name];
    else question.limits[name] = scaled(value, 1 / factor);
    changed();
  };
  const [low, high] = span(values);
  const [range, attributes] = factor === 1 ? [[low, high], {}] : [[low, Math.min(high, 100)], {max: 100}];
  return amount(`limit-${name}`, `Limit: ${title}${unit}`, range, scaled(question.limits[name], factor), set, attributes);
}

// From where computing is nearly all of the cost to where it is nothing.
function priceControl(question, changed) {
  const [low, high] = span(data.points.map(point => totalCost(point, point.figures, {...question, price: 0})));
  const set = price => {
    question.price = price;
    changed();
  };
  return amount("price", `Price of an error in ${data.pricing.currency}`, [low / 10, Math.max(1e4 * high, 1)], question.price, set);
}

function axisControl(question, changed) {
  const options = data.axes.map(name => element("option", {value: name, selected: name === question.cost ? "" : null}, data.terms[name].title));
  const choose = event => {
    question.cost = event.target.value;
    changed();
  };
  return element("div", {class: "control"}, element("label", {for: "cost"}, "Cost axis"), element("select", {id: "cost", onchange: choose}, options));
}

function drawControls(question, changed) {
  const usual = name => data.main.includes(name) || name in data.question.limits;
  const limits = names => names.map(name => limitControl(name, question, changed));
  fill(byId("usual"), axisControl(question, changed), limits(data.limitable.filter(usual)), !data.pricing.fixed && priceControl(question, changed));
  fill(byId("more"), byId("more").firstElementChild, limits(data.limitable.filter(name => !usual(name))));
}

// What the form asks. A limit on total cost means nothing until an error has a price.
function asked(question) {
  for (const input of byId("limit-total_cost").parentNode.querySelectorAll("input")) input.disabled = !isPriced(question);
  const limits = data.limitable.filter(name => name in question.limits && (name !== "total_cost" || isPriced(question)));
  return {...question, limits: Object.fromEntries(limits.map(name => [name, question.limits[name]]))};
}
