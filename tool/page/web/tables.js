// The tables of functions, of source lines and of waits.
import {FIRST_WAIT, STATES, TONE, contexts, functions, nodes, partWithin, profile, sampleRows, sites} from './data.js';
import {keptContexts} from './pickers.js';
import {change, chosenRange, state} from './state.js';
import {indexesInUse, passesSearch, rowValues, sumSites, sums} from './sums.js';
import {Table} from './table.js';
import {moduleText, placeText, sourceText, valueText} from './text.js';

/** @type {Table<number>} */
export const functionTable = new Table('functions', [
  {title: 'Self', kind: 'amount', value: (fn) => sums.functions.self[fn]},
  {title: 'Total', kind: 'amount', value: (fn) => sums.functions.total[fn]},
  {title: 'Function', kind: 'name', value: (fn) => profile.functions[fn]},
  {title: 'Module', kind: 'place', value: moduleText},
], (/** @type {number} */ fn) => change({fn}), (fn) => fn === state.fn);

export function fillFunctionTable() {
  const {total} = sums.functions;
  functionTable.show(indexesInUse(total).filter(passesSearch).sort((a, b) => total[b] - total[a]));
}

/** @typedef {{site: number, self: number, total: number}} LineRow */

/** @type {Table<LineRow>} */
export const lineTable = new Table('lines', [
  {title: 'Self', kind: 'amount', value: (row) => row.self},
  {title: 'Line', kind: 'place', value: (row) => placeText(row.site)},
  {title: 'Function', kind: 'place', value: (row) => profile.functions[sites.fn[row.site]]},
  {title: 'Source', kind: 'code', value: (row) => sourceText(row.site)},
], (/** @type {LineRow} */ {site}) => change({site, fn: sites.fn[site]}), (row) => row.site === state.site);

export function fillLineTable() {
  const {self, total} = sumSites();
  const known = indexesInUse(self).filter((site) => sites.line[site] && passesSearch(sites.fn[site]));
  lineTable.show(known.map((site) => ({site, self: self[site], total: total[site]})));
}

/** @typedef {{marker: number, call: number, site: number, total: number, threads: Set<number>}} WaitRow */

/** @type {WaitRow | undefined} */
let chosenWait;

/** @type {Table<WaitRow>} */
export const waitTable = new Table('waits', [
  {title: 'Waited', kind: 'amount', value: (row) => row.total},
  {title: 'Threads', kind: 'number', value: (row) => row.threads.size},
  {title: 'Each', kind: 'number', value: (row) => row.total / row.threads.size, format: valueText},
  {title: 'Kind', kind: 'name', value: (row) => STATES[functions.tone[row.marker] - TONE.state].name},
  {title: 'Call', kind: 'name', value: (row) => profile.functions[row.call]},
  {title: 'From', kind: 'name', value: (row) => profile.functions[sites.fn[row.site]]},
  {title: 'Line', kind: 'name', value: (row) => placeText(row.site)},
], (/** @type {WaitRow} */ row) => {
  chosenWait = row;
  change({fn: sites.fn[row.site]});
}, (row) => row === chosenWait && sites.fn[row.site] === state.fn);

/**
 * Where a wait leaves the program: the innermost node outside the runtime, and what that calls.
 * @param {number} leaf A state marker.
 */
function waitOrigin(leaf) {
  let call = leaf;
  while (functions.tone[nodes.fn[nodes.parent[call]]] === TONE.runtime) call = nodes.parent[call];
  if (!nodes.parent[call]) call = leaf;
  return {marker: nodes.fn[leaf], call: nodes.fn[call], site: nodes.site[nodes.parent[call]]};
}

export function fillWaitTable() {
  const kept = keptContexts();
  const [from, until] = chosenRange();
  /** @type {Map<string, WaitRow>} */
  const byOrigin = new Map();
  /** @type {Map<number, WaitRow>} */
  const byLeaf = new Map();
  sampleRows.owner.forEach((context, row) => {
    const part = kept[context] && contexts.state[context] >= FIRST_WAIT && partWithin(sampleRows, row, from, until);
    if (!part) return;
    const leaf = sampleRows.item[row];
    let wait = byLeaf.get(leaf);
    if (!wait) {
      const origin = waitOrigin(leaf);
      const key = Object.values(origin).join();
      wait = byOrigin.get(key) ?? {...origin, total: 0, threads: new Set()};
      byOrigin.set(key, wait);
      byLeaf.set(leaf, wait);
    }
    wait.total += part * rowValues[row];
    wait.threads.add(contexts.thread[context]);
  });
  waitTable.show([...byOrigin.values()].filter((row) => passesSearch(row.call) || passesSearch(sites.fn[row.site])));
}
