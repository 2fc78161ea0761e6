// The table of waits. It names them as the report does, from every frame, whichever frames the other views show.
import {
  FIRST_WAIT, ROLE, STATES, TONE, allNodes, contexts, functions, partWithin, profile, sampleRows, sites, waitPlaceOf,
} from './data.js';
import {make, makeButton} from './dom.js';
import {makePlace} from './names.js';
import {keptContexts} from './pickers.js';
import {passesSearch, textPassesSearch} from './search.js';
import {NO_FILTERS, change, chosenRange, state} from './state.js';
import {rowValues} from './sums.js';
import {Table} from './table.js';
import {placeText, valueText} from './text.js';

/**
 * @typedef {object} WaitRow
 * @property {number} marker
 * @property {string} chain The call into libc, then its callers.
 * @property {number} site The line that waits longest: the user's, if the stack has one.
 * @property {Map<number, number>} lines
 * @property {number} total
 * @property {Set<number>} threads
 */

/** @type {WaitRow | undefined} */
let chosenWait;

const waitKind = (/** @type {WaitRow} */ row) => STATES[functions.tone[row.marker] - TONE.state].name;
const waitCall = (/** @type {WaitRow} */ row) => profile.calls[row.marker] ?? '';
const waitChain = (/** @type {WaitRow} */ row) => row.chain;

const holderAt = new Map(profile.holders);
const holderEvent = profile.events.findIndex(({kind}) => kind === 'lock-holder');

/** @param {WaitRow} row */
function holderText(row) {
  const holder = ['Lock', 'GIL'].includes(waitKind(row)) && holderAt.get(row.chain);
  if (!holder) return '';
  return `${holder.lock}${holder.others ? ` (one of ${holder.others + 1})` : ''}: ${holder.place}`;
}

/**
 * The holder may be any thread of any process, so of the selection only the range stays.
 * @param {WaitRow} row
 */
function holderButton(row) {
  const holder = holderAt.get(row.chain);
  if (!holder || !holderText(row)) return make('span', '');
  const label = holder.dominant ? profile.labels.indexOf(`lock=${holder.lock}`) : -1;
  const button = makeButton('holder', () => change({
    ...NO_FILTERS, event: holderEvent, label, tab: 'flame', search: '', zoom: [], invertedZoom: [], fn: -1,
  }), make('span', 'clamped', holderText(row)));
  button.title = 'Show the stacks of the threads that held it';
  button.addEventListener('click', (event) => event.stopPropagation());
  button.addEventListener('keydown', (event) => event.key === 'Enter' && event.stopPropagation());
  return button;
}

/** @type {import('./table.js').Column<WaitRow>[]} */
const holderColumns = holderEvent < 0 ? [] : [{title: 'Held in', kind: 'prose', value: holderText, draw: holderButton}];

/** @type {Table<WaitRow>} */
export const waitTable = new Table('waits', [
  {title: 'Waited', kind: 'amount', value: (row) => row.total},
  {title: 'Threads', kind: 'number', value: (row) => row.threads.size},
  {title: 'Each', kind: 'number', value: (row) => row.total / row.threads.size, format: valueText},
  {title: 'Kind', kind: 'word', value: waitKind},
  {title: 'Call', kind: 'word', value: waitCall},
  {
    title: 'Waiting in', kind: 'prose', value: waitChain,
    draw: (row) => make('div', '', make('span', 'clamped', waitChain(row)), makePlace(row.site)),
  },
  ...holderColumns,
], (/** @type {WaitRow} */ row, gesture) => {
  chosenWait = row;
  change({fn: sites.fn[row.site]}, gesture);
}, (row) => sites.fn[row.site] === state.fn && (row === chosenWait || !chosenWait));

/** @param {number} leaf A state marker. */
function waitOrigin(leaf) {
  const {parent, fn, site} = allNodes;
  const inRuntime = (/** @type {number} */ n) => functions.tone[fn[n]] === TONE.runtime;
  let entry = 0;
  let caller = parent[leaf];
  for (; caller && inRuntime(caller); caller = parent[caller]) entry = caller;
  let own = caller;
  while (own && functions.role[fn[own]] !== ROLE.own) own = parent[own];
  return {marker: fn[leaf], chain: profile.waitPlaces[waitPlaceOf[leaf]], site: site[own || caller || entry]};
}

/** @param {WaitRow} row */
function waitPassesSearch(row) {
  return [row.marker, sites.fn[row.site]].some(passesSearch) ||
    [waitKind(row), waitCall(row), placeText(row.site), ...row.chain.split(' < ')].some(textPassesSearch);
}

export function fillWaitTable() {
  const kept = keptContexts();
  const [from, until] = chosenRange();
  /** @type {Map<string, WaitRow>} */
  const byOrigin = new Map();
  /** @type {Map<number, {wait: WaitRow, site: number}>} */
  const byLeaf = new Map();
  sampleRows.owner.forEach((context, row) => {
    const part = kept[context] && contexts.state[context] >= FIRST_WAIT && partWithin(sampleRows, row, from, until);
    if (!part) return;
    const leaf = sampleRows.item[row];
    let known = byLeaf.get(leaf);
    if (!known) {
      const origin = waitOrigin(leaf);
      const key = `${origin.marker} ${origin.chain}`;
      const same = byOrigin.get(key) ?? {...origin, lines: new Map(), total: 0, threads: new Set()};
      known = {wait: same, site: origin.site};
      byOrigin.set(key, known.wait);
      byLeaf.set(leaf, known);
    }
    const {wait, site} = known;
    const onLine = (wait.lines.get(site) ?? 0) + part * rowValues[row];
    if (onLine > (wait.lines.get(wait.site) ?? 0)) wait.site = site;
    wait.lines.set(site, onLine);
    wait.total += part * rowValues[row];
    wait.threads.add(contexts.thread[context]);
  });
  chosenWait = undefined;
  waitTable.show([...byOrigin.values()].filter(waitPassesSearch));
}
