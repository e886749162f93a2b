// The form in which the reader moves the question.

const SLIDER_STEPS = 200;

// A field with a slider that is logarithmic from `low` to `high`. The slider's right end is no amount at all.
// A bare number in the field has the unit `assumed`.
function amount({id, title, range: [low, high], value, units, assumed = "", most = Infinity}, changed) {
  const along = d3.scaleLog([low, high], [0, SLIDER_STEPS - 1]).clamp(true);
  const bare = (number, digits) => Number((number / units.factors[assumed]).toPrecision(digits));
  const text = value == null ? "" : assumed ? bare(value, 14) : value;
  const field = element("input", {id, type: "text", placeholder: "none", autocomplete: "off", value: text, "aria-describedby": `${id}-fault`});
  const slider = element("input", {type: "range", min: 0, max: SLIDER_STEPS, "aria-label": `${title}, as a slider`});
  const fault = element("small", {id: `${id}-fault`});
  const follow = given => (slider.value = given == null ? SLIDER_STEPS : along(given || low));
  const describe = () => slider.setAttribute("aria-valuetext", field.value || "none");

  // Text that cannot be read sets no amount, rather than leave in force what was typed on the way to it.
  function read() {
    const given = field.value.trim() === "" ? null : readAmount(field.value, units, assumed);
    const sound = given == null || (Number.isFinite(given) && given <= most);
    fault.textContent = sound ? "" : `Not used. Write ${assumed ? "a percentage, such as 5" : units.examples}.`;
    field.setCustomValidity(fault.textContent);
    describe();
    return sound ? given : null;
  }

  field.oninput = () => {
    const given = read();
    follow(given);
    changed(given);
  };
  slider.oninput = () => {
    field.value = slider.valueAsNumber === SLIDER_STEPS ? "" : bare(along.invert(slider.valueAsNumber), 3);
    changed(read());
  };
  follow(value);
  describe();
  return element("div", {class: "control"}, element("label", {for: id}, title), field, slider, fault);
}

function span(values) {
  const [low = 1, high = 1] = d3.extent(values.filter(value => value > 0));
  return [low / 1.2, high * 1.2];
}

function limitControl(name, question, changed) {
  const {title, format} = data.terms[name];
  const priced = {...question, price: question.price ?? 1};
  const [low, high] = span(data.points.map((point, i) => judged(point, i, priced).figures[name]));
  const unit = {size: " in bytes", percent: " in %", money: ` in ${data.pricing.currency} a sample`}[format] ?? "";
  const field = {id: `limit-${name}`, title: `Limit: ${title}${unit}`, range: [low, high], value: question.limits[name]};
  const asShare = format === "percent" && {range: [low, Math.min(high, 1)], assumed: "%", most: 1};
  const set = value => {
    if (value == null) delete question.limits[name];
    else question.limits[name] = value;
    changed();
  };
  return amount({...field, units: data.units.ofLimits[name], ...asShare}, set);
}

// From where computing is nearly all of the cost to where it is nothing.
function priceControl(question, changed) {
  const [low, high] = span(data.points.map(point => totalCost(point, point.figures, {...question, price: 0})));
  const set = price => {
    question.price = price;
    changed();
  };
  const range = [low / 10, Math.max(1e4 * high, 1)];
  const title = `Price of an error in ${data.pricing.currency}`;
  return amount({id: "price", title, range, value: question.price, units: data.units.ofLimits.total_cost}, set);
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
