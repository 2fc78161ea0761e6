// Connects the parts: after each change of state, redoes what depends on it and is in sight.
import {acceptAddress, recordState, stateInAddress} from './address.js';
import {nearestPath} from './boxes.js';
import {profile, sites} from './data.js';
import {drawDetails} from './details.js';
import {byId, inputById, onKeys} from './dom.js';
import {drawFlame, rebuildFlame, setUpFlame} from './flame.js';
import {canSwitchFrames, useFrames} from './frames.js';
import {drawMatched, drawSelected, drawTitle, drawTrust} from './header.js';
import {
  IDLE, NOT_IDLE, choiceTotals, drawPickers, idleChoice, keptContexts, listChoices, setUpPickers,
} from './pickers.js';
import {drawRange, setUpRange, toggleTimelineZoom} from './range.js';
import {findMatches, sumMatches} from './search.js';
import {drawSource} from './source.js';
import {NO_FILTERS, TABS, change, isWall, isZoomed, state, stateListeners} from './state.js';
import {sumSelection, sums} from './sums.js';
import {fillFunctionTable, fillLineTable, functionTable, lineTable} from './tables.js';
import {drawLabels, drawLaneNames, drawLanes, drawLegend} from './timeline.js';
import {fillWaitTable, waitTable} from './waits.js';

/** @typedef {import('./state.js').StateKey} StateKey */

/** @type {StateKey[]} */
const PICKED = ['event', 'process', 'thread', 'label', 'state', 'idle'];
/** @type {StateKey[]} */
const SELECTION = [...PICKED, 'range', 'mine'];
/** @type {Record<string, {table: typeof functionTable | typeof lineTable | typeof waitTable, fill: () => void}>} */
const TABLES = {
  functions: {table: functionTable, fill: fillFunctionTable},
  lines: {table: lineTable, fill: fillLineTable},
  waits: {table: waitTable, fill: fillWaitTable},
};

function offeredTabs() {
  return TABS.filter((tab) => tab !== 'waits' || isWall());
}

function drawTabs() {
  for (const tab of TABS) {
    const button = byId(`tab-${tab}`);
    button.hidden = !offeredTabs().includes(tab);
    button.setAttribute('aria-selected', `${tab === state.tab}`);
    button.tabIndex = tab === state.tab ? 0 : -1;
    byId(`view-${tab}`).hidden = tab !== state.tab;
  }
  byId('views').dataset.tab = state.tab;
  byId('details').hidden = state.tab === 'lines' || (state.tab === 'waits' && state.fn < 0);
  byId('frames').hidden = !canSwitchFrames || state.tab === 'waits';
  byId('frames-mine').setAttribute('aria-pressed', `${state.mine}`);
  byId('frames-all').setAttribute('aria-pressed', `${!state.mine}`);
  byId('inverted-label').hidden = state.tab !== 'flame';
  byId('unzoom').hidden = state.tab !== 'flame' || !isZoomed();
  inputById('inverted').checked = state.inverted;
  if (inputById('search').value !== state.search) inputById('search').value = state.search;
}

/** Why the view has nothing to show, or nothing. */
function emptyReason() {
  if (state.event < 0) return 'This profile has counters, and no samples.';
  if (!sums.total[0]) {
    const onlyIdle = idleChoice() === NOT_IDLE && choiceTotals('idle')[IDLE];
    return onlyIdle ? 'Only idle waits are selected, and they are left out.' : 'No samples are selected.';
  }
  if (state.tab === 'flame' || TABLES[state.tab].table.rows.length) return '';
  if (state.search) return 'Nothing here matches the search.';
  return state.tab === 'lines' ? 'These samples have no source lines. Build with -g, or install the debug symbols.' :
    'No waits are selected.';
}

/**
 * The chosen line if it is in the chosen function; else that function's first in the table; else the first;
 * else the one that is showing.
 */
function lineToShow() {
  if (state.site >= 0 && sites.fn[state.site] === state.fn) return state.site;
  return (lineTable.rows.find((row) => sites.fn[row.site] === state.fn) ?? lineTable.rows[0])?.site ?? state.site;
}

/** @param {(...keys: StateKey[]) => boolean} any */
function drawView(any) {
  if (state.tab === 'flame') {
    if (any(...SELECTION, 'tab', 'inverted', state.inverted ? 'zoom' : 'invertedZoom')) rebuildFlame();
    drawFlame();
  } else if (any(...SELECTION, 'tab', 'search', 'sort')) {
    TABLES[state.tab].fill();
  }
  if (state.tab === 'lines') state.site = lineToShow();
  byId('source').hidden = state.tab !== 'lines' || state.site < 0 || !sites.line[state.site];
  if (!byId('source').hidden) drawSource(state.site);
  if (state.tab !== 'lines' && any(...SELECTION, 'tab', 'search', 'fn')) drawDetails();
  TABLES[state.tab]?.table.markChosen();
  // Within the view, where it cannot cover the panel beside it.
  byId(`view-${state.tab}`).append(byId('empty'));
  byId('empty').textContent = emptyReason();
  byId('empty').hidden = !emptyReason();
}

/** @param {StateKey[]} changed */
function update(changed) {
  const any = (/** @type {StateKey[]} */ ...keys) => keys.some((key) => changed.includes(key));
  document.documentElement.dataset.theme = state.dark ? 'dark' : 'light';
  byId('theme').textContent = state.dark ? 'Light' : 'Dark';
  if (any('event')) {
    if (!offeredTabs().includes(state.tab)) state.tab = 'flame';
    listChoices();
    drawTrust();
  }
  if (any('mine')) useFrames(state.mine);
  if (any(...SELECTION)) {
    sumSelection(keptContexts());
    drawPickers();
    drawSelected();
  }
  // A zoom that comes with the change of frames, as from the address, is already in their terms.
  if (any('mine') && !any('zoom')) Object.assign(state, {zoom: nearestPath(state.zoom), invertedZoom: []});
  if (any('search')) findMatches();
  if (any(...SELECTION, 'search')) sumMatches();
  if (any(...PICKED, 'window', 'dark')) drawLanes();
  if (any(...SELECTION, 'dark')) {
    drawLaneNames();
    drawLegend();
    drawLabels();
  }
  drawRange();
  byId('reset').hidden = !state.range && Object.entries(NO_FILTERS).every(
    ([key, choice]) => state[/** @type {StateKey} */ (key)] === choice);
  drawTabs();
  drawView(any);
  drawMatched();
}

function followAddress() {
  Object.assign(state, stateInAddress());
  update(/** @type {StateKey[]} */ (Object.keys(state)));
  acceptAddress();
}

function focusView() {
  if (state.tab === 'flame') byId('flame-scroll').focus();
  else TABLES[state.tab].table.focus();
}

/** @param {number} step */
function stepTab(step) {
  const tabs = offeredTabs();
  change({tab: tabs[(tabs.indexOf(state.tab) + step + tabs.length) % tabs.length]});
  byId(`tab-${state.tab}`).focus();
}

const resetFilters = () => change({...NO_FILTERS, range: null, window: [0, profile.ticks]});
const toggleInverted = () => change({inverted: !state.inverted, tab: 'flame'});
const chooseFrames = (/** @type {boolean} */ mine) => canSwitchFrames && mine !== state.mine && change({mine});
const toggleTheme = () => change({dark: !state.dark});
const helpDialog = /** @type {HTMLDialogElement} */ (byId('help'));

/** Undoes the most specific choice. */
function stepBack() {
  if (state.tab === 'flame' && isZoomed()) change({zoom: [], invertedZoom: [], fn: -1});
  else if (state.search) change({search: ''});
  else if (state.fn >= 0) change({fn: -1});
  else change({range: null});
}

function setUpShortcuts() {
  /** @type {Record<string, () => void>} */
  const shortcuts = {
    '/': () => inputById('search').select(),
    '?': () => helpDialog.showModal(),
    '0': resetFilters,
    'd': toggleTheme,
    'i': toggleInverted,
    'm': () => chooseFrames(!state.mine),
    't': () => byId('plot').focus(),
    'z': toggleTimelineZoom,
    'Escape': stepBack,
  };
  TABS.forEach((tab, i) => {
    shortcuts[i + 1] = () => {
      if (offeredTabs().includes(tab)) change({tab});
      focusView();
    };
  });
  // A picker keeps the focus after a choice. While its menu is open, keys go to the menu and do not come here.
  const isTyping = () => helpDialog.open || document.activeElement?.matches('input:not([type="checkbox"])');
  onKeys(document.documentElement, Object.fromEntries(Object.entries(shortcuts).map(
    ([key, action]) => [key, () => !isTyping() && action()])));
  onKeys(byId('tabs'), {ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1)});
  onKeys(byId('search'), {
    Enter: focusView,
    Escape: () => {
      change({search: ''});
      focusView();
    },
  });
}

function setUpControls() {
  for (const tab of TABS) byId(`tab-${tab}`).addEventListener('click', () => change({tab}));
  byId('search').addEventListener('input', () => change({search: inputById('search').value, fn: -1}, 'typing'));
  byId('frames-mine').addEventListener('click', () => chooseFrames(true));
  for (const id of ['frames-all', 'matched-elsewhere']) byId(id).addEventListener('click', () => chooseFrames(false));
  byId('inverted').addEventListener('change', toggleInverted);
  byId('reset').addEventListener('click', resetFilters);
  byId('theme').addEventListener('click', toggleTheme);
  byId('show-help').addEventListener('click', () => helpDialog.showModal());
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', (event) => change({dark: event.matches}));
  let width = byId('plot').clientWidth;
  new ResizeObserver(() => {
    if (width === byId('plot').clientWidth) return;
    width = byId('plot').clientWidth;
    requestAnimationFrame(() => change({window: state.window}));
  }).observe(byId('plot'));
}

byId('loading').hidden = true;
byId('app').hidden = false;
drawTitle();
setUpPickers();
setUpRange();
setUpFlame();
setUpControls();
setUpShortcuts();
stateListeners.push(update, (_, gesture) => recordState(gesture));
addEventListener('popstate', followAddress);
followAddress();
