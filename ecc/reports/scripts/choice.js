// Choosing a model, as ecc/analysis/comparison.py does. tests/reports/test_page.py holds the two together.

function compareKeys(first, second) {
  for (let place = 0; place < first.length; place++) {
    if (first[place] < second[place]) return -1;
    if (first[place] > second[place]) return 1;
  }
  return 0;
}

// Sorts by keys that are arrays, as Python sorts by tuples.
function sortedBy(values, keyOf) {
  const keyed = values.map(value => ({value, key: keyOf(value)}));
  return keyed.sort((first, second) => compareKeys(first.key, second.key)).map(({value}) => value);
}

const isPriced = question => data.pricing.fixed || question.price != null;
const ratio = (value, limit) => (value == null ? Infinity : value / (limit || 1e-12));
const breaks = (value, limit) => value == null || value > limit;
const brokenBy = (figures, limits) => Object.keys(limits).filter(name => breaks(figures[name], limits[name]));

// Returns the model that the page is about.
const subjectOf = decision => decision.choice ?? decision.nearest;

const withLayout = (run, layout) => (layout ? {...run, ...layout, figures: {...run.figures, ...layout.figures}} : run);

// A run with trees competes in the cheapest layout that is within the limits, or else in the nearest to them.
function laidOut(run, question) {
  const limits = Object.entries(question.limits).filter(([name]) => data.byLayout.includes(name));
  const excess = figures => Math.max(1, ...limits.map(([name, limit]) => ratio(figures[name], limit)));
  const [best] = sortedBy(run.layouts ?? [], ({figures}) => [excess(figures), figures[question.cost] ?? 0, figures.cycles]);
  return withLayout(run, best);
}

// Computing is paid by cycles on a chip, and otherwise by FLOPs.
function billedWork(point, figures, question) {
  if (data.pricing.byCycles) return figures.cycles;
  return question.cost === "flops_paper" ? figures.flops_paper : point.billed;
}

function totalCost(point, figures, question) {
  const work = billedWork(point, figures, question);
  if (!isPriced(question) || work == null) return null;
  const mistakes = point.loss ?? point.error * question.price;
  const computingAndColumns = work * data.pricing.perFlop + (figures.input_cost ?? 0);
  return mistakes + computingAndColumns;
}

// Returns all that a limit can be set on: the `figures` of a point whose runs are laid out so, and those `ofRun`.
function figuresOf(point, runs, question) {
  const means = {...point.figures};
  if (runs.some(run => run.layouts)) {
    for (const name of data.byLayout.filter(name => means[name] != null)) {
      means[name] = Number(d3.mean(runs, run => run.figures[name]).toFixed(12));
    }
  }
  const shared = {total_cost: totalCost(point, means, question)};
  if (data.byMetric) shared.error = point.error;
  return {figures: {...means, ...shared}, ofRun: run => ({...run.figures, ...shared})};
}

// Returns a model, which is a point under a question: its figures, the limits that it breaks, and its run to deploy.
function judged(point, index, question) {
  const runs = point.runs.map(run => laidOut(run, question)); // the best seed first
  const {figures, ofRun} = figuresOf(point, runs, question);
  const fitting = runs.filter(run => !brokenBy(ofRun(run), question.limits).length);
  let broken = brokenBy(figures, question.limits);
  if (!broken.length && !fitting.length) broken = brokenBy(ofRun(runs[0]), question.limits);
  const cost = figures[question.cost];
  const costed = cost != null && !(isPriced(question) && figures.total_cost == null);
  const medianSeed = fitting[Math.floor((fitting.length - 1) / 2)];
  const run = broken.length ? runs[0] : medianSeed;
  return {point, index, figures, broken, cost, costed, runs, run, fits: costed && !broken.length};
}

// Lower is better.
const merit = ({point, figures, cost}) => [figures.total_cost ?? 0, point.error, cost, point.logLoss, figures.bytes ?? 0];

// Returns the models that no other beats on both cost and error, cheapest first.
function frontOf(models) {
  const front = [];
  for (const model of sortedBy(models, ({cost, point}) => [cost, point.error])) {
    if (!front.length || model.point.error < front.at(-1).point.error) front.push(model);
  }
  return front;
}

function decide(question) {
  const models = data.points.map((point, index) => judged(point, index, question));
  const ranking = sortedBy(models.filter(model => model.fits), merit);
  const front = frontOf(ranking);
  const [choice] = sortedBy(front, merit);
  const leastTotal = d3.min(models, model => model.figures.total_cost || undefined);
  const decision = {question, models, ranking, front, choice, leastTotal, advice: []};
  if (ranking.some(model => model.point.useful)) return decision;

  const relaxations = allRelaxations(models, question);
  decision.advice = advice(models, relaxations, question);
  if (!choice) decision.nearest = markNearest(models, relaxations, question);
  return decision;
}

function standing(model, decision) {
  if (model === decision.choice) return "The choice";
  if (decision.front.includes(model)) return "On the front";
  if (!model.broken.length) return model.costed ? "Within the limits" : "Lacks a cost";
  const over = `Over: ${model.broken.map(name => data.measures[name].title).join(", ")}`;
  return model === decision.nearest ? `The nearest. ${over}` : over;
}

function evaluateCommand(question) {
  const limited = data.limitable.filter(name => name in question.limits);
  const limits = limited.map(name => `limit.${name}=${question.limits[name]}`);
  const price = question.price == null ? [] : [`economics.error_cost=${question.price}`];
  return [data.evaluate, `cost=${question.cost}`, ...limits, ...price].join(" ");
}
