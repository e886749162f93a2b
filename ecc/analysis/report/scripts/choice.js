// Choosing a model, as ecc/analysis/comparison.py does. tests/analysis/test_page.py holds the two together.

const ON_CHIP = ["flash", "ram", "instructions", "cycles", "cycles_worst", "latency_us"];

const inOrder = (items, key) =>
  items
    .map(item => [key(item), item])
    .sort(([a], [b]) => a.reduce((order, value, i) => order || (value > b[i]) - (value < b[i]), 0))
    .map(([, item]) => item);

const isPriced = question => data.pricing.fixed || question.price != null;
const ratio = (value, limit) => (value == null ? Infinity : value / (limit || 1e-12));
const brokenBy = (figures, limits) => Object.keys(limits).filter(name => figures[name] == null || figures[name] > limits[name]);

// A run with trees competes in the layout that suits the question.
function laidOut(run, question) {
  if (!run.layouts) return {...run, layout: null};
  const limits = Object.entries(question.limits).filter(([name]) => ON_CHIP.includes(name));
  const excess = own => Math.max(1, ...limits.map(([name, limit]) => ratio(own[name], limit)));
  const [best] = inOrder(run.layouts, own => [excess(own), own[question.cost] ?? 0, own.cycles]);
  return {...run, figures: {...run.figures, ...best}, layout: best.layout};
}

function totalCost(point, figures, question) {
  const work = data.pricing.byCycles ? figures.cycles : question.cost === "flops_paper" ? figures.flops_paper : point.billed;
  if (!isPriced(question) || work == null) return null;
  return (point.loss ?? point.error * question.price) + (work * data.pricing.perFlop + (figures.input_cost ?? 0));
}

// A point under a question: its figures, the limits that it breaks, and its run to deploy.
function judged(point, index, question) {
  const runs = point.runs.map(run => laidOut(run, question));
  const means = {...point.figures};
  if (runs.some(run => run.layouts) && means.cycles != null) {
    for (const name of ON_CHIP) means[name] = d3.mean(runs, run => run.figures[name]);
  }
  const shared = {total_cost: totalCost(point, means, question), ...(data.byMetric && {error: point.error})};
  const figures = {...means, ...shared};
  const fitting = runs.filter(run => !brokenBy({...run.figures, ...shared}, question.limits).length);
  let broken = brokenBy(figures, question.limits);
  if (!broken.length && !fitting.length) broken = brokenBy({...runs[0].figures, ...shared}, question.limits);
  const cost = figures[question.cost];
  const costed = cost != null && !(isPriced(question) && shared.total_cost == null);
  const run = broken.length ? runs[0] : fitting[(fitting.length - 1) >> 1];
  return {point, index, figures, broken, cost, costed, run, fits: costed && !broken.length};
}

function decide(question) {
  const models = data.points.map((point, index) => judged(point, index, question));
  const merit = own => [own.figures.total_cost ?? 0, own.point.error, own.cost, own.point.logLoss, own.figures.bytes ?? 0];
  const ranking = inOrder(models.filter(own => own.fits), merit);
  const front = [];
  for (const own of inOrder(ranking, own => [own.cost, own.point.error])) {
    if (!front.length || own.point.error < front.at(-1).point.error) front.push(own);
  }
  const [choice] = inOrder(front, merit);
  const excess = own => Math.max(0, ...own.broken.map(name => ratio(own.figures[name], question.limits[name])));
  const [nearest] = choice ? [] : inOrder(models.filter(own => own.costed), own => [excess(own), own.point.figures.error]);
  return {question, models, ranking, front, choice, nearest};
}

function standing(model, decision) {
  if (model === decision.choice) return "The choice";
  if (decision.front.includes(model)) return "On the front";
  if (model.broken.length) return `Over: ${model.broken.map(name => data.terms[name].title).join(", ")}`;
  return model.costed ? "Within the limits" : "Lacks a cost";
}

function evaluateCommand(question) {
  const limits = data.limitable.filter(name => name in question.limits).map(name => `limit.${name}=${question.limits[name]}`);
  const price = question.price == null ? [] : [`economics.error_cost=${question.price}`];
  return [data.evaluate, `cost=${question.cost}`, ...limits, ...price].join(" ");
}
