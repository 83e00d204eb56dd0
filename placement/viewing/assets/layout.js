// Where each domain and node lies on the map. Domains are boxes whose children flow like words.
"use strict";

const GPUS_IN_A_ROW = 8;

/** From the closest to the farthest. `cell` is a GPU's width, and `bar` the room for a node's uplink. */
const SCALES = [
  { cell: 26, tall: 28, name: 16, bar: 7, gap: 8, pad: 10, head: 28 },
  { cell: 17, tall: 26, name: 16, bar: 7, gap: 6, pad: 7, head: 26 },
  { cell: 12, tall: 13, name: 0, bar: 4, gap: 3, pad: 5, head: 21 },
  { cell: 7, tall: 11, name: 0, bar: 0, gap: 2, pad: 4, head: 19 },
  { cell: 5, tall: 8, name: 0, bar: 0, gap: 1, pad: 4, head: 19, bareLeaves: true },
  { cell: 3, tall: 4, name: 0, bar: 0, gap: 0, pad: 3, head: 18, bareLeaves: true },
  { cell: 2, tall: 2, name: 0, bar: 0, gap: 0, pad: 2, head: 16, bareLeaves: true },
  { cell: 1, tall: 1, name: 0, bar: 0, gap: 0, pad: 2, head: 16, bareLeaves: true },
];
/** The height at which the next scale is tried. Scrolling is better than the last scale, so that comes late. */
const tallestFor = (scale) => (scale === SCALES[0] ? 340 : scale.cell > 2 ? 1150 : 9000);
const MOST_WIDENING = 2;
const WIDTH_FOR_A_LABEL = 104;
const BARE_HEAD = 5;
/** Room for the outline of something at the edge. */
const MARGIN = 4;

/** The domain at the closest scale that fits. Returns {scale, boxes, nodes, width, height}. */
function layOut(cluster, domain, canvasWidth) {
  const width = canvasWidth - 2 * MARGIN;
  const [first, end] = cluster.nodes(domain);
  const cells = Math.max(cluster.firstGpu[end] - cluster.firstGpu[first], end - first);
  const fits = (scale) =>
    (cells * scale.cell * scale.tall) / width <= tallestFor(scale) && measure(cluster, domain, scale, width).h <= tallestFor(scale);
  let scale = SCALES.find(fits) ?? SCALES.at(-1);
  let root = measure(cluster, domain, scale, width);
  // GPUs grow wider while that takes hardly more height.
  const [step, widest, tallest] = [scale.cell < 5 ? 0.25 : 1, Math.min(MOST_WIDENING * scale.cell, 36), 1.1 * root.h];
  for (let cell = scale.cell + step; cell <= widest; cell += step) {
    const wider = measure(cluster, domain, { ...scale, cell }, width);
    if (wider.h > tallest || wider.w > width) break;
    [scale, root] = [{ ...scale, cell }, wider];
  }
  const layout = { scale, boxes: [], nodes: [], width: canvasWidth, height: root.h + 2 * MARGIN };
  collect(root, MARGIN, MARGIN, layout);
  return layout;
}

function measure(cluster, domain, scale, room) {
  if (domain.level === cluster.bottom) {
    const gpus = Math.max(cluster.gpusOn(domain.index), 1);
    const columns = gpus > 4 * GPUS_IN_A_ROW ? Math.min(Math.ceil(Math.sqrt(gpus)), Math.floor(room / scale.cell)) : GPUS_IN_A_ROW;
    const h = scale.name + Math.ceil(gpus / columns) * scale.tall + scale.bar;
    return { node: domain.index, columns, w: columns * scale.cell, h };
  }
  const isLeaf = domain.level === cluster.bottom - 1;
  const isBare = domain.level < 0 || (isLeaf && scale.bareLeaves);
  const pad = isBare ? 0 : scale.pad;
  const head = domain.level < 0 ? 0 : isBare ? BARE_HEAD : scale.head;
  const children = cluster.children(domain).map((child) => measure(cluster, child, scale, room - 2 * pad));
  const gap = isLeaf ? scale.gap : Math.max(scale.pad, scale.gap) + Number(scale.tall > 4);
  const { w, h } = flow(children, domain.level < 0 ? room : evenRoom(children, room - 2 * pad, gap, isLeaf, isBare), gap);
  for (const child of children) Object.assign(child, { x: child.x + pad, y: child.y + head });
  return { domain, children, isBare, pad, head, w: Math.max(w + 2 * pad, isBare ? 0 : WIDTH_FOR_A_LABEL), h: h + head + pad };
}

/** The width in which the children make rows of equal length. A leaf's nodes stand in columns, as in a rack. */
function evenRoom(children, room, gap, isLeaf, isBare) {
  const step = children.reduce((most, child) => Math.max(most, child.w), 0) + gap;
  const fitting = Math.max(1, Math.floor((room + gap) / step));
  const inRack = Math.max(isBare ? 1 : Math.ceil((WIDTH_FOR_A_LABEL - 10) / step), Math.round(Math.sqrt((children.length * children[0].h) / step / 1.5)));
  const columns = isLeaf && children.length <= 64 ? Math.min(fitting, inRack) : fitting;
  return Math.min(room, Math.ceil(children.length / Math.ceil(children.length / columns)) * step - gap);
}

function flow(boxes, room, gap) {
  let [x, y, w, h] = [0, 0, 0, 0];
  for (const box of boxes) {
    if (x > 0 && x + box.w > room) [x, y] = [0, h + gap];
    Object.assign(box, { x, y });
    [w, h] = [Math.max(w, x + box.w), Math.max(h, y + box.h)];
    x += box.w + gap;
  }
  return { w, h };
}

/** Makes positions absolute, and lists the boxes and the nodes in tree order. */
function collect(box, x, y, layout) {
  Object.assign(box, { x, y });
  if (!box.children) return layout.nodes.push(box);
  if (box.domain.level >= 0) layout.boxes.push(box);
  for (const child of box.children) collect(child, x + child.x, y + child.y, layout);
}

/** The rectangle of `count` of a node's GPUs in one row. */
function cellAt(scale, box, device, count = 1) {
  const x = box.x + (device % box.columns) * scale.cell;
  return [x, box.y + scale.name + Math.floor(device / box.columns) * scale.tall, count * scale.cell, scale.tall];
}
