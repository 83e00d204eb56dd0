// Questions about the tree and an outcome, as view.py describes them. A domain is {level, index}.
"use strict";

const FREE = -1;
const FOREIGN = -2;
const SHARED = -3;
const WHOLE_CLUSTER = { level: -1, index: 0 };

const range = (first, end) => Array.from({ length: end - first }, (_, n) => first + n);

/** A, B, ... Z, AA: what tells jobs apart where colour does not. */
const tagOf = (job) => (job < 26 ? "" : tagOf(Math.floor(job / 26) - 1)) + String.fromCharCode(65 + (job % 26));

/** The position of the last item that is at most `value`. */
function lastAtMost(ascending, value) {
  let [low, high] = [0, ascending.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (ascending[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

class Cluster {
  constructor(tree) {
    this.levels = tree.levels;
    this.models = tree.models;
    this.firstGpu = tree.first_gpu;
    this.bottom = tree.levels.length - 1;
    this.names = tree.levels[this.bottom].labels;
  }

  /** Its first node, and the one after its last. */
  nodes({ level, index }) {
    return level < 0 ? [0, this.names.length] : this.levels[level].first_node.slice(index, index + 2);
  }

  gpusOn(node) {
    return this.firstGpu[node + 1] - this.firstGpu[node];
  }

  holding(node, level) {
    return level < 0 ? WHOLE_CLUSTER : { level, index: lastAtMost(this.levels[level].first_node, node) };
  }

  children(domain) {
    const [first, end] = this.nodes(domain);
    const level = domain.level + 1;
    if (first === end) return [];
    return range(this.holding(first, level).index, this.holding(end - 1, level).index + 1).map((index) => ({ level, index }));
  }

  label({ level, index }) {
    return this.levels[level].labels[index];
  }

  /** Such as "leaf s1/l2". A node's name needs no path. */
  describe(domain) {
    const levels = domain.level === this.bottom ? [domain.level] : range(0, domain.level + 1);
    const path = levels.map((level) => this.label(this.holding(this.nodes(domain)[0], level)));
    return `${this.levels[domain.level].name} ${path.join("/")}`;
  }

  gbps({ level, index }) {
    return this.levels[level].gbps[index];
  }
}

class Outcome {
  constructor(cluster, data) {
    Object.assign(this, data);
    this.uplinks = data.uplinks.map(([level, index, load, jobs]) => ({ level, index, load, jobs }));
    this.loads = cluster.levels.map((level) => new Float64Array(level.labels.length));
    for (const { level, index, load } of this.uplinks) this.loads[level][index] = load;
    /** By GPU: the jobs that were evicted from it, moved off it or gave it back. */
    this.leavers = new Map();
    data.jobs.forEach(({ left = [] }, job) => {
      for (const [, , node, devices] of left) {
        for (const gpu of devices.filter((device) => device < cluster.gpusOn(node)).map((device) => cluster.firstGpu[node] + device)) {
          this.leavers.set(gpu, [...(this.leavers.get(gpu) ?? []), job]);
        }
      }
    });
  }

  /** Each holder of a GPU, with its share. */
  holdersOf(gpu) {
    const holder = this.holders[gpu];
    return holder === SHARED ? this.fractions[gpu] : holder === FREE ? [] : [[holder, 1]];
  }
}
