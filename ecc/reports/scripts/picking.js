// Picking a point of the chart by pointer, by touch or with the keys.

const REACH = 28; // pixels from a tap, within which a point is picked
const RING_REACH = RING + 3; // pixels from the ring's centre, within which a tap is on the ring
const SAME_PLACE = 2; // pixels, within which a tap repeats the one before

function inWords(model, decision) {
  const axis = decision.question.cost;
  const cost = `${data.measures[axis].title}: ${figureText(axis, model.cost, decision)}`;
  return `${model.point.name}. ${cost}; ${data.errorName}: ${percent(model.point.error)}. ${standing(model, decision)}.`;
}

// `drawn` has the models in the order of their marks in the `svg`.
function makePickable(svg, drawn, decision, pick) {
  const buttons = marksAsButtons(svg, drawn, decision);
  const tooltip = d3.create("svg:title").node();
  buttons.onpointerover = ({target}) => target.appendChild(tooltip).replaceChildren(target.ariaLabel);
  buttons.onkeydown = event => pickByKey(event, pick);

  const pickAt = tapHandler(pixelPlaces(svg, decision), pick);
  // A browser moves a finger's click onto a button nearby, so the place is taken from where the finger came down.
  let touched = null;
  svg.onpointerdown = event => (touched = d3.pointer(event, svg));
  svg.onclick = event => {
    pickAt(touched ?? d3.pointer(event, svg));
    touched = null;
  };
}

// Moves the marks into one group of named buttons, in order of cost. Tab stops at one, and the arrow keys reach the others.
function marksAsButtons(svg, drawn, decision) {
  const markByModel = new Map([...svg.querySelectorAll(".points > *")].map((mark, place) => [drawn[place], mark]));
  const chart = d3.select(svg).attr("role", "group").attr("aria-label", "Error against cost. Arrow keys move between models.");
  chart.selectAll(":scope > g").attr("aria-label", null).attr("aria-hidden", true).attr("pointer-events", "none");
  const buttons = chart.append("g").attr("transform", svg.querySelector(".points")?.getAttribute("transform")).node();
  const models = plotted(decision);
  const tabStop = subjectOf(decision) ?? models[0];
  for (const model of models) {
    const mark = markByModel.get(model);
    mark.setAttribute("role", "button");
    mark.setAttribute("aria-label", inWords(model, decision));
    mark.setAttribute("tabindex", model === tabStop ? 0 : -1);
    mark.setAttribute("data-model", model.index);
    if (!model.fits) d3.select(mark).attr("stroke", GREY).attr("stroke-width", 1.5); // as the group that it leaves had
    buttons.append(mark);
  }
  return buttons;
}

function pickByKey(event, pick) {
  const mark = event.target;
  const cheaper = mark.previousSibling ?? mark;
  const dearer = mark.nextSibling ?? mark;
  const reached = {
    ArrowLeft: cheaper,
    ArrowUp: cheaper,
    ArrowRight: dearer,
    ArrowDown: dearer,
    Home: mark.parentNode.firstChild,
    End: mark.parentNode.lastChild,
    Enter: mark,
    " ": mark,
  }[event.key];
  if (!reached) return;
  event.preventDefault();
  for (const sibling of mark.parentNode.children) sibling.tabIndex = sibling === reached ? 0 : -1;
  reached.focus();
  pick(Number(reached.dataset.model));
}

function pixelPlaces(svg, decision) {
  const xScale = svg.scale("x");
  const yScale = svg.scale("y");
  return plotted(decision).map(model => ({
    index: model.index,
    ringed: model === subjectOf(decision),
    pixel: [xScale.apply(POSITION.x(model)), yScale.apply(POSITION.y(model))],
  }));
}

const pixelsBetween = ([x1, y1], [x2, y2]) => Math.hypot(x1 - x2, y1 - y2);

// A tap picks the nearest point or, on or in the ring, the ringed one. Each further tap in the same place picks the next nearest.
function tapHandler(places, pick) {
  let firstTap = [Infinity, Infinity];
  let repeats = 0;
  return tap => {
    if (pixelsBetween(tap, firstTap) < SAME_PLACE) {
      repeats += 1;
    } else {
      firstTap = tap;
      repeats = 0;
    }
    const distance = place => pixelsBetween(place.pixel, firstTap);
    const onRing = place => place.ringed && distance(place) <= RING_REACH;
    const near = sortedBy(places.filter(place => distance(place) <= REACH), place => [!onRing(place), distance(place)]);
    if (near.length) pick(near[repeats % near.length].index);
  };
}
