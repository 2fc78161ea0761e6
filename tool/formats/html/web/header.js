// What was profiled, how far to trust it, and how much of it is selected.
import {LIVE_EVENT, profile} from './data.js';
import {byId, make} from './dom.js';
import {eventTotal} from './pickers.js';
import {found} from './search.js';
import {state} from './state.js';
import {sums} from './sums.js';
import {durationText, percentText, plural, timeText, valueText} from './text.js';

export function drawTitle() {
  const started = new Date(profile.startedMs).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'short'});
  byId('title').textContent = byId('title').title = profile.title;
  byId('about').textContent = [durationText(profile.durationNs), profile.host, started].filter(Boolean).join(' · ');
}

/** @param {import('./data.js').TrustLine[]} lines */
function trustList(lines) {
  return lines.flatMap(({topic, text, warning}) => [
    make('dt', warning ? 'warning' : '', topic), make('dd', warning ? 'warning' : '', text),
  ]);
}

export function drawTrust() {
  const {figures, trust} = profile.events[state.event] ?? {figures: [], trust: profile.trust};
  const filter = profile.filter ? [{topic: 'Filter', text: `this page has only ${profile.filter}`, warning: true}] : [];
  const lines = [...filter, ...trust];
  byId('figures').replaceChildren(
    ...figures.map(([value, words]) => make('span', '', make('b', '', value), ` ${words}`)));
  byId('trust-lines').replaceChildren(...trustList(lines));
  byId('warnings').replaceChildren(...trustList(lines.filter((line) => line.warning)));
}

export function drawSelected() {
  const whole = eventTotal();
  const total = sums.total[0];
  const moment = state.event === LIVE_EVENT && state.range && state.range[1] < profile.ticks ? state.range[1] : 0;
  const share = moment ? `, live at ${timeText(moment)} s` :
    total < whole * (1 - 1e-9) ? `, ${percentText(total, whole)} of all` : '';
  const samples = plural(sums.sampleCount, 'sample');
  byId('selected').replaceChildren(make('b', '', valueText(total)), ` in ${samples}${share}`);
}

export function drawMatched() {
  const {functions, pattern, total, inAllFrames} = found;
  const whole = sums.total[0];
  const amount = [make('b', '', percentText(total, whole)), ` matched${pattern ? ' as a pattern' : ''}, `,
    valueText(total)];
  const inRows = state.tab !== 'flame' && byId(state.tab).querySelector('tbody tr');
  byId('matched').replaceChildren(...(!functions ? [] : total ? amount : inRows ? [] : ['No match']));
  byId('matched-elsewhere').hidden = inAllFrames - total <= whole * 1e-9;
  byId('matched-elsewhere').textContent = `${percentText(inAllFrames, whole)} in all frames`;
}
