// The flame graph's tree of boxes. A box's children are worked out when it is first wide enough to show
// them, so the cost follows what is on screen and not the size of the profile.
import {isStateMarker} from './data.js';
import {nodes} from './frames.js';
import {indexesInUse, sums, totalsOf} from './sums.js';

/**
 * @typedef {object} Box
 * @property {number} fn -1 at the root.
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} offset Of its left edge, in the unit of `total`.
 * @property {number} total
 * @property {number[]} members The nodes that it stands for.
 * @property {number[] | null} leaves When inverted, the node at which each member's samples end.
 * @property {Box[] | null} children
 * @property {{self: Float64Array, total: Float64Array}} sums For each node, over the samples in its graph.
 */

/**
 * @param {boolean} inverted
 * @param {Box['sums']} of
 * @returns {Box}
 */
function graphOf(inverted, of) {
  const leaves = inverted ? indexesInUse(of.self) : null;
  const members = leaves ?? [0];
  return {fn: -1, parent: null, depth: 0, offset: 0, total: of.total[0], members, leaves, children: null, sums: of};
}

/**
 * Visits the nodes at which a box's samples end.
 * @param {Box} box
 * @param {(node: number) => void} visit
 */
function eachLeaf(box, visit) {
  if (box.leaves) {
    box.leaves.forEach(visit);
    return;
  }
  for (const member of box.members) for (let n = member; n < nodes.end[member]; n++) if (box.sums.self[n]) visit(n);
}

/**
 * A graph of the samples in one box of the opposite graph, and that box.
 * @param {boolean} inverted
 * @param {number[]} oppositePath
 */
export function rootBox(inverted, oppositePath) {
  const within = oppositePath.length ? boxAt(graphOf(!inverted, sums), oppositePath) : null;
  if (!within?.parent) return {root: graphOf(inverted, sums), within: null};
  const self = new Float64Array(sums.self.length);
  eachLeaf(within, (n) => { self[n] = sums.self[n]; });
  return {root: graphOf(inverted, {self, total: totalsOf(self)}), within};
}

/**
 * Widest first.
 * @param {Box} box
 */
export function childrenOf(box) {
  if (box.children) return box.children;
  /** @type {Map<number, Box>} */
  const byFunction = new Map();
  /** @type {(node: number, value: number) => Box} */
  const add = (node, value) => {
    const fn = nodes.fn[node];
    let child = byFunction.get(fn);
    if (!child) {
      const leaves = box.leaves && [];
      child = {...box, fn, parent: box, depth: box.depth + 1, offset: 0, total: 0, members: [], leaves};
      byFunction.set(fn, child);
    }
    child.total += value;
    child.members.push(node);
    return child;
  };
  const {self, total} = box.sums;
  box.members.forEach((member, i) => {
    if (box.leaves) {
      // As in the report, the time under a state marker is that of the function above it.
      const next = box.parent || isStateMarker(nodes.fn[member]) ? nodes.parent[member] : member;
      if (next > 0) add(next, self[box.leaves[i]]).leaves?.push(box.leaves[i]);
      return;
    }
    for (let n = member + 1; n < nodes.end[member]; n = nodes.end[n]) if (total[n]) add(n, total[n]);
  });
  box.children = [...byFunction.values()].sort((a, b) => b.total - a.total || a.fn - b.fn);
  let offset = box.offset;
  for (const child of box.children) {
    child.offset = offset;
    offset += child.total;
  }
  return box.children;
}

/**
 * The functions from the root to a box. Unlike the box, they outlast a change of selection.
 * @param {Box} box
 */
export function pathOf(box) {
  const path = [];
  for (let at = box; at.parent; at = at.parent) path.push(at.fn);
  return path.reverse();
}

/**
 * Follows a path as far as it exists.
 * @param {Box} root
 * @param {number[]} path
 */
export function boxAt(root, path) {
  let box = root;
  for (const fn of path) {
    const child = childrenOf(box).find((candidate) => candidate.fn === fn);
    if (!child) break;
    box = child;
  }
  return box;
}

/** @param {Box} box */
export function isInlined(box) {
  return box.parent !== null && box.members.every((node) => nodes.inlined[node]);
}

/** @param {Box} box */
export function samplesIn(box) {
  let samples = 0;
  eachLeaf(box, (n) => { samples += sums.samples[n]; });
  return samples;
}

/**
 * The state markers that an inverted box includes without drawing them, each with its total, largest first.
 * @param {Box} box
 */
export function statesIn(box) {
  /** @type {Map<number, number>} */
  const totals = new Map();
  for (const n of box.leaves ?? []) {
    if (isStateMarker(nodes.fn[n])) totals.set(nodes.fn[n], (totals.get(nodes.fn[n]) ?? 0) + box.sums.self[n]);
  }
  return [...totals].sort((a, b) => b[1] - a[1]);
}

/**
 * A path of another tree of frames in this one: the way to the heaviest call of its last function that is here.
 * @param {number[]} path
 */
export function nearestPath(path) {
  const places = new Map(path.map((fn, place) => [fn, place + 1]));
  let [best, bestPlace] = [0, 0];
  for (let n = 1; n < nodes.fn.length; n++) {
    const place = (sums.total[n] && places.get(nodes.fn[n])) || -1;
    if (place > bestPlace || (place === bestPlace && sums.total[n] > sums.total[best])) [best, bestPlace] = [n, place];
  }
  const nearest = [];
  for (; best; best = nodes.parent[best]) nearest.push(nodes.fn[best]);
  return nearest.reverse();
}
