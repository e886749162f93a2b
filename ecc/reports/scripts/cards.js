// A model's card: where its cost goes, its members, its mistakes and its commands. ecc/reports/cards.py gives the data.

function card(role, {point, run}) {
  const leaves = point.label.includes(" leaves=") ? " There, leaves is the most that a tree may have." : "";
  const layout = run.layout ? ` Its C has layout=${run.layout}.` : "";
  return [
    element("div", {class: "named"}, element("p", {class: "role"}, role), element("h3", {}, point.name)),
    element("p", {}, `${point.about} ${point.quality}`),
    element("p", {class: "quiet"}, `In full: ${point.label}, seed ${run.seed}.${leaves}${layout}`),
    costByStage(run.stages),
    members(run),
    run.events ? events(run) : mistakes(run),
    commands(run),
  ];
}

function costByStage({titles: [workTitle, sizeTitle], rows, total: [totalWork, totalSize]}) {
  const body = rows.map(([name, work, percentage, bytes]) => tableRow(name, cell(work), shareCell(percentage), cell(bytes)));
  const stages = table({class: "stages"}, ["Stage", workTitle, "Share", sizeTitle], body);
  stages.append(element("tfoot", {}, tableRow("Total", cell(totalWork), cell(""), cell(totalSize))));
  return [element("h4", {}, "Where its cost goes"), stages];
}

function shareCell(percentage) {
  return cell(percentage == null ? "–" : `${percentage}%`, {class: "share", style: `--share:${percentage ?? 0}%`});
}

function members({members: names, settled}) {
  if (!names.length) return null;
  const settles = rows => ` settles ${count(rows)} test rows (${percent(rows / d3.sum(settled))})`;
  const lines = names.map((name, place) => element("li", {}, name, settled && settles(settled[place])));
  return [element("h4", {}, "Its members"), element("ol", {class: "members"}, lines)];
}

function events(run) {
  const rows = run.events.map(([place, ...counts]) => tableRow(data.classes[place], counts.map(number => cell(count(number)))));
  return [element("h4", {}, "Its mistakes on the test streams"), table({}, ["Event", "Events", "Missed", "False alarms"], rows)];
}

const called = (truth, answer) => `"${data.classes[truth]}" is called "${data.classes[answer]}"`;

function mistakes(run) {
  const [worst, ...others] = run.wrong;
  const pairLine = ([truth, answer, rows]) => element("li", {}, `${called(truth, answer)}: ${count(rows)}`);
  const unlisted = `Rarer pairs hold ${count(run.unlisted)} more mistakes, which are not shown.`;
  return [
    element("h4", {}, "Its mistakes on test rows"),
    element("p", {}, worst ? worstPair(worst) : "It gives no wrong answer."),
    run.right ? confusionMatrix(run) : element("ul", {}, others.map(pairLine)),
    run.unlisted > 0 && element("p", {class: "quiet"}, unlisted),
  ];
}

function worstPair([truth, answer, rows]) {
  return `The worst pair: ${called(truth, answer)} in ${count(rows)} of its ${count(data.classRows[truth])} rows.`;
}

function confusionMatrix(run) {
  const wrongRows = new Map(run.wrong.map(([truth, answer, rows]) => [`${truth} ${answer}`, rows]));
  const mostWrong = d3.max(wrongRows.values());
  const countCell = (truth, answer) => {
    if (answer === truth) return cell(run.right[truth], {class: "right"});
    const rows = wrongRows.get(`${truth} ${answer}`);
    return rows ? cell(rows, {class: "wrong", style: `--weight:${rows / mostWrong}`}) : cell("·", {class: "zero"});
  };
  const classRow = (name, truth) =>
    tableRow(
      [element("b", {}, truth + 1), " ", element("span", {}, name)],
      cell(data.classRows[truth] ? wholePercent(run.right[truth] / data.classRows[truth]) : "–"),
      data.classes.map((_, answer) => countCell(truth, answer)),
      run.rejected && cell(run.rejected[truth]),
    );
  const titles = ["Class", "Recall", ...d3.range(1, data.classes.length + 1)];
  if (run.rejected) titles.push("Declined");
  const matrix = table({class: "confusion", style: `--classes:${data.classes.length}`}, titles, data.classes.map(classRow));
  return [
    element("p", {class: "quiet"}, "A row is a true class, and a numbered column an answer. Recall is the share of a class that is found."),
    element("div", {class: "scroll", tabindex: 0, role: "group", "aria-label": "Confusion matrix"}, matrix),
  ];
}

function commands(run) {
  const noTraining = "No command trains it again, as its rows or its model came from a Python program.";
  return [
    element("h4", {}, "Its commands"),
    run.words ? shippingCommands(run) : element("p", {}, run.foreign),
    run.training ? command("What trained it", run.training) : element("p", {}, noTraining),
  ];
}

function shippingCommands({words, layout, judgedLayout}) {
  // The judged folder has the layout of the evaluated question, which a moved limit may change.
  const otherLayout = layout && layout !== judgedLayout ? ` layout=${layout}` : "";
  return [
    command("Write it as C", `ecc export ${words} format=c${otherLayout}`),
    data.inputs && command("Label a file", `ecc predict ${words} ${data.inputs.predict}`),
    data.inputs && command("Check it on labelled data: give new rows as the input", `ecc score ${words} ${data.inputs.score}`),
  ];
}
