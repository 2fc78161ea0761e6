// Sums over the selected samples: by node, by function, by line, and by caller and callee.
import {
  LIVE_EVENT, allNodes, blockRows, contexts, isStateMarker, partWithin, profile, sampleRows, sites,
} from './data.js';
import {nodes} from './frames.js';
import {chosenRange} from './state.js';

/** What the views add up for each row. */
export const rowValues = profile.bySamples ? Float64Array.from(sampleRows.samples) : sampleRows.weight;

export const sums = {
  /** For each context, within the range and whatever the pickers say. */
  context: new Float64Array(contexts.event.length),
  selfInAllFrames: new Float64Array(allNodes.site.length),
  self: new Float64Array(nodes.site.length),
  total: new Float64Array(nodes.site.length),
  /** Samples that end at each node. */
  samples: new Float64Array(nodes.site.length),
  sampleCount: 0,
  functions: {self: new Float64Array(), total: new Float64Array()},
};

const samplesInAllFrames = new Float64Array(allNodes.site.length);

/** @param {Float64Array} values For each of `allNodes`. */
function inFramesShown(values) {
  const {endOf} = nodes;
  if (!endOf) return values;
  const moved = new Float64Array(nodes.site.length);
  for (let n = 0; n < values.length; n++) moved[endOf[n]] += values[n];
  return moved;
}

/** @param {Float64Array} self For each node. */
export function totalsOf(self) {
  const total = self.slice();
  for (let n = total.length - 1; n > 0; n--) total[nodes.parent[n]] += total[n];
  return total;
}

/** @param {Uint8Array} kept For each context, 1 if it is selected. */
export function sumSelection(kept) {
  const [context, self, samples] = [sums.context, sums.selfInAllFrames, samplesInAllFrames];
  const [from, until] = chosenRange();
  let sampleCount = 0;
  /** @type {(rows: import('./data.js').Rows, partOf: (row: number) => number) => void} */
  const addRows = (rows, partOf) => {
    const {owner, item} = rows;
    const values = profile.bySamples ? rows.samples : rows.weight;
    for (let row = 0; row < owner.length; row++) {
      const part = partOf(row);
      if (!part) continue;
      context[owner[row]] += part * values[row];
      if (!kept[owner[row]]) continue;
      self[item[row]] += part * values[row];
      samples[item[row]] += rows.samples[row];
      sampleCount += rows.samples[row];
    }
  };
  // The samples of heap-live are what was live at the run's end. For an earlier end, the blocks tell.
  const replaced = until < profile.ticks ? LIVE_EVENT : -1;
  for (const column of [context, self, samples]) column.fill(0);
  addRows(sampleRows,
    (row) => (contexts.event[sampleRows.owner[row]] === replaced ? 0 : partWithin(sampleRows, row, from, until)));
  if (replaced >= 0) addRows(blockRows, (row) => Math.ceil(partWithin(blockRows, row, until - 1, until)));
  sums.self = inFramesShown(self);
  sums.samples = inFramesShown(samples);
  sums.total = totalsOf(sums.self);
  sums.sampleCount = sampleCount;
  sums.functions = sumBy(nodes.fn, profile.functions.length);
}

/**
 * Self and total for each key. A sample counts once toward a total, however often the key recurs on its
 * stack. The time under a state marker is the self time of the function above it.
 * @param {Int32Array} keys For each node, or -1 to leave it out.
 * @param {number} keyCount
 */
function sumBy(keys, keyCount) {
  const self = new Float64Array(keyCount);
  const total = new Float64Array(keyCount);
  const countedUntil = new Int32Array(keyCount);
  for (let n = 1; n < nodes.site.length; n = sums.total[n] ? n + 1 : nodes.end[n]) {
    const marker = sums.self[n] > 0 && isStateMarker(nodes.fn[n]);
    const key = keys[marker ? nodes.parent[n] : n];
    if (key < 0) continue;
    self[key] += sums.self[n];
    if (n < countedUntil[key]) continue;
    total[key] += sums.total[n];
    countedUntil[key] = nodes.end[n];
  }
  return {self, total};
}

export function sumSites() {
  return sumBy(nodes.site, sites.fn.length);
}

/**
 * The totals of a function's callers and callees.
 * @param {number} fn
 */
export function sumNeighbours(fn) {
  const side = () => ({
    total: new Float64Array(profile.functions.length), countedUntil: new Int32Array(profile.functions.length),
  });
  const [callers, callees] = [side(), side()];
  /** @type {(to: typeof callers, key: number, n: number) => void} */
  const add = (to, key, n) => {
    if (key < 0 || n < to.countedUntil[key]) return;
    to.total[key] += sums.total[n];
    to.countedUntil[key] = nodes.end[n];
  };
  for (let n = 1; n < nodes.site.length; n = sums.total[n] ? n + 1 : nodes.end[n]) {
    const caller = nodes.fn[nodes.parent[n]];
    if (nodes.fn[n] === fn) add(callers, caller, n);
    if (caller === fn) add(callees, nodes.fn[n], n);
  }
  return {callers: callers.total, callees: callees.total};
}

/**
 * The indexes whose value is not zero.
 * @param {Float64Array} values
 */
export function indexesInUse(values) {
  const used = [];
  for (let i = 0; i < values.length; i++) if (values[i]) used.push(i);
  return used;
}

/**
 * The same, largest first.
 * @param {Float64Array} values
 */
export function ranked(values) {
  return indexesInUse(values).sort((a, b) => values[b] - values[a]);
}
