// The form in which the reader moves the question.

const SLIDER_STEPS = 200;
const SLIDER_MARGIN = 1.2; // the factor by which a slider reaches beyond the models' figures

// Returns a field with a slider that is logarithmic from `low` to `high`. The slider's right end is no amount at all.
// A bare number in the field has the unit `assumed`.
function amountControl({id, title, range: [low, high], value, units, assumed = "", most = Infinity}, changed) {
  const toStep = d3.scaleLog([low, high], [0, SLIDER_STEPS - 1]).clamp(true);
  const asBareNumber = (amount, digits) => Number((amount / units.factors[assumed]).toPrecision(digits));
  const field = element("input", {id, type: "text", placeholder: "none", autocomplete: "off", "aria-describedby": `${id}-fault`});
  const slider = element("input", {type: "range", min: 0, max: SLIDER_STEPS, "aria-label": `${title}, as a slider`});
  const fault = element("small", {id: `${id}-fault`});
  const moveSlider = amount => (slider.value = amount == null ? SLIDER_STEPS : toStep(amount || low));
  const describeSlider = () => slider.setAttribute("aria-valuetext", field.value || "none");

  // Text that cannot be read sets no amount, rather than leave in force what was typed on the way to it.
  function readField() {
    const amount = field.value.trim() === "" ? null : readAmount(field.value, units, assumed);
    const valid = amount == null || (Number.isFinite(amount) && amount <= most);
    fault.textContent = valid ? "" : `Not used. Write ${assumed ? "a percentage, such as 5" : units.examples}.`;
    field.setCustomValidity(fault.textContent);
    describeSlider();
    return valid ? amount : null;
  }

  field.oninput = () => {
    const amount = readField();
    moveSlider(amount);
    changed(amount);
  };
  slider.oninput = () => {
    const step = slider.valueAsNumber;
    field.value = step === SLIDER_STEPS ? "" : asBareNumber(toStep.invert(step), 3);
    changed(readField());
  };
  if (value != null) field.value = assumed ? asBareNumber(value, 14) : value;
  moveSlider(value);
  describeSlider();
  return element("div", {class: "control"}, element("label", {for: id}, title), field, slider, fault);
}

function sliderRange(values) {
  const [low = 1, high = 1] = d3.extent(values.filter(value => value > 0));
  return [low / SLIDER_MARGIN, high * SLIDER_MARGIN];
}

function limitControl(name, question, changed) {
  const {title, format, units} = data.measures[name];
  const priced = {...question, price: question.price ?? 1}; // so that the total cost has a range too
  const [low, high] = sliderRange(data.points.map((point, index) => judged(point, index, priced).figures[name]));
  const unit = {size: " in bytes", percent: " in %", money: ` in ${data.pricing.currency} a sample`}[format] ?? "";
  const control = {id: `limit-${name}`, title: `Limit: ${title}${unit}`, range: [low, high], value: question.limits[name], units};
  if (format === "percent") Object.assign(control, {range: [low, Math.min(high, 1)], assumed: "%", most: 1});
  return amountControl(control, limit => {
    if (limit == null) delete question.limits[name];
    else question.limits[name] = limit;
    changed();
  });
}

// Its slider reaches from where computing is nearly all of the cost to where it is nothing.
function priceControl(question, changed) {
  const [low, high] = sliderRange(data.points.map(point => totalCost(point, point.figures, {...question, price: 0})));
  const control = {
    id: "price",
    title: `Price of an error in ${data.pricing.currency}`,
    range: [low / 10, Math.max(1e4 * high, 1)],
    value: question.price,
    units: data.measures.total_cost.units,
  };
  return amountControl(control, price => {
    question.price = price;
    changed();
  });
}

function axisControl(question, changed) {
  const select = element("select", {id: "cost"}, data.axes.map(name => element("option", {value: name}, data.measures[name].title)));
  select.value = question.cost;
  select.onchange = () => {
    question.cost = select.value;
    changed();
  };
  return element("div", {class: "control"}, element("label", {for: "cost"}, "Cost axis"), select);
}

// Draws the controls, which write into the `question` and then call `changed`.
function drawControls(question, changed) {
  const isUsual = name => data.main.includes(name) || name in data.question.limits;
  const limitControls = names => names.map(name => limitControl(name, question, changed));
  const price = !data.pricing.fixed && priceControl(question, changed);
  fill(byId("usual"), axisControl(question, changed), limitControls(data.limitable.filter(isUsual)), price);
  fill(byId("more"), byId("more").querySelector("summary"), limitControls(data.limitable.filter(name => !isUsual(name))));
}

// A limit on total cost means nothing until an error has a price.
const applies = (name, question) => name !== "total_cost" || isPriced(question);

function disableIdleLimits(question) {
  for (const name of data.limitable) {
    for (const input of byId(`limit-${name}`).parentNode.querySelectorAll("input")) input.disabled = !applies(name, question);
  }
}

// Returns what the form asks: the question with the limits that apply, in the order of the table of measures.
function asked(question) {
  const limited = data.limitable.filter(name => name in question.limits && applies(name, question));
  return {...question, limits: Object.fromEntries(limited.map(name => [name, question.limits[name]]))};
}
