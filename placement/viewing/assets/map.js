// The map: its canvas and key, and choosing jobs and domains on it by pointer or keyboard.
"use strict";

const HINT = "Click a GPU to choose its job, or a domain's edge to look closer. Arrow keys and Enter work too.";

class ClusterMap {
  constructor(cluster, onChoose) {
    Object.assign(this, { cluster, onChoose, domain: WHOLE_CLUSTER, chosen: null, spot: null });
    this.canvas = el("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Map of the cluster. Arrow keys move among GPUs and nodes, and Enter chooses a job.",
      onpointermove: (event) => this.point(this.spotAt(event)),
      onpointerleave: () => this.point(null),
      onblur: () => this.point(null),
      onclick: (event) => this.activate(this.spotAt(event)),
      onkeydown: (event) => this.press(event),
    });
    this.cursor = el("div.cursor", { hidden: "" });
    this.readout = el("p.readout", { "aria-live": "polite" });
    this.frame = el("div.map", {}, this.canvas, this.cursor, this.readout);
    this.path = el("div.row");
    this.key = el("ul.row.key");
    const heading = el("div.row.spread", {}, el("h2", {}, "Cluster"), this.path);
    this.element = el("section.card.stack", {}, heading, this.key, this.frame, el("p.soft", {}, HINT));
    this.offerDomains();
    whenRestyled(this.frame, () => this.arrange());
  }

  show(outcome, chosen) {
    Object.assign(this, { outcome, chosen });
    if (this.layout) this.paint();
  }

  zoom(domain) {
    this.domain = domain;
    this.offerDomains();
    this.arrange();
    this.path.scrollIntoView({ block: "nearest" });
  }

  /** Scrolls to the chosen job's first node, if that is on the map and out of sight. */
  scrollToChosen() {
    const { seats, left } = this.outcome.jobs[this.chosen];
    const box = this.layout?.nodes.find(({ node }) => node === (seats ?? left)?.[0][2]);
    const y = box && this.canvas.getBoundingClientRect().top + box.y;
    if (y < 0 || y > 0.7 * innerHeight) scrollBy(0, y - 0.4 * innerHeight);
  }

  /** Zooms to the narrowest domain that has all these nodes. */
  reveal(nodes) {
    const [first, last] = [nodes.reduce((a, b) => Math.min(a, b)), nodes.reduce((a, b) => Math.max(a, b))];
    const around = range(-1, this.cluster.bottom).map((level) => this.cluster.holding(first, level));
    this.zoom(around.findLast((domain) => last < this.cluster.nodes(domain)[1]));
  }

  /** A list for each level down to the one below the domain shown: the way in and out without a pointer. */
  offerDomains() {
    const { cluster, domain } = this;
    const focused = [...this.path.querySelectorAll("select")].indexOf(document.activeElement);
    const lists = range(0, Math.min(domain.level + 2, cluster.bottom)).map((level) => {
      const [parent, own] = [level - 1, level].map((each) => cluster.holding(cluster.nodes(domain)[0], each));
      const choices = [parent, ...cluster.children(parent)];
      const options = choices.map((choice, n) =>
        el("option", { selected: n > 0 && level <= domain.level && choice.index === own.index }, n ? cluster.label(choice) : "all"),
      );
      const list = el("select", { onchange: () => this.zoom(choices[list.selectedIndex]) }, options);
      return el("label.soft", {}, `${cluster.levels[level].name} `, list);
    });
    this.path.replaceChildren(...lists);
    lists[focused]?.lastChild.focus();
  }

  arrange() {
    if (!this.frame.clientWidth) return;
    this.layout = layOut(this.cluster, this.domain, this.frame.clientWidth);
    this.point(null);
    this.paint();
    this.canvas.dataset.drawn = this.layout.nodes.length;
  }

  paint() {
    const { layout } = this;
    new Painter(prepare(this.canvas, layout.width, layout.height), layout.scale).paint(this.cluster, this.outcome, layout, this.chosen);
    this.key.replaceChildren(...keyTo(this.outcome));
  }

  /** The node and device under the pointer, or else the narrowest domain. */
  spotAt({ offsetX, offsetY }) {
    if (!this.layout) return null;
    const { scale, nodes, boxes } = this.layout;
    const isUnder = ({ x, y, w, h }) => offsetX >= x && offsetX < x + w && offsetY >= y && offsetY < y + h;
    const box = nodes.find(isUnder) ?? boxes.findLast(isUnder);
    if (!box || box.domain) return box && { box };
    const row = Math.max(0, Math.floor((offsetY - box.y - scale.name) / scale.tall));
    const lastRow = Math.max(0, Math.ceil(this.cluster.gpusOn(box.node) / box.columns) - 1);
    return this.spotOn(box, Math.min(row, lastRow) * box.columns + Math.floor((offsetX - box.x) / scale.cell));
  }

  spotOn(box, device) {
    return { box, device: Math.max(0, Math.min(device, this.cluster.gpusOn(box.node) - 1)) };
  }

  point(spot) {
    this.spot = spot;
    this.cursor.hidden = !spot;
    this.readout.textContent = spot ? this.describe(spot) : "";
    if (!spot) return;
    const { box, device } = spot;
    const [left, top, width, height] = box.domain ? [box.x, box.y, box.w, box.h] : cellAt(this.layout.scale, box, device);
    for (const [side, size] of Object.entries({ left, top, width, height })) this.cursor.style[side] = `${size}px`;
    const leftmost = Math.max(0, Math.min(left, this.layout.width - this.readout.offsetWidth));
    Object.assign(this.readout.style, { left: `${leftmost}px`, top: `${top + (box.domain ? box.head : height) + 8}px` });
  }

  describe({ box, device }) {
    const { cluster, outcome } = this;
    const domain = box.domain ?? { level: cluster.bottom, index: box.node };
    const gbps = cluster.gbps(domain);
    const uplink = gbps && `Uplink at ${percent(outcome.loads[domain.level][domain.index])} of ${number(gbps)} Gb/s.`;
    if (box.domain) return `${capital(cluster.describe(domain))}. ${uplink ?? "Its uplink has no stated speed."}`;
    const gpu = cluster.firstGpu[box.node] + device;
    const holders = outcome.holdersOf(gpu).map(([job, share]) => {
      const name = job === FOREIGN ? "load that no job explains" : `${outcome.jobs[job].name} (${outcome.jobs[job].state})`;
      return share < 1 ? `${percent(share)} ${name}` : name;
    });
    const left = (outcome.leavers.get(gpu) ?? []).map((job) => `Left by ${outcome.jobs[job].name} (${outcome.jobs[job].state}).`);
    const node = [cluster.names[box.node], cluster.models[box.node], outcome.closed[box.node]].filter(Boolean).join(", ");
    const use = cluster.gpusOn(box.node) ? [`${node}, GPU ${device}: ${holders.join(", ") || "free"}.`, ...left] : [`${node}: no GPUs.`];
    return [...use, uplink].filter(Boolean).join(" ");
  }

  /** On a shared GPU, each click goes on to the next holder. */
  activate(spot) {
    if (!spot) return this.onChoose(null);
    if (spot.box.domain) return this.zoom(spot.box.domain);
    const gpu = this.cluster.firstGpu[spot.box.node] + spot.device;
    const holders = this.cluster.gpusOn(spot.box.node) ? this.outcome.holdersOf(gpu) : [];
    const jobs = [...new Set(holders.map(([job]) => job))].filter((job) => job >= 0);
    this.onChoose(jobs[jobs.indexOf(this.chosen) + 1] ?? null);
  }

  press(event) {
    const nodes = this.layout?.nodes ?? [];
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], PageUp: [-16, 0], PageDown: [16, 0] }[event.key];
    if (!nodes.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return this.activate(this.spot);
    const from = this.spot?.box.domain ? null : this.spot;
    const position = from ? Math.max(0, Math.min(from.box.node - nodes[0].node + step[0], nodes.length - 1)) : 0;
    this.point(this.spotOn(nodes[position], from ? from.device + step[1] : 0));
    this.cursor.scrollIntoView({ block: "nearest" });
  }
}

/** An entry for each sign that the outcome has, drawn by the map's own painter. */
function keyTo({ jobs, holders, fractions, closed, uplinks }) {
  const [w, h] = [18, 14];
  const some = (test) => jobs.some(test);
  const plain = (colourOf) => (painter) => painter.fill(colourOf(painter), 0, 0, w, h);
  const free = plain((painter) => painter.colours.free);
  const onFree = (draw) => (painter) => [free(painter), draw(painter)];
  const gauge = (load) => (painter) => painter.gauge(load, 0, 4, w, 6);
  const entries = [
    ["Placed now", some((job) => job.seats && job.state !== "running"), plain((painter) => painter.strong[0].fill)],
    ["Already running", some((job) => job.state === "running"), plain((painter) => painter.pale[0].fill)],
    ["Other load", holders.includes(FOREIGN) || Object.values(fractions).flat().some(([holder]) => holder === FOREIGN), plain((painter) => painter.colours.foreign)],
    ["Free", true, free],
    ["Not on offer", Object.keys(closed).length, onFree((painter) => painter.cross(0, 0, w, h))],
    ["Evicted from", some((job) => job.state === "evicted"), onFree((painter) => painter.departure("evicted", 0, 0, w, h))],
    ["Moved from, or given back", some((job) => job.left && job.state !== "evicted"), onFree((painter) => painter.departure("moved", 0, 2, w, h))],
    ["Modelled uplink load", uplinks.length, gauge(0.3)],
    [`from ${percent(HIGH_LOAD)}`, uplinks.length, gauge(0.65)],
    [`from ${percent(FULL_LOAD)}`, uplinks.length, gauge(0.95)],
    ["Chosen job's bottleneck", uplinks.length, (painter) => painter.stroke(painter.colours["full-load"], 2, 0, 0, w, h)],
  ];
  return entries.filter(([, occurs]) => occurs).map(([meaning, , draw]) => {
    const sample = el("canvas");
    draw(new Painter(prepare(sample, w, h), { cell: w }));
    return el("li", {}, sample, meaning);
  });
}
