// Choosing a model, as ecc/analysis/comparison.py does. tests/analysis/test_page.py holds the two together.


const inOrder = (items, key) =>
  items
    .map(item => [key(item), item])
    .sort(([a], [b]) => a.reduce((order, value, i) => order || (value > b[i]) - (value < b[i]), 0))
    .map(([, item]) => item);

const isPriced = question => data.pricing.fixed || question.price != null;
const ratio = (value, limit) => (value == null ? Infinity : value / (limit || 1e-12));
const brokenBy = (figures, limits) => Object.keys(limits).filter(name => figures[name] == null || figures[name] > limits[name]);

const withLayout = (run, laid) => (laid ? {...run, ...laid, figures: {...run.figures, ...laid.figures}} : run);

// A run with trees competes in the layout that suits the question.
function laidOut(run, question) {
  const limits = Object.entries(question.limits).filter(([name]) => data.byLayout.includes(name));
  const excess = figures => Math.max(1, ...limits.map(([name, limit]) => ratio(figures[name], limit)));
  const [best] = inOrder(run.layouts ?? [], ({figures}) => [excess(figures), figures[question.cost] ?? 0, figures.cycles]);
  return withLayout(run, best);
}

function totalCost(point, figures, question) {
  const work = data.pricing.byCycles ? figures.cycles : question.cost === "flops_paper" ? figures.flops_paper : point.billed;
  if (!isPriced(question) || work == null) return null;
  return (point.loss ?? point.error * question.price) + (work * data.pricing.perFlop + (figures.input_cost ?? 0));
}

// All that a limit can be set on: of a point whose runs are laid out so, and of any one of those runs.
function figuresOf(point, runs, question) {
  const means = {...point.figures};
  if (runs.some(run => run.layouts) && means.cycles != null) {
    for (const name of data.byLayout) means[name] = Number(d3.mean(runs, run => run.figures[name]).toFixed(12));
  }
  const shared = {total_cost: totalCost(point, means, question), ...(data.byMetric && {error: point.error})};
  return {figures: {...means, ...shared}, ofRun: run => ({...run.figures, ...shared})};
}

// A point under a question: its figures, the limits that it breaks, and its run to deploy.
function judged(point, index, question) {
  const runs = point.runs.map(run => laidOut(run, question));
  const {figures, ofRun} = figuresOf(point, runs, question);
  const fitting = runs.filter(run => !brokenBy(ofRun(run), question.limits).length);
  let broken = brokenBy(figures, question.limits);
  if (!broken.length && !fitting.length) broken = brokenBy(ofRun(runs[0]), question.limits);
  const cost = figures[question.cost];
  const costed = cost != null && !(isPriced(question) && figures.total_cost == null);
  const run = broken.length ? runs[0] : fitting[(fitting.length - 1) >> 1];
  return {point, index, figures, broken, cost, costed, runs, run, fits: costed && !broken.length};
}

function decide(question) {
  const models = data.points.map((point, index) => judged(point, index, question));
  const merit = ({point, figures, cost}) => [figures.total_cost ?? 0, point.error, cost, point.logLoss, figures.bytes ?? 0];
  const ranking = inOrder(models.filter(model => model.fits), merit);
  const front = [];
  for (const model of inOrder(ranking, ({cost, point}) => [cost, point.error])) {
    if (!front.length || model.point.error < front.at(-1).point.error) front.push(model);
  }
  const [choice] = inOrder(front, merit);
  const leastTotal = d3.min(models, model => model.figures.total_cost || undefined);
  const decision = {question, models, ranking, front, choice, leastTotal, advice: []};
  if (ranking.some(model => model.point.useful)) return decision;
  const found = relaxations(models, question);
  return {...decision, advice: advice(models, found, question), nearest: choice ? undefined : markNearest(models, found, question)};
}

function standing(model, decision) {
  if (model === decision.choice) return "The choice";
  if (decision.front.includes(model)) return "On the front";
  const over = `Over: ${model.broken.map(name => data.terms[name].title).join(", ")}`;
  if (model.broken.length) return model === decision.nearest ? `The nearest. ${over}` : over;
  return model.costed ? "Within the limits" : "Lacks a cost";
}

function evaluateCommand(question) {
  const limits = data.limitable.filter(name => name in question.limits).map(name => `limit.${name}=${question.limits[name]}`);
  const price = question.price == null ? [] : [`economics.error_cost=${question.price}`];
  return [data.evaluate, `cost=${question.cost}`, ...limits, ...price].join(" ");
}
