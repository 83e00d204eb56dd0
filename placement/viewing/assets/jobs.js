// The list of jobs, and the details of the chosen one.
"use strict";

const GROUPS = {
  waiting: "Waiting",
  evicted: "Evicted",
  moved: "Moved",
  resized: "Resized",
  repaired: "Repaired",
  started: "Started",
  running: "Already running",
};

/** Filled as on the map, and hollow for a job that has no place there. */
function tagFor(job, { seats, state }) {
  const fill = DATA.colours[job % DATA.colours.length];
  const filled = state === "running" ? `background:color-mix(in srgb, ${fill} 40%, var(--card))` : `background:${fill};color:${inkOn(fill)}`;
  return el("span.tag", { style: seats ? filled : "box-shadow:inset 0 0 0 1px var(--soft)" }, tagOf(job));
}

/** Such as "0-3, 7". */
function spans(numbers) {
  const runs = [];
  for (const value of numbers.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === value - 1) runs.at(-1)[1] = value;
    else runs.push([value, value]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
}

/** The jobs whose name or reason has `search` in it, or whose tag it is. The largest of each state come first. */
function jobList({ jobs }, search, onChoose) {
  const sought = search.trim().toLowerCase();
  const found = range(0, jobs.length)
    .filter((n) => !sought || `${jobs[n].name} ${jobs[n].reason ?? ""}`.toLowerCase().includes(sought) || tagOf(n) === search.trim())
    .sort((a, b) => jobs[b].gpus - jobs[a].gpus);

  function entry(n) {
    const { name, gpus, state, reason, note } = jobs[n];
    const why = (state === "waiting" || state === "evicted") && el("span.why", {}, reason && el("b", {}, `${reason}: `), note);
    const size = el("span.soft", {}, counted(gpus, "GPU"));
    const button = el("button", { type: "button", "data-job": n, onclick: () => onChoose(n) }, tagFor(n, jobs[n]), el("span", {}, name), size, why);
    return el("li", {}, button);
  }

  const groups = Object.entries(GROUPS).flatMap(([state, title]) => {
    const members = found.filter((n) => jobs[n].state === state);
    if (!members.length) return [];
    const list = el("ul.jobs");
    const summary = el("summary", {}, `${title} `, el("span.soft", {}, number(members.length), tallyReasons(members.map((n) => jobs[n]))));
    return el("details", { open: "" }, summary, list, paged(list, members, entry, state === "waiting" ? 3 : 6));
  });
  return groups.length ? groups : [el("p.soft", {}, "No job matches.")];
}

function tallyReasons(jobs) {
  const byReason = new Map();
  for (const { reason } of jobs) if (reason) byReason.set(reason, (byReason.get(reason) ?? 0) + 1);
  const parts = [...byReason].map(([reason, count]) => `${count === jobs.length ? "all" : number(count)} ${reason}`);
  return jobs.length > 5 && parts.length > 0 && ` (${parts.join(", ")})`;
}

/** Buttons that choose these jobs, as running text. */
function jobLinks(outcome, jobs, most, onChoose) {
  const links = jobs.slice(0, most).flatMap((job, n) => [
    n > 0 && ", ",
    el("button.link", { type: "button", onclick: () => onChoose(job) }, outcome.jobs[job].name),
  ]);
  return [...links, jobs.length > most && ` and ${number(jobs.length - most)} more`];
}

function jobDetails(cluster, outcome, chosen, { onChoose, onReveal }) {
  const job = outcome.jobs[chosen];
  const { seats = [], left = [] } = job;
  const nodes = [...seats, ...left].map((seat) => seat[2]);
  const place = seats.length ? ` on ${counted(new Set(seats.map((seat) => seat[2])).size, "node")}` : "";
  return [
    el("div.row", {}, el("h2", {}, tagFor(chosen, job), " ", job.name), el("button", { type: "button", onclick: () => onChoose(null) }, "Close")),
    el("p.soft", {}, `${GROUPS[job.state]}. ${counted(job.gpus, "GPU")}${place}, priority ${job.priority}. `,
      nodes.length > 0 && cluster.bottom > 0 && el("button.link", { type: "button", onclick: () => onReveal(nodes) }, "Zoom to it")),
    (job.note || job.reason) && el("p", {}, job.reason && el("b", {}, `${job.reason}: `), job.note),
    ...paceOf(cluster, outcome, chosen, onChoose),
    seatTable(cluster, "Rank", seats),
    seatTable(cluster, "Rank before", left),
  ].filter(Boolean);
}

function paceOf(cluster, outcome, chosen, onChoose) {
  const job = outcome.jobs[chosen];
  if (job.step_s === undefined) return [];
  const seconds = (value) => `${value.toPrecision(3)} s`;
  const step = ["Modelled step: ", el("b", {}, seconds(job.step_s))];
  const link = outcome.uplinks[job.bottleneck];
  if (!link) return [el("p", {}, step, ". No uplink slows it.")];
  const others = link.jobs.filter((other) => other !== chosen);
  return [
    el("p", {}, step, `, against ${seconds(job.unhindered_s)} if no uplink slowed it.`),
    el("p", {}, "Bottleneck: the uplink of ", el("b", {}, cluster.describe(link)), `, at ${percent(link.load)} of ${number(cluster.gbps(link))} Gb/s. `,
      others.length ? ["Shared with ", ...jobLinks(outcome, others, 30, onChoose), "."] : "No other job uses it."),
  ];
}

function seatTable(cluster, title, seats) {
  const above = cluster.bottom > 0 ? [cluster.bottom - 1] : [];
  const hasRoles = seats.some(([role]) => role !== seats[0][0]);
  const header = [title, ...above.map((level) => capital(cluster.levels[level].name)), "Node", "GPUs"];
  const cells = ([role, rank, node, gpus]) => [
    `${hasRoles ? `${role} ` : ""}${rank}`,
    ...above.map((level) => cluster.label(cluster.holding(node, level))),
    cluster.names[node],
    spans(gpus) || "none",
  ];
  return seats.length > 0 && table({ title, header, rows: seats, align: "<<<<" }, cells, 64);
}
