// Keeps every part of the page on the question in the form.

const evaluated = decide(data.question);
const view = {title: "Standing", sign: 1, all: false, picked: null};
const askingTitle = byId("same-question").querySelector("p").textContent;
let question, decision;

function reset() {
  question = structuredClone(data.question);
  drawControls(question, update);
  update();
}

function update() {
  decision = decide(asked(question));
  const subject = decision.choice ?? decision.nearest;
  drawChart(); // first, since it measures the page, which is slow once anything has changed
  drawAnswer(subject);
  fill(byId("same-question"), command(askingTitle, evaluateCommand(decision.question)));
  fill(byId("choice"), subject && card(decision.choice ? "The choice" : "The nearest to the limits", subject));
  drawTable(decision, view, pick);
}

function drawAnswer(subject) {
  const {choice} = decision;
  const moved = evaluateCommand(decision.question) !== evaluateCommand(evaluated.question);
  const another = moved && !(choice && choice.index === evaluated.choice?.index);
  const useful = Boolean(choice?.point.useful);
  const headline = !choice ? "No model fits" : useful ? `Ship ${choice.point.name}` : "The choice does not clearly beat the baseline";
  const nothing = subject ? `The nearest is ${subject.point.name}.` : "None has the cost that was asked about.";
  document.querySelector("h1").textContent = another ? headline : data.headline;
  byId("recommendation").classList.toggle("none", !useful);
  byId("about").textContent = !choice ? nothing : `${useful ? "" : `The choice is ${choice.point.name}. `}${choice.point.about}`;
  byId("why").textContent = why(decision);
  fill(byId("advice"), decision.advice.map(line => element("li", {}, line)));
  byId("quality").textContent = subject?.point.quality ?? "";
  byId("verdict").textContent = choice ? `The choice: ${choice.point.name}` : `No model fits. ${decision.advice[0] ?? nothing}`;
  fill(byId("tiles"), subject && tiles(subject, decision));
  byId("moved").hidden = byId("reset").disabled = !moved;
  for (const part of document.querySelectorAll(".evaluated")) part.hidden = moved;
}

function drawChart() {
  fill(byId("chart"), frontChart(decision, pick));
  drawPicked();
}

function pick(index, goThere = false) {
  view.picked = index;
  drawPicked();
  if (!goThere) return;
  byId("picked").focus({preventScroll: true});
  byId("picked").scrollIntoView({block: "start"});
}

function drawPicked() {
  const model = decision.models[view.picked];
  if (!model) return;
  for (const mark of document.querySelectorAll("[data-model]")) mark.classList.toggle("picked", Number(mark.dataset.model) === model.index);
  fill(byId("picked-line"), inWords(model, decision), " ", element("a", {href: "#picked"}, "Look closer"));
  fill(byId("picked"), card(`You picked this one. ${standing(model, decision)}`, model));
  byId("picked").hidden = false;
}

function step(by) {
  const models = plotted(decision);
  const from = models.findIndex(model => model.index === (view.picked ?? (decision.choice ?? decision.nearest)?.index));
  if (models.length) pick(models.at((from + by) % models.length).index);
}

function showAll() {
  view.all = true;
  drawTable(decision, view, pick);
}

function fitCharts() {
  drawChart();
  // It is measured by the page, since it may be put away now and come back.
  if (byId("progress")) fill(byId("progress"), progressChart(data.search, document.querySelector("main")));
}

for (const part of document.querySelectorAll(".scripted")) part.hidden = false;
byId("controls").onsubmit = event => event.preventDefault();
byId("reset").onclick = reset;
byId("cheaper").onclick = () => step(-1);
byId("dearer").onclick = () => step(1);
byId("show-all").onclick = showAll;
addEventListener("beforeprint", showAll);
matchMedia("print").onchange = event => event.matches && showAll();

let width = innerWidth; // a phone's height changes as it scrolls, which needs no new drawing
addEventListener("resize", () => {
  if (width !== innerWidth) fitCharts();
  width = innerWidth;
});
reset();
fitCharts();
