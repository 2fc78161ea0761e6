// The tables of functions and of source lines.
import {ROLE, functions, sites} from './data.js';
import {makeName, makePlace} from './names.js';
import {sumOwnLines} from './own.js';
import {passesSearch, textPassesSearch} from './search.js';
import {change, state} from './state.js';
import {indexesInUse, sumSites, sums} from './sums.js';
import {Table} from './table.js';
import {moduleText, nameText, placeText, sourceText} from './text.js';

/** @type {Table<number>} */
export const functionTable = new Table('functions', [
  {title: 'Self', kind: 'amount', value: (fn) => sums.functions.self[fn]},
  {title: 'Total', kind: 'amount', value: (fn) => sums.functions.total[fn]},
  {title: 'Function', kind: 'name', value: nameText, draw: makeName},
  {title: 'Module', kind: 'place', value: moduleText},
], (/** @type {number} */ fn, gesture) => change({fn}, gesture), (fn) => fn === state.fn);

export function fillFunctionTable() {
  const {total} = sums.functions;
  const listed = indexesInUse(total).filter((fn) => functions.role[fn] !== ROLE.group && passesSearch(fn));
  functionTable.show(listed.sort((a, b) => total[b] - total[a]));
}

/** Self and total for each site. Among the user's frames, a line's self includes the foreign code that it calls. */
export function sumLines() {
  return state.mine ? {...sumSites(), self: sumOwnLines()} : sumSites();
}

/** @typedef {{site: number, self: number}} LineRow */

/** @type {Table<LineRow>} */
export const lineTable = new Table('lines', [
  {title: 'Self', kind: 'amount', value: (row) => row.self},
  {title: 'Line', kind: 'place', value: (row) => placeText(row.site), draw: (row) => makePlace(row.site)},
  {
    title: 'Function', kind: 'place', value: (row) => nameText(sites.fn[row.site]),
    draw: (row) => makeName(sites.fn[row.site]),
  },
  {title: 'Source', kind: 'code', value: (row) => sourceText(row.site)},
], (/** @type {LineRow} */ {site}, gesture) => change({site, fn: sites.fn[site]}, gesture),
(row) => row.site === state.site);

/** @param {number} site */
function linePassesSearch(site) {
  return passesSearch(sites.fn[site]) || textPassesSearch(placeText(site)) || textPassesSearch(sourceText(site));
}

export function fillLineTable() {
  const {self} = sumLines();
  const known = indexesInUse(self).filter((site) => sites.line[site] && linePassesSearch(site));
  lineTable.show(known.map((site) => ({site, self: self[site]})));
}
