// Sorts and marks the table that templates/models.html.j2 wrote.
// A long one shows its first rows and the front, until the reader asks for all.

const FIRST_ROWS = 25;

const modelsTable = byId("models");
const headings = [...modelsTable.tHead.rows[0].cells];
const columns = headings.map(heading => heading.dataset.column);
const rowByIndex = new Map([...modelsTable.tBodies[0].rows].map(row => [Number(row.dataset.model), row]));

// Turns the headings and the models' names into buttons.
function makeTableInteractive(sortBy, pick) {
  for (const heading of headings) fill(heading, button(heading.textContent, () => sortBy(heading.dataset.column)));
  for (const [index, row] of rowByIndex) {
    const [name, , ...figures] = row.cells;
    fill(name, button(name.textContent, () => pick(index)));
    // A narrow screen shows each figure after its title.
    for (const figure of figures) figure.dataset.title = headings[figure.cellIndex].textContent;
  }
}

// `view` has the column that it is `sortedBy`, the `sign` of that order, whether `allRows` show, and the `picked` index.
function arrangeTable(decision, view) {
  const hiddenColumn = isPriced(decision.question) ? null : "total_cost";
  const column = view.sortedBy === hiddenColumn ? "standing" : view.sortedBy;
  const valueOf = sortingValue(column, decision);
  const sorted = sortedBy(decision.models, model => [valueOf(model) == null, view.sign * valueOf(model)]);
  const visible = sorted.filter((model, place) => view.allRows || place < FIRST_ROWS || decision.front.includes(model));

  for (const heading of headings) {
    const order = view.sign > 0 ? "ascending" : "descending";
    heading.ariaSort = heading.dataset.column === column ? order : null;
    heading.hidden = heading.dataset.column === hiddenColumn;
  }
  fill(modelsTable.tBodies[0], visible.map(model => markedRow(model, decision, view.picked)));
  byId("show-all").hidden = visible.length === sorted.length;
  fill(byId("show-all"), `Show the other ${count(sorted.length - visible.length)} models`);
}

// Returns the function that gives a model's value in a column.
function sortingValue(column, decision) {
  if (column === "model") return model => model.index;
  if (column === "standing") {
    const ranks = new Map(decision.ranking.map((model, rank) => [model, rank]));
    ranks.set(subjectOf(decision), -1);
    return model => ranks.get(model) ?? ranks.size + model.index;
  }
  if (column === "weighted") return model => model.point.error;
  if (column in data.measures) return model => model.figures[column];
  return model => model.point.scores[column];
}

// Returns a model's row, with what depends on the question brought up to date.
function markedRow(model, decision, picked) {
  const row = rowByIndex.get(model.index);
  row.classList.toggle("chosen", model === decision.choice);
  row.classList.toggle("front", model !== decision.choice && decision.front.includes(model));
  row.classList.toggle("outside", !model.fits);
  row.classList.toggle("nearest", model === decision.nearest);
  row.classList.toggle("picked", model.index === picked);

  const cellOf = column => row.cells[columns.indexOf(column)];
  fill(cellOf("standing"), standing(model, decision));
  const moving = columns.filter(name => name === "total_cost" || data.byLayout.includes(name));
  for (const name of moving) fill(cellOf(name), figureText(name, model.figures[name], decision));
  cellOf("total_cost").hidden = !isPriced(decision.question);
  return row;
}
