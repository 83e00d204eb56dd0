// Puts a whole view on the page.
"use strict";

function showView({ title, subtitle, warnings, placement, figures, summary, charts, tables, answer }) {
  document.title = `${title} · placement`;
  const names = el("div", {}, el("h1", {}, title), el("p.soft", {}, subtitle));
  const save = answer && el("button", { type: "button", onclick: () => download(answer, "answer.json") }, "Download the answer");
  const sections = [
    el("div.row.spread", {}, names, save),
    ...warnings.map((warning) => el("p.warning", {}, el("b", {}, "Warning: "), warning)),
    ...(placement ? placementSections(placement) : []),
    figuresCard(figures),
    summary && tableCard(summary),
    charts.length > 0 && el("div.charts", {}, charts.map(chartCard)),
    ...tables.map((each) => tableCard(each)),
  ];
  document.getElementById("view").replaceChildren(...sections.filter(Boolean));
}

function download(json, name) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
