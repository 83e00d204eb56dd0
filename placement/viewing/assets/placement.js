// A placement: the switch between outcomes, the map, and the jobs beside it.
"use strict";

function placementSections({ tree, outcomes: data, comparison }) {
  const cluster = new Cluster(tree);
  const outcomes = data.map((each) => new Outcome(cluster, each));
  let [outcome, chosen] = [outcomes[0], null];

  const map = new ClusterMap(cluster, choose);
  const [figures, list, tables] = [el("div"), el("div.stack"), el("div.stack")];
  const details = el("section.card.stack", { id: "job", tabindex: -1, "aria-label": "The chosen job" });
  const search = el("input", { type: "search", placeholder: "Find by name, tag or reason", "aria-label": "Find a job", oninput: listJobs });

  function listJobs() {
    list.replaceChildren(...jobList(outcome, search.value, (job) => choose(job === chosen ? null : job)));
    markChosen();
  }

  function markChosen() {
    for (const button of list.querySelectorAll("[data-job]")) button.ariaPressed = Number(button.dataset.job) === chosen;
  }

  function showChosen() {
    details.hidden = chosen === null;
    const actions = { onChoose: choose, onReveal: (nodes) => map.reveal(nodes) };
    details.replaceChildren(...(chosen === null ? [] : jobDetails(cluster, outcome, chosen, actions)));
    map.show(outcome, chosen);
    markChosen();
  }

  /** The keyboard's place follows: into the details, and back to the list. On the map it stays. */
  function choose(job) {
    const [before, wasInDetails] = [chosen, details.contains(document.activeElement)];
    chosen = job;
    showChosen();
    if (job === null && wasInDetails) (list.querySelector(`[data-job="${before}"]`) ?? search).focus();
    if (job === null) return;
    details.parentElement.scrollTop = 0;
    if (document.activeElement === map.canvas) return;
    details.focus({ preventScroll: true });
    map.scrollToChosen();
  }

  function switchTo(next) {
    outcome = next;
    figures.replaceChildren(figuresCard(outcome.figures));
    tables.replaceChildren(...[uplinksCard(cluster, outcome, choose), tableCard(outcome.scores)].filter(Boolean));
    listJobs();
    showChosen();
  }

  const option = (each) =>
    el("label", {}, el("input.unseen", { type: "radio", name: "outcome", checked: each === outcome, onchange: () => switchTo(each) }), each.label);
  const toggle = outcomes.length > 1 && el("div.switch", { role: "radiogroup", "aria-label": "Whose answer" }, outcomes.map(option));
  const aside = el("aside.stack", {}, details, el("section.card.stack", {}, el("h2", {}, "Jobs"), search, list));
  switchTo(outcome);
  return [
    el("div.row", {}, toggle, el("p.comparison", {}, comparison)),
    figures,
    el("div.placement", { onkeydown: (event) => event.key === "Escape" && choose(null) }, map.element, aside, tables),
  ];
}

function uplinksCard(cluster, outcome, onChoose) {
  const rows = outcome.uplinks.toSorted((a, b) => b.load - a.load);
  const cells = (link) => [cluster.describe(link), percent(link.load), number(cluster.gbps(link)), jobLinks(outcome, link.jobs, 4, onChoose)];
  return tableCard({ title: "Busiest uplinks", header: ["Uplink of", "Modelled load", "Gb/s", "Jobs"], rows, align: "<>><" }, cells, 5);
}
