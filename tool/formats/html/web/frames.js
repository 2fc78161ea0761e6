// The stack tree that the views draw: every frame, or the user's own, by the rule of tool/profile/frames.c.
import {ROLE, allNodes, functions, isForeign, isStateMarker, linkNodes, profile, sites} from './data.js';

/** The command adds `[other code]` as the last site. */
const OTHER_CODE_SITE = sites.fn.length - 1;

/** The tree in use. */
export const nodes = {
  ...allNodes,
  /** For each of `allNodes` at which a sample can end, the node at which it ends here; null if they are the same. */
  endOf: /** @type {Int32Array | null} */ (null),
};

/** @type {typeof nodes | undefined} */
let ownNodes;

/** A tree under construction, whose parents precede their children. */
class GrowingTree {
  constructor() {
    this.parent = [-1];
    this.site = [-1];
    this.inlined = [0];
    /** @type {Map<number, number>} */
    this.index = new Map();
  }

  /**
   * @param {number} parent
   * @param {number} site
   * @param {number} inlined
   */
  child(parent, site, inlined) {
    const key = (parent * sites.fn.length + site) * 2 + inlined;
    let node = this.index.get(key);
    if (node === undefined) {
      node = this.parent.push(parent) - 1;
      this.site.push(site);
      this.inlined.push(inlined);
      this.index.set(key, node);
    }
    return node;
  }

  /** The tree in preorder, and each node's place in it. */
  finish() {
    const count = this.parent.length;
    const [below, used, place, depth, site, inlined] = Array.from({length: 6}, () => new Int32Array(count));
    for (let n = count - 1; n > 0; n--) below[this.parent[n]] += below[n] + 1;
    site[0] = -1;
    for (let n = 1; n < count; n++) {
      const parent = this.parent[n];
      place[n] = place[parent] + 1 + used[parent];
      used[parent] += below[n] + 1;
      depth[place[n]] = depth[place[parent]] + 1;
      site[place[n]] = this.site[n];
      inlined[place[n]] = this.inlined[n];
    }
    return {tree: linkNodes(depth, site, inlined), place};
  }
}

function keepOwnFrames() {
  const {parent, site, inlined, fn} = allNodes;
  const growing = new GrowingTree();
  // For each node: what is kept of its stack, the foreign call that follows that, and where its samples end.
  const [kept, call, end] = [0, 1, 2].map(() => new Int32Array(site.length));
  const underOwn = new Uint8Array(site.length);
  for (let n = 1; n < site.length; n++) {
    const up = parent[n];
    const role = functions.role[fn[n]];
    underOwn[n] = underOwn[up] | Number(role === ROLE.own);
    if (isStateMarker(fn[n])) {
      end[n] = growing.child(end[up], site[n], 0);
    } else if (!isForeign(fn[n])) {
      end[n] = kept[n] = growing.child(kept[up], site[n], inlined[n]);
    } else {
      kept[n] = kept[up];
      call[n] = call[up] || (role === ROLE.machinery ? 0 : n);
      if (!underOwn[n]) end[n] = growing.child(growing.child(kept[n], OTHER_CODE_SITE, 0), site[n], 0);
      else end[n] = call[n] ? growing.child(kept[n], site[call[n]], inlined[call[n]]) : kept[n];
    }
  }
  const {tree, place} = growing.finish();
  return {...tree, endOf: end.map((node) => place[node])};
}

/** Whether the page has every frame, and some of them are the user's. */
export const canSwitchFrames = profile.frames.switchable && functions.role.includes(ROLE.own);

/** @param {boolean} mine */
export function useFrames(mine) {
  Object.assign(nodes, mine && canSwitchFrames ? (ownNodes ??= keepOwnFrames()) : {...allNodes, endOf: null});
}
