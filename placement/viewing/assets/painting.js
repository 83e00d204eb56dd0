// Paints a layout on a canvas, since 100,000 GPUs are too many to be elements.
"use strict";

const HIGH_LOAD = 0.5;
const FULL_LOAD = 0.8;
const LEAST_FOR_TAGS = 11;
const FONT = "system-ui, sans-serif";

const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

function blend(colour, ground, share) {
  const under = channels(ground);
  const parts = channels(colour).map((part, n) => Math.round(share * part + (1 - share) * under[n]));
  return `#${parts.map((part) => part.toString(16).padStart(2, "0")).join("")}`;
}

function inkOn(colour) {
  const [red, green, blue] = channels(colour);
  return 0.3 * red + 0.59 * green + 0.11 * blue < 128 ? "#ffffff" : "#10141a";
}

/** The fill and the ink of each of the palette's colours, at a strength from 0 to 1. */
function shades(colours, strength) {
  return DATA.colours.map((colour) => blend(colour, colours.card, strength)).map((fill) => ({ fill, ink: inkOn(fill) }));
}

/** Sizes a canvas for the screen, as far as browsers allow, and returns its context. */
function prepare(canvas, width, height) {
  const ratio = Math.min(devicePixelRatio, 16000 / height);
  Object.assign(canvas, { width: width * ratio, height: height * ratio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.textBaseline = "middle";
  return pen;
}

class Painter {
  constructor(pen, scale) {
    Object.assign(this, { pen, scale, colours: theme() });
    this.seam = scale.cell >= 7 ? 1 : 0;
    [this.strong, this.pale, this.faded] = [1, 0.4, 0.13].map((strength) => shades(this.colours, strength));
  }

  /** With a `chosen` job, all others fade, apart from those that share its bottleneck. */
  paint(cluster, outcome, layout, chosen) {
    const job = outcome.jobs[chosen];
    const hasPlace = Boolean(job?.seats || job?.left);
    const bottleneck = outcome.uplinks[job?.bottleneck];
    Object.assign(this, { cluster, outcome, bottleneck, chosen: hasPlace ? chosen : null, sharers: new Set(bottleneck?.jobs) });
    for (const box of layout.boxes) this.domain(box);
    for (const box of layout.nodes) this.node(box);
    if (hasPlace) this.ring(layout, job);
  }

  shadeOf(holder) {
    const { colours, chosen } = this;
    if (holder === FREE) return { fill: colours.free };
    if (holder === FOREIGN) return { fill: colours.foreign };
    const unchosen = this.outcome.jobs[holder].state === "running" ? this.pale : this.strong;
    const set = chosen === null ? unchosen : holder === chosen ? this.strong : this.sharers.has(holder) ? this.pale : this.faded;
    return set[holder % set.length];
  }

  fill(colour, x, y, w, h) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, w, h);
  }

  stroke(colour, width, x, y, w, h, dashes = []) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: width }).setLineDash(dashes);
    this.pen.strokeRect(x + width / 2, y + width / 2, w - width, h - width);
    this.pen.setLineDash([]);
  }

  /** Too long a text loses its start, since names tend to differ at their ends. */
  text(text, x, y, room, { colour = this.colours.soft, font = "11px", align = "left" } = {}) {
    const { pen } = this;
    if (this.font !== font) pen.font = `${(this.font = font)} ${FONT}`;
    let shown = text;
    for (let kept = 60; kept > 0 && pen.measureText(shown).width > room; kept--) shown = `…${text.slice(-kept)}`;
    Object.assign(pen, { fillStyle: colour, textAlign: align }).fillText(shown, x, y);
  }

  /** A bar whose length is the load, so that its colour is never the only sign. */
  gauge(load, x, y, w, h) {
    const band = load >= FULL_LOAD ? "full-load" : load >= HIGH_LOAD ? "high-load" : "light-load";
    this.fill(this.colours.line, x, y, w, h);
    if (load > 0) this.fill(this.colours[band], x, y, Math.max(1, Math.min(load, 1) * w), h);
  }

  isBottleneck({ level, index }) {
    return this.bottleneck?.level === level && this.bottleneck.index === index;
  }

  domain({ domain, x, y, w, h, pad, head, isBare }) {
    const { cluster, colours } = this;
    const load = cluster.gbps(domain) && this.outcome.loads[domain.level][domain.index];
    const isBottleneck = this.isBottleneck(domain);
    if (isBare) {
      if (load !== null) this.gauge(load, x, y + 1, w, head - 2);
      if (isBottleneck) this.stroke(colours["full-load"], 2, x - 3, y - 2, w + 6, h + 5);
      return;
    }
    this.fill((cluster.bottom - domain.level) % 2 ? colours.card : colours.page, x, y, w, h);
    this.stroke(isBottleneck ? colours["full-load"] : colours.line, isBottleneck ? 3 : 1, x, y, w, h);
    const [inset, middle] = [Math.max(pad, 5), y + head / 2 + 1];
    const gauge = w > 200 ? 56 : 20;
    const reading = load === null ? "" : `${isBottleneck && w > 300 ? "bottleneck " : ""}${percent(load)}`;
    const taken = load === null ? 0 : gauge + 6 + 7.5 * reading.length;
    const label = `${w > 160 ? `${cluster.levels[domain.level].name} ` : ""}${cluster.label(domain)}`;
    this.text(label, x + inset, middle, w - 2 * inset - taken, { colour: colours.ink, font: `600 ${head > 21 ? 12 : 10}px` });
    if (load === null) return;
    this.gauge(load, x + w - inset - gauge, middle - 4, gauge, 7);
    this.text(reading, x + w - inset - gauge - 4, middle, w, { align: "right", font: head > 21 ? "11px" : "10px" });
  }

  node(box) {
    const { cluster, outcome, scale, colours } = this;
    const { node, x, y, w, h } = box;
    const [first, gpus, closed] = [cluster.firstGpu[node], cluster.gpusOn(node), outcome.closed[node]];
    if (scale.name) this.text(`${cluster.names[node]}${closed ? `, ${closed.split(" ")[0]}` : ""}`, x, y + 7, w);
    if (!gpus) this.stroke(colours.line, 1, ...cellAt(scale, box, 0, box.columns), [3, 2]);
    for (let device = 0, count; device < gpus; device += count) {
      const holder = outcome.holders[first + device];
      const most = holder === SHARED ? 1 : Math.min(gpus - device, box.columns - (device % box.columns));
      for (count = 1; count < most && outcome.holders[first + device + count] === holder; ) count++;
      if (holder === SHARED) this.fractions(outcome.fractions[first + device], ...cellAt(scale, box, device));
      else this.run(holder, Boolean(closed), ...cellAt(scale, box, device, count));
    }
    for (let device = 0; outcome.leavers.size && device < gpus; device++) {
      for (const job of outcome.leavers.get(first + device) ?? []) {
        if (this.chosen === null || this.chosen === job) this.departure(outcome.jobs[job].state, ...cellAt(scale, box, device));
      }
    }
    const own = { level: cluster.bottom, index: node };
    const load = outcome.loads[own.level][node];
    if (scale.bar && load) this.gauge(load, x, y + h - scale.bar + 1, w - 1, Math.min(3, scale.bar - 2));
    if (this.isBottleneck(own)) this.stroke(colours["full-load"], 2, x - 4, y - 4, w + 7, h + 8);
  }

  /** GPUs side by side that have one holder. */
  run(holder, isClosed, x, y, w, h) {
    const { scale, seam, colours } = this;
    const { fill, ink } = this.shadeOf(holder);
    this.fill(fill, x, y, w - seam, h - (scale.bar ? seam : 0));
    const hasTicks = scale.cell >= LEAST_FOR_TAGS;
    for (let at = x + scale.cell; hasTicks && at < x + w; at += scale.cell) {
      this.fill(colours.card, at - 1, holder < 0 ? y : y + h - 4, 1, holder < 0 ? h : 4);
    }
    if (holder === FREE && isClosed) this.cross(x, y, w, h);
    if (holder >= 0) this.tag(holder, ink, x, y, w - seam, h);
  }

  tag(job, ink, x, y, w, h) {
    const [tag, size] = [tagOf(job), h > 20 ? 12 : h > 13 ? 11 : 9];
    if (h < LEAST_FOR_TAGS || 0.75 * size * tag.length > w) return;
    const isNew = this.outcome.jobs[job].state !== "running";
    const { name } = this.outcome.jobs[job];
    const label = this.scale.name && 0.62 * size * (tag.length + name.length + 3) < w ? `${tag} · ${name}` : tag;
    const colour = this.chosen === null || this.chosen === job || this.sharers.has(job) ? ink : this.colours.soft;
    this.text(label, x + w / 2, y + h / 2, w + 4, { colour, font: `${isNew ? 700 : 400} ${size}px`, align: "center" });
  }

  /** The holders of a shared GPU are stacked from its foot. */
  fractions(shares, x, y, w, h) {
    let top = y + h - this.seam;
    this.fill(this.colours.free, x, y, w - this.seam, h - this.seam);
    for (const [holder, share] of shares) {
      const [height, { fill, ink }] = [share * (h - this.seam), this.shadeOf(holder)];
      this.fill(fill, x, (top -= height), w - this.seam, height);
      if (holder >= 0) this.tag(holder, ink, x, top, w - this.seam, height);
    }
  }

  cross(x, y, w, h) {
    const { pen, scale } = this;
    Object.assign(pen, { strokeStyle: this.colours.soft, lineWidth: 1 }).beginPath();
    for (let at = x; at < x + w; at += scale.cell) {
      pen.moveTo(at, y + h - 1);
      pen.lineTo(at + scale.cell - 1, y);
    }
    pen.stroke();
  }

  /** A corner where a job was evicted, and a dot where one moved away or shrank. */
  departure(state, x, y, w, h) {
    const { pen } = this;
    const size = Math.max(2, Math.min(7, Math.round(Math.min(w, h) / 2)));
    Object.assign(pen, { fillStyle: this.colours.ink, strokeStyle: this.colours.card, lineWidth: 1 }).beginPath();
    if (state === "evicted") for (const [right, down] of [[0, 0], [size, 0], [0, size]]) pen.lineTo(x + right, y + down);
    else pen.arc(x + w / 2, y + Math.min(size / 2, h / 2), size / 2.8, 0, 2 * Math.PI);
    pen.closePath();
    if (w >= LEAST_FOR_TAGS) pen.stroke();
    pen.fill();
  }

  /** Outlines the nodes that the chosen job has, and with dashes those that it has left. */
  ring({ nodes }, { seats = [], left = [] }) {
    const { scale, colours } = this;
    const has = new Set(seats.map((seat) => seat[2]));
    const boxes = [...new Set([...has, ...left.map((seat) => seat[2])])].map((node) => nodes[node - nodes[0].node]).filter(Boolean);
    // At a distance the outlines of neighbours would cover each other's GPUs, so they become one halo behind them.
    const isFar = scale.gap < 3;
    for (const box of boxes) {
      const outline = [box.x - 2, box.y + scale.name - 2, box.w - this.seam + 4, box.h - scale.name - scale.bar - this.seam + 4];
      if (isFar) this.fill(colours.ink, ...outline);
      else this.stroke(colours.ink, 2, ...outline, has.has(box.node) ? [] : [4, 3]);
    }
    if (isFar) for (const box of boxes) this.node(box);
  }
}
