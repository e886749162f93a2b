// The least change of the limits that lets a useful model in, as ecc/analysis/relaxing.py finds it.

// Every way in which a model that is shut out could be let in, the smallest first.
function relaxations(models, question) {
  const shutOut = models.filter(model => model.costed && !model.fits);
  const found = shutOut.flatMap(model => layoutsOf(model).flatMap(runs => inLayout(model, runs, question)));
  return inOrder(found, relaxation => [relaxation.excess, relaxation.model.point.error]);
}

// A model's runs, in each layout that it can have.
function layoutsOf({runs}) {
  const names = new Set(runs.flatMap(run => run.layouts ?? []).map(({layout}) => layout));
  const inThat = name => runs.map(run => withLayout(run, run.layouts?.find(({layout}) => layout === name)));
  return names.size ? [...names].map(inThat) : [runs];
}

// A model fits once its means do, and one of its runs does too.
function inLayout(model, runs, question) {
  const {figures, ofRun} = figuresOf(model.point, runs, question);
  return runs.flatMap(run => {
    const over = [...brokenBy(figures, question.limits), ...brokenBy(ofRun(run), question.limits)];
    const broken = Object.keys(question.limits).filter(name => over.includes(name));
    if (!broken.length || broken.some(name => figures[name] == null)) return [];
    const needs = Object.fromEntries(broken.map(name => [name, Math.max(figures[name], ofRun(run)[name])]));
    const excess = Math.max(...broken.map(name => ratio(needs[name], question.limits[name])));
    return [{model, run, figures, broken, needs, excess}];
  });
}

const isUseful = relaxation => relaxation.model.point.useful;

// Returns the model that comes nearest, which from then on is shown in the layout and with the run that do.
function markNearest(models, found, question) {
  const ordered = inOrder(found, relaxation => [relaxation.broken.length]);
  const least = ordered.find(isUseful) ?? ordered[0];
  if (!least) return inOrder(models.filter(model => model.costed), model => [model.point.error])[0];
  const {run, figures, broken} = least;
  return Object.assign(least.model, {run, figures, broken, cost: figures[question.cost]});
}

function advice(models, found, question) {
  const useful = found.filter(isUseful);
  const alone = name => useful.find(({broken}) => broken.length === 1 && broken[0] === name);
  const changes = Object.keys(question.limits).map(alone).filter(Boolean);
  if (useful.length && changes.every(change => useful[0].excess < change.excess)) changes.push(useful[0]);
  if (changes.length) return inOrder(changes, change => [change.broken.length, change.excess]).map(change => raising(change, question));
  return models.some(model => model.costed) && !models.some(model => model.fits) ? [data.noneUseful] : [];
}

function raising({model, broken, needs}, question) {
  const typed = name => ({error: percent, total_cost: threeDigitsUp})[name]?.(needs[name]) ?? count(needs[name]);
  const changes = broken.map(name => `${data.room[name] === question.limits[name] ? "target" : "limit"}.${name} to ${typed(name)}`);
  return `Raising ${listing(changes)} ${changes.length === 1 ? "is enough to let in" : "lets in"} ${model.point.name}.`;
}
