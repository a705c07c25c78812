// Builds the page from the data that page.py describes. Users' text only ever becomes text nodes.
"use strict";

const FIRST_ROWS = 500;
const AXIS = { automargin: true, gridcolor: "#e7ebf0" };
const PLOT_STYLE = {
  layout: {
    font: { family: "system-ui, sans-serif", size: 12, color: "#1c2430" },
    margin: { l: 50, r: 10, t: 30, b: 30 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { namelength: -1 },
    xaxis: AXIS,
    yaxis: AXIS,
  },
};
const PLOT_CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
};

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function titleBar(title, ...controls) {
  return element("div", { className: "bar" }, element("h2", {}, title), ...controls);
}

function showCards(parent, { cards }) {
  parent.className = "cards";
  for (const [colour, heading, figure, remark] of cards) {
    const parts = [heading, element("strong", {}, figure), element("small", {}, remark)];
    parent.append(element("div", { className: "card", style: `border-color: ${colour}` }, ...parts));
  }
}

function showPlots(parent, { title, caption, views }) {
  const options = views.map(([name]) => element("option", {}, name));
  const choice = element("select", { ariaLabel: title, hidden: views.length < 2 }, ...options);
  const plot = element("div", { className: "plot" });
  parent.append(titleBar(title, choice), element("p", { className: "caption" }, caption), plot);
  choice.onchange = () => {
    const { data, layout } = views[choice.selectedIndex][1];
    plot.style.height = `${layout.height}px`;
    Plotly.newPlot(plot, data, { ...layout, template: PLOT_STYLE }, PLOT_CONFIG);
  };
  choice.onchange();
}

// A cell is text, or text and a number to sort by. Cells without a number sort last either way.
const cellText = (cell) => (Array.isArray(cell) ? cell[0] : cell);
const cellClass = (cell) => (Array.isArray(cell) ? "number" : "");
const collator = new Intl.Collator("en", { numeric: true });

function makeCell(cell) {
  const made = element("td", { className: cellClass(cell) }, cellText(cell));
  if (Array.isArray(cell) && cell.length > 2) {
    made.classList.add("with-bar");
    made.style.setProperty("--length", `${100 * cell[2]}%`);
  }
  return made;
}

function compareCells(a, b, direction) {
  if (!Array.isArray(a)) return direction * collator.compare(a, b);
  return (a[1] === null) - (b[1] === null) || direction * (a[1] - b[1]);
}

function showTable(parent, { title, columns, rows }) {
  const filter = element("input", { type: "search", placeholder: "Filter", hidden: rows.length < 12 });
  const more = element("button", {});
  const body = element("tbody", {});
  let limit = FIRST_ROWS;

  function fill() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const kept = rows.filter((row) => {
      const text = row.map(cellText).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    body.replaceChildren();
    for (const row of kept.slice(0, limit)) {
      body.append(element("tr", {}, ...row.map(makeCell)));
    }
    more.hidden = kept.length <= limit;
    more.textContent = `Show all ${kept.length} rows`;
  }

  const heads = columns.map((name, index) => {
    const head = element("th", { className: cellClass(rows[0][index]) }, element("button", {}, name));
    head.onclick = () => {
      const direction = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = direction > 0 ? "ascending" : "descending";
      rows.sort((a, b) => compareCells(a[index], b[index], direction));
      fill();
    };
    return head;
  });
  filter.oninput = fill;
  more.onclick = () => {
    limit = Infinity;
    fill();
  };
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  parent.append(titleBar(title, more, filter), element("div", { className: "scroll" }, table));
  fill();
}

function showSummary(parent, { title, caption, conclusions, tables }) {
  parent.className = "summary";
  const lines = conclusions.map(([topic, text]) =>
    element("div", {}, element("dt", {}, topic), element("dd", {}, text)),
  );
  const row = element("div", { className: "tables" });
  for (const table of tables) showTable(row.appendChild(element("div", {})), table);
  parent.append(titleBar(title), element("p", { className: "caption" }, caption), element("dl", {}, ...lines), row);
}

function chooseRenderer({ cards, views, conclusions }) {
  if (cards) return showCards;
  if (views) return showPlots;
  return conclusions ? showSummary : showTable;
}

function showTab({ facts, notes, sections }) {
  const main = document.querySelector("main");
  for (const plot of main.querySelectorAll(".plot")) Plotly.purge(plot);
  const pairs = facts.map(([key, text]) =>
    element("div", {}, element("dt", {}, key), element("dd", {}, text)),
  );
  main.replaceChildren(
    element("dl", {}, ...pairs),
    ...notes.map((note) => element("p", { className: "note" }, note)),
  );
  for (const section of sections) {
    chooseRenderer(section)(main.appendChild(element("section", {})), section);
  }
}

const tabs = JSON.parse(document.getElementById("tabs").textContent);
const buttons = tabs.map((tab) => {
  const button = element("button", { hidden: tabs.length < 2 }, tab.name);
  button.onclick = () => {
    for (const other of buttons) other.ariaPressed = String(other === button);
    showTab(tab);
  };
  return button;
});
document.querySelector("nav").append(...buttons);
buttons[0].onclick();
