// The user's functions, each with the time that it answers for: its own, and that of the foreign code that it calls.
import {isForeign, isStateMarker, sites} from './data.js';
import {nodes} from './frames.js';
import {sums} from './sums.js';

/**
 * @typedef {object} OwnFunction
 * @property {number} fn
 * @property {number} total
 * @property {Map<number, number>} lines By site.
 * @property {Map<number, number>} calls By foreign function.
 */

/**
 * Visits the samples of a tree of the user's frames.
 * @param {(node: number, call: number, value: number) => void} visit Given the node that answers for them, and
 *   the foreign function that it was in, or -1.
 */
function eachOwnShare(visit) {
  sums.self.forEach((value, n) => {
    if (!value) return;
    const leaf = isStateMarker(nodes.fn[n]) ? nodes.parent[n] : n;
    if (!isForeign(nodes.fn[leaf]) || !nodes.parent[leaf]) visit(leaf, -1, value);
    else visit(nodes.parent[leaf], nodes.fn[leaf], value);
  });
}

/** For each site. */
export function sumOwnLines() {
  const totals = new Float64Array(sites.fn.length);
  eachOwnShare((node, _, value) => { totals[nodes.site[node]] += value; });
  return totals;
}

/** Heaviest first. */
export function ownFunctions() {
  /** @type {Map<number, OwnFunction>} */
  const byFunction = new Map();
  eachOwnShare((node, call, value) => {
    const [fn, site] = [nodes.fn[node], nodes.site[node]];
    const own = byFunction.get(fn) ?? {fn, total: 0, lines: new Map(), calls: new Map()};
    byFunction.set(fn, own);
    own.total += value;
    if (sites.line[site]) own.lines.set(site, (own.lines.get(site) ?? 0) + value);
    if (call >= 0) own.calls.set(call, (own.calls.get(call) ?? 0) + value);
  });
  return [...byFunction.values()].sort((a, b) => b.total - a.total);
}

/**
 * The key with the most, and how much; -1 for none.
 * @param {Map<number, number>} totals
 */
export function heaviest(totals) {
  return [...totals].reduce((best, entry) => (entry[1] > best[1] ? entry : best), [-1, 0]);
}
