// The side panel: the chosen function with its callers, callees and lines, or else the hottest functions.
import {isStateMarker, sites} from './data.js';
import {byId, make, makeButton, makeShare, refill, withBar} from './dom.js';
import {makeHeading, makeName, makePlace} from './names.js';
import {heaviest, ownFunctions} from './own.js';
import {found, passesSearch} from './search.js';
import {change, state} from './state.js';
import {ranked, sumNeighbours, sumSites, sums} from './sums.js';
import {countText, moduleText, percentText, valueText} from './text.js';

const HOTTEST_LISTED = 30;
const NEIGHBOURS_LISTED = 50;
const LINES_LISTED = 6;
/** A foreign call with less of its caller's time than this is not where that time goes. */
const LEAST_CALL_SHARE = 0.1;

/**
 * @param {Node} name
 * @param {number} value
 * @param {number} whole
 * @param {() => void} action
 */
function detailEntry(name, value, whole, action) {
  const entry = makeButton('entry', action, name, make('span', 'muted', valueText(value)), makeShare(value, whole));
  return withBar(entry, value, whole);
}

/**
 * @param {string} title
 * @param {Float64Array} totals For each function.
 * @param {number} whole
 */
function neighbourList(title, totals, whole) {
  const all = ranked(totals);
  const entries = all.slice(0, NEIGHBOURS_LISTED).map((fn) => detailEntry(makeName(fn), totals[fn], whole,
    () => change({fn})));
  const unlisted = all.length - entries.length;
  if (unlisted) entries.push(make('p', 'muted', `and ${countText(unlisted)} more`));
  return all.length ? [make('section', title.toLowerCase(), make('h3', '', title), ...entries)] : [];
}

/**
 * @param {number} fn
 * @param {number} whole
 */
function hotLineList(fn, whole) {
  const {total} = sumSites();
  const own = total.map((value, site) => (sites.fn[site] === fn && sites.line[site] ? value : 0));
  const entries = ranked(own).slice(0, LINES_LISTED).map((site) => detailEntry(makePlace(site), total[site], whole,
    () => change({site, tab: 'lines'})));
  return entries.length ? [make('section', 'lines', make('h3', '', 'Lines'), ...entries)] : [];
}

/** @param {number} fn */
function functionDetails(fn) {
  const {callers, callees} = sumNeighbours(fn);
  const marker = isStateMarker(fn);
  const total = marker ? callers.reduce((sum, value) => sum + value, 0) : sums.functions.total[fn];
  /** @type {(title: string, value: number) => HTMLElement} */
  const figure = (title, value) => make('p', '', `${title} `, make('b', '', valueText(value)),
    `, ${percentText(value, sums.total[0])} of the selection`);
  const close = makeButton('muted', () => change({fn: -1}), '×');
  close.setAttribute('aria-label', 'Back to the hottest functions');
  return [
    ...makeHeading(fn, close),
    make('p', 'muted', moduleText(fn)),
    figure('Total', total),
    ...(marker ? [] : [figure('Self', sums.functions.self[fn])]),
    ...neighbourList('Callers', callers, total),
    ...neighbourList('Callees', callees, total),
    ...hotLineList(fn, total),
  ];
}

function hottestFunctions() {
  const {self} = sums.functions;
  return [
    make('h2', '', found.functions ? 'Hottest matches' : 'Hottest functions'),
    make('p', 'muted', 'By self. Choose one to see its callers.'),
    ...ranked(self).filter(passesSearch).slice(0, HOTTEST_LISTED).map((fn) => detailEntry(makeName(fn),
      self[fn], sums.total[0], () => change({fn}))),
  ];
}

/** @param {import('./own.js').OwnFunction} own */
function ownEntry({fn, total, lines, calls}) {
  const [[site], [call, inCall]] = [heaviest(lines), heaviest(calls)];
  const notes = [];
  if (site >= 0) notes.push(makeButton('own-line', () => change({fn, site, tab: 'lines'}), makePlace(site)));
  if (inCall >= LEAST_CALL_SHARE * total) {
    notes.push(makeButton('own-call', () => change({fn: call}),
      make('span', '', `${percentText(inCall, total)} of it in `), makeName(call)));
  }
  return make('div', 'own', detailEntry(makeName(fn), total, sums.total[0], () => change({fn})), ...notes);
}

function yourFunctions() {
  const listed = ownFunctions().filter((own) => [own.fn, ...own.calls.keys()].some(passesSearch));
  return [
    make('h2', '', found.functions ? 'Your functions that match' : 'Your functions'),
    make('p', 'muted', 'Each with the foreign code that it calls.'),
    ...listed.slice(0, HOTTEST_LISTED).map(ownEntry),
  ];
}

export function drawDetails() {
  const overview = state.mine ? yourFunctions : hottestFunctions;
  refill(byId('details'), state.fn < 0 ? overview() : functionDetails(state.fn));
}
