// The figures, drawn by Observable Plot at the width that they are shown at.

const FEW_POINTS = 60; // beyond which they are drawn smaller
const RING = 12; // the radius of the ring around the choice, in pixels
const REACH = 28; // pixels from a tap, within which a point is picked
const SYMBOLS = ["circle", "square", "diamond", "triangle", "star", "wye", "cross"];
const GREY = "#6b7680";

const compact = d3.format("~s");

// Families that share a colour differ in their symbols.
const families = d3.groups(Object.keys(data.colours), family => data.colours[family]);
const symbols = new Map(families.flatMap(([, alike], i) => alike.map((family, j) => [family, SYMBOLS[(i + j) % SYMBOLS.length]])));
const symbolOf = family => symbols.get(family);

function frame(holder, height) {
  const width = holder.clientWidth;
  return {width, height: Math.min(height, 0.95 * width), marginLeft: 44, marginBottom: 42, marginTop: 28, style: {fontSize: "12px"}};
}

// Logarithmic where that spreads the values, with room at both ends.
function scale(values, ticks) {
  const [low, high] = d3.extent(values);
  const least = d3.min(values.filter(value => value > 0)) ?? 1;
  const domain = [low / 1.25, high * 1.25 || 1];
  const kind = high < 4 * least ? {} : low > 0 ? {type: "log"} : {type: "symlog", constant: least};
  if (!kind.type) return {domain, ticks: d3.ticks(...domain, ticks), grid: true};
  const places = steps => d3.cross(d3.range(-6, 13), steps, (power, step) => Number(`${step}e${power}`));
  const options = [[1, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1]].map(steps => places(steps).filter(n => n >= least / 1.25 && n <= domain[1]));
  const inside = options.find(option => option.length <= ticks) ?? options.at(-1);
  const every = Math.ceil(inside.length / ticks);
  return {...kind, domain, grid: true, ticks: [...(low > 0 ? [] : [0]), ...inside.filter((_, i) => i % every === 0)]};
}

const errorAxis = ({ticks}) => Plot.axisY(ticks, {label: `${data.measure} (%)`, labelArrow: false, text: d3.format("~r")});
function costAxis({ticks}, {title, format}) {
  const text = format === "size" ? n => size(n).replace(".0 ", " ") : n => (n < 1 ? `${n}` : compact(n));
  return Plot.axisX(ticks, {label: title, labelArrow: false, labelAnchor: "center", text});
}

// A size's ticks are powers of two, as its units are, unless too few of those are in view.
function costScale(values, ticks, {format}) {
  const usual = scale(values, ticks);
  const powers = d3.range(40).map(power => 2 ** power).filter(n => n >= usual.domain[0] && n <= usual.domain[1]);
  if (format !== "size" || powers.length < 2) return usual;
  const every = Math.ceil(powers.length / ticks);
  return {...usual, ticks: powers.filter((_, i) => i % every === 0)};
}

// The families that are drawn in colour.
function legend(fitting) {
  const domain = Object.keys(data.colours).filter(family => fitting.some(model => model.point.family === family));
  const symbol = {domain, range: domain.map(symbolOf)};
  const color = {domain, range: domain.map(family => data.colours[family])};
  const made = domain.length && Plot.legend({symbol, color, fill: "color", style: {fontSize: "12px", minHeight: 0, margin: 0}});
  for (const swatch of made ? made.querySelectorAll("svg") : []) swatch.setAttribute("aria-hidden", true);
  return made || null;
}

function inWords(model, decision) {
  const cost = `${data.terms[decision.question.cost].title}: ${shown(decision.question.cost, model.cost, decision)}`;
  return `${model.point.name}. ${cost}; ${data.measure}: ${percent(model.point.error)}. ${standing(model, decision)}.`;
}

const plotted = decision => inOrder(decision.models.filter(model => model.cost != null), model => [model.cost, model.point.error]);

function frontChart(decision, pick) {
  const {question, choice, front} = decision;
  const ringed = choice ?? decision.nearest;
  const ringColour = choice ? "#226b3b" : "#8a5a10";
  const models = plotted(decision);
  if (!models.length) return null;
  const box = frame(byId("chart"), 440);
  const place = {x: model => model.cost, y: model => 100 * model.point.error};
  const x = costScale(models.map(place.x), Math.floor(box.width / 60), data.terms[question.cost]);
  const y = scale(models.map(place.y), 9);
  const limit = question.limits[question.cost];
  const inView = 100 * data.baseline < y.domain[1] && 100 * data.baseline > y.domain[0];
  const dots = (shown, options) => Plot.dot(shown, {...place, sort: null, className: "points", ...options});
  const [over, fitting] = [false, true].map(fits => models.filter(model => model.fits === fits));
  const chart = Plot.plot({
    ...box,
    x,
    y: {...y, insetBottom: 22}, // room for the word under the ring
    marks: [
      costAxis(x, data.terms[question.cost]),
      errorAxis(y),
      limit < x.domain[1] &&
        Plot.rect([0], {x1: () => Math.max(limit, x.domain[0]), x2: () => x.domain[1], fill: GREY, fillOpacity: 0.1}),
      inView && Plot.ruleY([100 * data.baseline], {stroke: GREY, strokeDasharray: "4 4"}),
      inView && Plot.text(["baseline"], {y: () => 100 * data.baseline, frameAnchor: "right", dy: -8}),
      choice && Plot.line([...front, {...front.at(-1), cost: Math.min(limit ?? Infinity, x.domain[1])}], {...place, curve: "step-after"}),
      dots(over, {symbol: "times", stroke: GREY, r: 4}),
      dots(fitting, {symbol: model => symbolOf(model.point.family), fill: model => data.colours[model.point.family], r: models.length > FEW_POINTS ? 3.5 : 5}),
      ringed && Plot.dot([ringed], {...place, r: RING, stroke: ringColour, strokeWidth: 2.5, className: "ring"}),
      ringed && Plot.text([ringed], {...place, text: () => (choice ? "choice" : "nearest"), dy: 22, fontWeight: 600, fill: ringColour, stroke: "white"}),
    ].filter(Boolean),
  });
  makePickable(chart, [...over, ...fitting], decision, pick);
  return [legend(fitting), chart];
}

// Each point becomes a named button, in order of cost. Tab stops at one of them, and the arrow keys reach the others.
function makePickable(svg, drawn, decision, pick) {
  const marks = new Map([...svg.querySelectorAll(".points > *")].map((mark, i) => [drawn[i], mark]));
  const layer = d3.select(svg).attr("role", "group").attr("aria-label", "Error against cost. Arrow keys move between models.");
  layer.selectAll(":scope > g").attr("aria-label", null).attr("aria-hidden", true).attr("pointer-events", "none");
  const buttons = layer.append("g").attr("transform", svg.querySelector(".points")?.getAttribute("transform")).node();
  const tooltip = d3.create("svg:title").node();
  const models = plotted(decision);
  const ringed = decision.choice ?? decision.nearest;
  for (const model of models) {
    const mark = marks.get(model);
    const tabindex = model === (ringed ?? models[0]) ? 0 : -1;
    const attributes = {role: "button", "aria-label": inWords(model, decision), tabindex, "data-model": model.index};
    for (const name in attributes) mark.setAttribute(name, attributes[name]);
    if (!model.fits) d3.select(mark).attr("stroke", GREY).attr("stroke-width", 1.5);
    buttons.append(mark);
  }
  buttons.onpointerover = ({target}) => target.appendChild(tooltip).replaceChildren(target.ariaLabel);
  buttons.onkeydown = event => onKey(event, pick);
  const [x, y] = [svg.scale("x"), svg.scale("y")];
  const places = models.map(model => ({index: model.index, ringed: model === ringed, x: x.apply(model.cost), y: y.apply(100 * model.point.error)}));
  const tapped = tapping(places, pick);
  // A browser moves a finger's click onto a button nearby, so the place is taken from where the finger came down.
  let touched = null;
  svg.onpointerdown = event => (touched = d3.pointer(event, svg));
  svg.onclick = event => {
    tapped(touched ?? d3.pointer(event, svg));
    touched = null;
  };
}

function onKey(event, pick) {
  const mark = event.target;
  const [before, after] = [mark.previousSibling, mark.nextSibling];
  const ends = {Home: mark.parentNode.firstChild, End: mark.parentNode.lastChild};
  const next = {ArrowLeft: before, ArrowUp: before, ArrowRight: after, ArrowDown: after, Enter: mark, " ": mark, ...ends}[event.key];
  if (next === undefined) return;
  event.preventDefault();
  const reached = next ?? mark;
  for (const other of mark.parentNode.children) other.tabIndex = other === reached ? 0 : -1;
  reached.focus();
  pick(Number(reached.dataset.model));
}

// A tap picks the nearest point or, on or in the ring, the ringed one. Each further tap in the same place picks the next nearest.
function tapping(places, pick) {
  let first = [Infinity, Infinity];
  let taps = 0;
  return at => {
    [first, taps] = Math.hypot(at[0] - first[0], at[1] - first[1]) < 2 ? [first, taps + 1] : [at, 0];
    const distance = place => Math.hypot(place.x - first[0], place.y - first[1]);
    const inRing = place => place.ringed && distance(place) <= RING + 3;
    const near = inOrder(places.filter(place => distance(place) <= REACH), place => [!inRing(place), distance(place)]);
    if (near.length) pick(near[taps % near.length].index);
  };
}

function progressChart({history, seconds}, holder) {
  const place = {x: ([time]) => time, y: ([, error]) => 100 * error};
  const y = scale(history.map(place.y), 6);
  const chart = Plot.plot({
    ...frame(holder, 240),
    x: {domain: [0, seconds], label: "seconds", labelArrow: false, labelAnchor: "center"},
    y,
    marks: [errorAxis(y), Plot.line([...history, [seconds, history.at(-1)[1]]], {...place, curve: "step-after"}), Plot.dot(history, {...place, fill: "#226b3b"})],
  });
  const steps = history.map(([time, error]) => `${percent(error)} after ${Math.round(time)} seconds`);
  d3.select(chart).attr("role", "img").attr("aria-label", steps.join(", ")).selectAll("g").attr("aria-label", null);
  return chart;
}
