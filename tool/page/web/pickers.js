// The pickers for process, thread, label, state and idle waits, and which contexts they keep.
import {FIRST_WAIT, STATES, contexts, profile, sampleRows} from './data.js';
import {byId, inputById} from './dom.js';
import {change, state} from './state.js';
import {ranked, rowValues, sums} from './sums.js';
import {valueText} from './text.js';

/** A menu of more entries than this is slow to open and no use to read; the heaviest are listed. */
const MAX_OPTIONS = 2000;

/**
 * A picker's choices overlap: a context belongs to its thread, and also to all threads of that name.
 * @typedef {object} Picker
 * @property {'process' | 'thread' | 'label' | 'state' | 'idle'} key
 * @property {string} all
 * @property {string[]} names
 * @property {(context: number) => number[]} choicesOf
 * @property {(choice: number) => number} [rank] Choices are listed by rising rank, then by falling weight.
 */

/** The idle picker's choices, which are the values of a context's `idle`. */
export const NOT_IDLE = 0;
export const IDLE = 1;

/**
 * Its choices are the threads, then the names that threads share.
 * @returns {Picker}
 */
function threadPicker() {
  const names = profile.threads.map((thread) => `${thread.name} ${thread.tid}`);
  /** @type {Map<string, number[]>} */
  const namesakes = new Map();
  const choices = profile.threads.map((thread, index) => {
    if (!namesakes.get(thread.name)?.push(index)) namesakes.set(thread.name, [index]);
    return [index];
  });
  for (const [name, members] of namesakes) {
    if (members.length < 2 || namesakes.size < 2) continue;
    for (const member of members) choices[member].push(names.length);
    names.push(`${name} ×${members.length}`);
  }
  return {
    key: 'thread', all: 'All', names, choicesOf: (c) => choices[contexts.thread[c]],
    rank: (choice) => Number(choice < profile.threads.length),
  };
}

/** @returns {Picker} */
function statePicker() {
  const [running, waiting] = [STATES.length, STATES.length + 1];
  const choices = STATES.map((_, index) => [index, index < FIRST_WAIT ? running : waiting]);
  const names = STATES.map(({name}, index) => `\u2003${index ? name : 'In user code'}`);
  return {
    key: 'state', all: 'All', names: [...names, 'Running', 'Waiting'], choicesOf: (c) => choices[contexts.state[c]],
    rank: (choice) => (choice === running ? -1 : choice === waiting ? FIRST_WAIT - 0.5 : choice),
  };
}

/** @returns {Picker} */
function labelPicker() {
  const none = [profile.labels.length];
  return {
    key: 'label', all: 'Any', names: [...profile.labels, 'No label'],
    choicesOf: (c) => profile.labelSets[contexts.labelSet[c]] ?? none,
  };
}

/** @returns {Picker} */
function processPicker() {
  const choices = profile.threads.map((thread) => [thread.process]);
  return {key: 'process', all: 'All', names: profile.processes, choicesOf: (c) => choices[contexts.thread[c]]};
}

/** @returns {Picker} */
function idlePicker() {
  const choices = [[NOT_IDLE], [IDLE]];
  return {
    key: 'idle', all: 'Included', names: ['Left out', 'Only these'], choicesOf: (c) => choices[contexts.idle[c]],
    rank: (choice) => choice,
  };
}

const pickers = [processPicker(), threadPicker(), labelPicker(), statePicker(), idlePicker()];

/** For each context, over the whole profile. */
const contextTotals = new Float64Array(contexts.event.length);
sampleRows.owner.forEach((context, row) => { contextTotals[context] += rowValues[row]; });

/** @type {Map<string, {choices: string, kept: Uint8Array}>} The last answers, which a moving range needs again. */
const keptCache = new Map();

/**
 * For each context, 1 if it is of the chosen event and passes every picker that is not ignored.
 * @param {string[]} ignored
 */
export function keptContexts(...ignored) {
  const clock = profile.events[state.event]?.clock;
  const active = pickers.filter(({key}) => state[key] >= 0 && !ignored.includes(key));
  const choices = [state.event, ...active.map(({key}) => key + state[key])].join();
  const cached = keptCache.get(ignored.join());
  if (cached?.choices === choices) return cached.kept;
  const kept = Uint8Array.from(contexts.event, (event, c) => Number(
    (event === state.event || event === clock) && active.every((p) => p.choicesOf(c).includes(state[p.key]))));
  keptCache.set(ignored.join(), {choices, kept});
  return kept;
}

/**
 * @param {Picker} picker
 * @param {Uint8Array} kept
 * @param {Float64Array} values For each context.
 */
function sumChoices(picker, kept, values) {
  const totals = new Float64Array(picker.names.length);
  kept.forEach((keep, c) => {
    if (keep) for (const choice of picker.choicesOf(c)) totals[choice] += values[c];
  });
  return totals;
}

/**
 * What each of a picker's choices would select, given the range and the other pickers.
 * @param {Picker['key']} key
 */
export function choiceTotals(key) {
  return sumChoices(pickers.filter((picker) => picker.key === key)[0], keptContexts(key), sums.context);
}

function eventContexts() {
  return keptContexts(...pickers.map(({key}) => key));
}

/** All that the chosen event has, whatever is selected. */
export function eventTotal() {
  return eventContexts().reduce((sum, keep, c) => sum + keep * contextTotals[c], 0);
}

/** The pickers' first choices. As in the report, idle waits are left out, unless there is nothing else. */
export function firstChoices() {
  const kept = eventContexts();
  const has = (/** @type {number} */ idle) => kept.some((keep, c) => keep && contexts.idle[c] === idle);
  return {process: -1, thread: -1, label: -1, state: -1, idle: has(IDLE) && has(NOT_IDLE) ? NOT_IDLE : -1};
}

/** Lists the choices that the event has. Their order then stays put while the selection changes. */
export function listChoices() {
  const [kept, whole] = [eventContexts(), eventTotal()];
  for (const picker of pickers) {
    const totals = sumChoices(picker, kept, contextTotals);
    const {rank = () => 0} = picker;
    const choices = ranked(totals).sort((a, b) => rank(a) - rank(b)).slice(0, MAX_OPTIONS);
    const select = byId(picker.key);
    select.replaceChildren(new Option(picker.all, '-1'), ...choices.map((choice) => new Option('', `${choice}`)));
    const oneLabel = picker.key === 'label' && choices.some((choice) => choice < profile.labels.length);
    const useful = oneLabel || choices.some((choice) => totals[choice] < whole * (1 - 1e-9));
    /** @type {HTMLElement} */ (select.parentElement).hidden = !useful;
  }
}

export function drawPickers() {
  inputById('event').value = `${state.event}`;
  for (const picker of pickers) {
    const select = /** @type {HTMLSelectElement} */ (byId(picker.key));
    const totals = choiceTotals(picker.key);
    const chosen = `${state[picker.key]}`;
    if (![...select.options].some((option) => option.value === chosen)) select.add(new Option('', chosen));
    for (const option of [...select.options].slice(1)) {
      const choice = Number(option.value);
      const amount = picker.key === 'idle' && choice === NOT_IDLE ? '' : ` (${valueText(totals[choice])})`;
      const text = picker.names[choice] + amount;
      if (option.textContent !== text) option.textContent = text;
    }
    select.value = chosen;
    select.classList.toggle('narrowed', state[picker.key] >= 0);
  }
}

export function setUpPickers() {
  const events = inputById('event');
  events.append(...profile.events.map((event, index) => new Option(event.name, `${index}`)));
  /** @type {HTMLElement} */ (events.parentElement).hidden = !profile.events.length;
  events.addEventListener('change', () => {
    state.event = Number(events.value);
    change({event: state.event, state: -1, idle: firstChoices().idle});
  });
  for (const {key} of pickers) {
    byId(key).addEventListener('change', () => change({[key]: Number(inputById(key).value)}));
  }
}
