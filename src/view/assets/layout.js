// Places neurons or groups from left to right, in the direction in which signals flow.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{width: number, height: number}} Size
 * @typedef {{from: number, to: number, isInstant: boolean}} Arc
 * @typedef {Size & {points: Point[], columns: number[]}} Layout The column of each point.
 */

const MOST_LAYERS = 24;
const MOST_IN_A_RING = 12;
const RELAXATIONS = 100;
const UNTANGLINGS = 6;
/** With a greater share of its arcs leading back, a network has no layers to speak of. */
const RECURRENT_SHARE = 0.2;

/** @param {number} length */
const range = (length) => Array.from({ length }, (_, at) => at);

/** @param {number[]} values */
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** @param {number[]} items @param {number} most */
function evenChunks(items, most) {
  const chunks = Math.ceil(items.length / most);
  const edge = (/** @type {number} */ at) => Math.round((at * items.length) / chunks);
  return range(chunks).map((at) => items.slice(edge(at), edge(at + 1)));
}

class Flow {
  /** @param {number} count @param {Arc[]} arcs */
  constructor(count, arcs) {
    this.all = range(count);
    this.arcs = arcs.filter((arc) => arc.from !== arc.to);
    const into = Map.groupBy(this.arcs, (arc) => arc.to);
    const outOf = Map.groupBy(this.arcs, (arc) => arc.from);
    this.inputs = this.all.map((unit) => into.get(unit) ?? []);
    this.outputs = this.all.map((unit) => outOf.get(unit) ?? []);
  }

  /** Depths at which, by least squares, every arc goes one step down. */
  depths() {
    const depths = this.all.map(() => 0);
    for (let round = 0; round < RELAXATIONS; round++) {
      for (const unit of this.all) {
        let sum = 0;
        for (const arc of this.inputs[unit]) sum += depths[arc.from] + 1;
        for (const arc of this.outputs[unit]) sum += depths[arc.to] - 1;
        depths[unit] = sum / Math.max(1, this.inputs[unit].length + this.outputs[unit].length);
      }
    }
    return depths;
  }

  /** Each unit's layer. A cycle is cut at its shallowest unit, and at a delay if it has one.
   * @param {number[]} byDepth */
  layers(byDepth) {
    const layers = this.all.map(() => -1);
    const waiting = new Set(byDepth);
    const unplaced = this.inputs.map((arcs) => arcs.length);
    const isFree = (/** @type {number} */ unit) =>
      this.inputs[unit].every((arc) => !arc.isInstant || !waiting.has(arc.from));
    while (waiting.size > 0) {
      const left = [...waiting];
      const unit = left.find((it) => unplaced[it] === 0) ?? left.find(isFree) ?? left[0];
      layers[unit] = this.inputs[unit].reduce(
        (most, arc) => Math.max(most, layers[arc.from] + 1),
        0,
      );
      waiting.delete(unit);
      for (const arc of this.outputs[unit]) unplaced[arc.to]--;
    }
    return layers;
  }

  /** Sorts each column by the mean height of its units' partners. @param {number[][]} columns */
  untangle(columns) {
    const heights = this.all.map((unit) => unit / this.all.length);
    for (let round = 0; round < UNTANGLINGS; round++) {
      for (const column of columns) {
        for (const unit of column) {
          const sources = this.inputs[unit].map((arc) => heights[arc.from]);
          const targets = this.outputs[unit].map((arc) => heights[arc.to]);
          heights[unit] = mean([heights[unit], ...sources, ...targets]);
        }
        column.sort((a, b) => heights[a] - heights[b]);
        for (const [row, unit] of column.entries()) heights[unit] = (row + 0.5) / column.length;
      }
    }
    return columns;
  }
}

/** @param {number[][][]} layers The columns of each. @param {Size} cell @param {Size} room
 * @returns {Layout} */
function inColumns(layers, cell, room) {
  const all = layers.flat();
  const width = Math.max(room.width, all.length * cell.width);
  const height = Math.max(room.height, ...all.map((column) => column.length * cell.height));
  const margin = (width - all.length * cell.width) / layers.length / 2;
  /** @type {Layout} */
  const layout = { width, height, points: [], columns: [] };
  let left = 0;
  for (const [layer, columns] of layers.entries()) {
    left += margin;
    for (const column of columns) {
      const pitch = Math.min(height / column.length, 2.4 * cell.height);
      for (const [row, unit] of column.entries()) {
        const y = height / 2 + (row - (column.length - 1) / 2) * pitch;
        layout.points[unit] = { x: left + cell.width / 2, y };
        layout.columns[unit] = layer;
      }
      left += cell.width;
    }
    left += margin;
  }
  return layout;
}

/** Pairs in order of creation, on two arcs, so that no link has to cross a unit.
 * @param {number} count @param {Size} cell @param {Size} room @returns {Layout} */
function inRing(count, cell, room) {
  const pairs = Math.ceil(count / 2);
  const width = Math.max(room.width, pairs * cell.width);
  const height = Math.max(room.height, 2 * cell.height);
  const columns = range(count).map((unit) => Math.floor(unit / 2));
  const points = columns.map((column, unit) => {
    const across = (2 * column) / (pairs - 1) - 1;
    const bulge = Math.max(
      cell.height / 2,
      (Math.sqrt(1 - 0.9 * across ** 2) * (height - cell.height)) / 2,
    );
    const x = width / 2 + (across * (width - 1.1 * cell.width)) / 2;
    return { x, y: height / 2 + (unit % 2 ? bulge : -bulge) };
  });
  return { width, height, points, columns };
}

/** @param {number} count @param {Arc[]} arcs @param {Size} cell The space that one unit needs.
 * @param {Size} room The space that there is without scrolling. */
export function layOut(count, arcs, cell, room) {
  const flow = new Flow(count, arcs);
  const depths = flow.depths();
  const byDepth = flow.all.toSorted((a, b) => Math.round(100 * (depths[a] - depths[b])));
  const layerOf = flow.layers(byDepth);
  const backward = flow.arcs.filter((arc) => layerOf[arc.to] <= layerOf[arc.from]);
  const isRecurrent = backward.length > RECURRENT_SHARE * flow.arcs.length;
  const layerCount = Math.max(0, ...layerOf) + 1;
  const isTooWide = layerCount * cell.width > room.width;
  if (isRecurrent && count > 3 && count <= MOST_IN_A_RING && layerCount > count / 2) {
    return inRing(count, cell, room);
  }
  const rows = Math.max(Math.floor(room.height / cell.height), Math.ceil(count / MOST_LAYERS), 1);
  if (layerCount > MOST_LAYERS || (isRecurrent && isTooWide)) {
    const columnsThatFit = Math.max(1, Math.floor(room.width / cell.width));
    const ordered = backward.length
      ? byDepth
      : flow.all.toSorted((a, b) => layerOf[a] - layerOf[b]);
    const columns = flow.untangle(evenChunks(ordered, Math.ceil(count / columnsThatFit)));
    return inColumns(
      columns.map((column) => [column]),
      cell,
      room,
    );
  }
  const layers = range(layerCount).map((layer) => flow.all.filter((it) => layerOf[it] === layer));
  return inColumns(
    layers.map((layer) => evenChunks(layer, rows)),
    cell,
    room,
  );
}
