// The page's data, and making elements.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = id => document.getElementById(id);

// Flattens the children, and drops those that a condition left out.
const present = children => children.flat(Infinity).filter(child => child || child === 0);
const fill = (parent, ...children) => parent.replaceChildren(...present(children));

// Children that are strings become text, and never markup.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const button = (text, onclick) => element("button", {type: "button", onclick}, text);
const cell = (text, attributes = {}) => element("td", attributes, text);
const tableRow = (name, ...cells) => element("tr", {}, element("th", {scope: "row"}, name), cells);

function table(attributes, titles, rows) {
  const head = element("thead", {}, element("tr", {}, titles.map(title => element("th", {}, title))));
  return element("table", attributes, head, element("tbody", {}, rows));
}

// Returns a shell command under its title, with a button that copies it.
function command(title, text) {
  const code = element("code", {}, text);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  copy.onblur = () => (copy.textContent = "Copy");
  return element("div", {class: "command"}, element("p", {}, title), copy, element("pre", {}, code));
}
