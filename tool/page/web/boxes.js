// The flame graph's tree of boxes. A box's children are worked out when it is first wide enough to show
// them, so the cost follows what is on screen and not the size of the profile.
import {nodes} from './data.js';
import {indexesInUse, sums} from './sums.js';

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
 */

/**
 * @param {boolean} inverted
 * @returns {Box}
 */
export function rootBox(inverted) {
  const leaves = inverted ? indexesInUse(sums.self) : null;
  const members = leaves ?? [0];
  return {fn: -1, parent: null, depth: 0, offset: 0, total: sums.total[0], members, leaves, children: null};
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
      child = {fn, parent: box, depth: box.depth + 1, offset: 0, total: 0, members: [], leaves, children: null};
      byFunction.set(fn, child);
    }
    child.total += value;
    child.members.push(node);
    return child;
  };
  box.members.forEach((member, i) => {
    if (box.leaves) {
      const next = box.parent ? nodes.parent[member] : member;
      if (next > 0) add(next, sums.self[box.leaves[i]]).leaves?.push(box.leaves[i]);
      return;
    }
    for (let n = member + 1; n < nodes.end[member]; n = nodes.end[n]) if (sums.total[n]) add(n, sums.total[n]);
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
  if (box.leaves) return box.leaves.reduce((sum, leaf) => sum + sums.samples[leaf], 0);
  let samples = 0;
  for (const member of box.members) for (let n = member; n < nodes.end[member]; n++) samples += sums.samples[n];
  return samples;
}
