// The parts that templates/parts.html.j2 draws for a reader with no script.

function command(title, text) {
  const code = element("code", {}, text);
  const copy = async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  };
  const button = element("button", {type: "button", onclick: copy, onblur: () => (button.textContent = "Copy")}, "Copy");
  return element("div", {class: "command"}, element("p", {}, title), button, element("pre", {}, code));
}

function why(decision) {
  const {question, choice, ranking, front} = decision;
  if (!choice) return "";
  const within = Object.keys(question.limits).length ? " within the limits" : "";
  if (ranking.length === 1) return `It is the only model${within}.`;
  const rivals = ranking[0] === choice ? `${count(ranking.length)} models` : `${count(front.length)} on the front`;
  const tied = ranking[1].point.error === choice.point.error ? ", and no model that ties with it is cheaper" : "";
  const won = isPriced(question)
    ? `the lowest total cost on ${data.rows} rows, ${shown("total_cost", choice.figures.total_cost, decision)}`
    : `${data.merit}, ${choice.point.merit}${tied}`;
  return `It wins because, of the ${rivals}${within}, it has ${won}.`;
}

function tiles(model, decision) {
  const {question} = decision;
  const asked = name => name in question.limits || name === question.cost || (name === "total_cost" && isPriced(question));
  const names = Object.keys(data.terms).filter(name => data.main.includes(name) || asked(name));
  return names.map(name => tile(name, model.figures[name], decision));
}

function tile(name, value, decision) {
  const most = decision.question.limits[name];
  const over = most != null && (value == null || value > most);
  const use = over ? "Over" : `${Math.floor((100 * value) / (most || 1))}% of`;
  const excess = over && value && most ? `, by ${count(100 * (value / most - 1))}%` : "";
  return element(
    "li",
    {class: over ? "over" : null},
    element("span", {}, data.terms[name].title),
    element("strong", {}, shown(name, value, decision)),
    most != null && [
      element("span", {class: "bar"}, element("span", {style: `width:${over || !most ? 100 : (100 * value) / most}%`})),
      element("span", {}, `${use} the limit of ${shown(name, most, decision)}${excess}`),
    ],
    element("small", {}, data.terms[name].meaning),
  );
}

const cell = (text, attributes = {}) => element("td", attributes, text);
const tableRow = (name, ...cells) => element("tr", {}, element("th", {scope: "row"}, name), cells);

function table(attributes, titles, rows) {
  const head = element("thead", {}, element("tr", {}, titles.map(title => element("th", {}, title))));
  return element("table", attributes, head, element("tbody", {}, rows));
}

function stages({titles, rows, total}) {
  const share = percentage => cell(percentage == null ? "–" : `${percentage}%`, {class: "share", style: `--share:${percentage ?? 0}%`});
  const body = rows.map(([name, work, percentage, bytes]) => tableRow(name, cell(work), share(percentage), cell(bytes)));
  const made = table({class: "stages"}, ["Stage", titles[0], "Share", titles[1]], body);
  made.append(element("tfoot", {}, tableRow("Total", cell(total[0]), cell(""), cell(total[1]))));
  return [element("h4", {}, "Where its cost goes"), made];
}

function members({members, settled}) {
  const share = i => settled && ` settles ${count(settled[i])} test rows (${percent(settled[i] / d3.sum(settled))})`;
  const items = members.map((label, i) => element("li", {}, label, share(i)));
  return items.length > 0 && [element("h4", {}, "Its members"), element("ol", {class: "members"}, items)];
}

function mistakes(run) {
  const called = ([truth, given]) => `"${data.classes[truth]}" is called "${data.classes[given]}"`;
  const [worst, ...others] = run.wrong;
  const rows = worst && `${count(worst[2])} of its ${count(data.classRows[worst[0]])} rows`;
  return [
    element("h4", {}, "Its mistakes on test rows"),
    element("p", {}, worst ? `The worst pair: ${called(worst)} in ${rows}.` : "It gives no wrong answer."),
    run.right ? confusion(run) : element("ul", {}, others.map(pair => element("li", {}, `${called(pair)}: ${count(pair[2])}`))),
    run.unlisted > 0 && element("p", {class: "quiet"}, `Rarer pairs hold ${count(run.unlisted)} more mistakes, which are not shown.`),
  ];
}

function confusion(run) {
  const counts = new Map(run.wrong.map(([truth, given, n]) => [`${truth} ${given}`, n]));
  const answer = (k, j) => {
    const n = counts.get(`${k} ${j}`);
    if (j === k) return cell(run.right[k], {class: "right"});
    return n ? cell(n, {class: "wrong", style: `--weight:${n / run.wrong[0][2]}`}) : cell("·", {class: "zero"});
  };
  const rows = data.classes.map((name, k) =>
    tableRow(
      [element("b", {}, k + 1), " ", element("span", {}, name)],
      cell(data.classRows[k] ? wholePercent(run.right[k] / data.classRows[k]) : "–"),
      data.classes.map((_, j) => answer(k, j)),
      run.rejected && cell(run.rejected[k]),
    ),
  );
  const titles = ["Class", "Recall", ...data.classes.map((_, k) => k + 1), ...(run.rejected ? ["Declined"] : [])];
  const matrix = table({class: "confusion", style: `--classes:${data.classes.length}`}, titles, rows);
  return [
    element("p", {class: "quiet"}, "A row is a true class, and a numbered column an answer. Recall is the share of a class that is found."),
    element("div", {class: "scroll", tabindex: 0, role: "group", "aria-label": "Confusion matrix"}, matrix),
  ];
}

// The judged folder has the layout of the evaluated question, which a moved limit may change.
function commands({words, layout, judgedLayout, foreign, command: training}) {
  const otherLayout = layout && layout !== judgedLayout ? ` layout=${layout}` : "";
  const untold = "No command trains it again, as its rows or its model came from a Python program.";
  return [
    element("h4", {}, "Its commands"),
    words ? command("Write it as C", `ecc export ${words} format=c${otherLayout}`) : element("p", {}, foreign),
    words && data.inputs && [
      command("Label a file", `ecc predict ${words} ${data.inputs.predict}`),
      command("Check it on labelled data: give new rows as the input", `ecc score ${words} ${data.inputs.score}`),
    ],
    training ? command("What trained it", training) : element("p", {}, untold),
  ];
}

function card(role, {point, run}) {
  const leaves = point.label.includes(" leaves=") ? " There, leaves is the most that a tree may have." : "";
  const layout = run.layout ? ` Its trees are laid out as ${run.layout}.` : "";
  return [
    element("div", {class: "named"}, element("p", {class: "role"}, role), element("h3", {}, point.name)),
    element("p", {}, `${point.about} ${point.quality}`),
    element("p", {class: "quiet"}, `In full: ${point.label}, seed ${run.seed}.${leaves}${layout}`),
    stages(run.stages),
    members(run),
    mistakes(run),
    commands(run),
  ];
}
