// The table of all models. A long one shows its first rows and the front, until the reader asks for all.

const FIRST_ROWS = 25;

// Each has a title, a value to sort by, and a text.
function columns(decision) {
  const places = new Map(decision.ranking.map((model, place) => [model, model === decision.choice ? -1 : place]));
  places.set(decision.nearest, -1);
  const figure = (name, title) => ({title, value: model => model.figures[name], text: model => shown(name, model.figures[name], decision)});
  const score = (part, title) => ({title, value: model => model.point.scores[part][0], text: model => model.point.scores[part][1]});
  const weighted = title => ({title, value: model => model.point.error, text: model => percent(model.point.error)});
  const column = ([name, title]) => (name in data.terms ? figure(name, title) : name === "weighted" ? weighted(title) : score(name, title));
  return [
    {title: "Model", value: model => model.index},
    {title: "Standing", value: model => places.get(model) ?? places.size + model.index, text: model => standing(model, decision)},
    ...Object.entries(data.columns).map(column),
    ...(isPriced(decision.question) ? [figure("total_cost", "Total cost")] : []),
  ];
}

// `view` has the title to sort by, its sign, whether `all` rows are shown, and the index that is `picked`.
function drawTable(decision, view, pick) {
  const all = columns(decision);
  const by = all.find(({title}) => title === view.title) ?? all[1];
  const sorted = inOrder(decision.models, model => [by.value(model) == null, view.sign * by.value(model)]);
  const visible = sorted.filter((model, i) => view.all || i < FIRST_ROWS || decision.front.includes(model));

  const heading = (column, place) => {
    const sort = () => {
      Object.assign(view, {title: column.title, sign: column === by ? -view.sign : 1});
      drawTable(decision, view, pick);
      byId("models").querySelectorAll("thead button")[place].focus();
    };
    const order = column === by ? (view.sign > 0 ? "ascending" : "descending") : null;
    return element("th", {"aria-sort": order}, element("button", {type: "button", onclick: sort}, column.title));
  };
  const row = model => {
    const name = element("button", {type: "button", onclick: () => pick(model.index, true)}, model.point.name);
    const made = tableRow(name, all.slice(1).map((column, i) => cell(column.text(model), {"data-title": i ? column.title : null})));
    made.className = model === decision.choice ? "chosen" : decision.front.includes(model) ? "front" : model.fits ? "" : "outside";
    made.classList.toggle("nearest", model === decision.nearest);
    made.classList.toggle("picked", model.index === view.picked);
    made.dataset.model = model.index;
    return made;
  };
  fill(byId("models").tHead, element("tr", {}, all.map(heading)));
  fill(byId("models").tBodies[0], visible.map(row));
  byId("show-all").hidden = visible.length === sorted.length;
  byId("show-all").textContent = `Show the other ${count(sorted.length - visible.length)} models`;
}
