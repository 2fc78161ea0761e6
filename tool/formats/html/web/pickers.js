// The pickers for process, thread, label, state and idle waits, and which contexts they keep.
import {FIRST_WAIT, STATES, contexts, profile, sampleRows} from './data.js';
import {byId, inputById} from './dom.js';
import {AUTOMATIC, change, state} from './state.js';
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
 * @property {string[]} words What stands for each choice in the address.
 * @property {(context: number) => number[]} choicesOf
 * @property {(choice: number) => number} [rank] Choices are listed by rising rank, then by falling weight.
 */

/** The idle picker's choices, which are the values of a context's `idle`. */
export const NOT_IDLE = 0;
export const IDLE = 1;

/** Choices of one thing each, to which choices of several are added. */
class Choices {
  /**
   * @param {string[]} names
   * @param {string[]} words
   */
  constructor(names, words) {
    this.names = names;
    this.words = words;
    /** For each thing, the choices that include it. */
    this.of = names.map((_, index) => [index]);
  }

  /**
   * Adds a choice for each set of things that share a key.
   * @param {(thing: number) => string | number} keyOf
   * @param {(members: number[]) => string[]} describe Gives its name and its word.
   */
  group(keyOf, describe) {
    /** @type {Map<string | number, number[]>} */
    const groups = new Map();
    this.of.forEach((_, thing) => {
      if (!groups.get(keyOf(thing))?.push(thing)) groups.set(keyOf(thing), [thing]);
    });
    for (const members of groups.values()) {
      if (members.length < 2) continue;
      const [name, word] = describe(members);
      for (const member of members) this.of[member].push(this.names.length);
      this.names.push(name);
      this.words.push(word);
    }
  }
}

/** @type {number[]} For each image of a process, the first: the one that it had before any exec. */
const firstImages = [];
profile.processes.forEach(({previous}, image) => firstImages.push(firstImages[previous] ?? image));

/** @param {string[]} names Of one process or thread, from exec to exec. */
function successionText(names) {
  return names.filter((name, i) => name !== names[i - 1]).join(' → ');
}

/** The images, then the processes that have several, then the programs that ran more than once. */
function listProcesses() {
  const {processes} = profile;
  const choices = new Choices(processes.map(({name}) => name), processes.map(({program, pid}) => `${program}.${pid}`));
  choices.group((image) => firstImages[image], (images) => {
    const {pid} = processes[images[0]];
    return [`${successionText(images.map((image) => processes[image].program))} ${pid}`, `${pid}`];
  });
  const wholeCount = choices.names.length;
  if (processes.some(({program}) => program !== processes[0].program)) {
    choices.group((image) => processes[image].program,
      (images) => [`${processes[images[0]].program} ×${images.length}`, processes[images[0]].program]);
  }
  return {choices, wholeCount};
}

const processList = listProcesses();

/** @param {number} image */
export function processIsKept(image) {
  return state.process < 0 || processList.choices.of[image].includes(state.process);
}

/** @returns {Picker} */
function processPicker() {
  const {choices: {names, words, of}, wholeCount} = processList;
  return {
    key: 'process', all: 'All', names, words, choicesOf: (c) => of[profile.threads[contexts.thread[c]].process],
    rank: (choice) => Number(choice < wholeCount),
  };
}

/**
 * Its choices are the threads, then those that live through an exec, then the names that threads share.
 * @returns {Picker}
 */
function threadPicker() {
  const {threads} = profile;
  const choices = new Choices(threads.map(({name, tid}) => `${name} ${tid}`),
    threads.map(({name, tid}) => `${name}.${tid}`));
  choices.group((t) => `${firstImages[threads[t].process]} ${threads[t].tid}`, (members) => {
    const {tid} = threads[members[0]];
    return [`${successionText(members.map((t) => threads[t].name))} ${tid}`, `${tid}`];
  });
  const wholeCount = choices.names.length;
  if (threads.some(({name}) => name !== threads[0].name)) {
    choices.group((t) => threads[t].name,
      (members) => [`${threads[members[0]].name} ×${members.length}`, threads[members[0]].name]);
  }
  return {
    key: 'thread', all: 'All', names: choices.names, words: choices.words,
    choicesOf: (c) => choices.of[contexts.thread[c]], rank: (choice) => Number(choice < wholeCount),
  };
}

/** @returns {Picker} */
function statePicker() {
  const [running, waiting] = [STATES.length, STATES.length + 1];
  const choices = STATES.map((_, index) => [index, index < FIRST_WAIT ? running : waiting]);
  const names = STATES.map(({name}, index) => `\u2003${index ? name : 'In user code'}`);
  return {
    key: 'state', all: 'All', names: [...names, 'Running', 'Waiting'], choicesOf: (c) => choices[contexts.state[c]],
    words: ['user', ...STATES.slice(1).map(({key}) => key), 'running', 'waiting'],
    rank: (choice) => (choice === running ? -1 : choice === waiting ? FIRST_WAIT - 0.5 : choice),
  };
}

/** @returns {Picker} */
function labelPicker() {
  const none = [profile.labels.length];
  return {
    key: 'label', all: 'Any', names: [...profile.labels, 'No label'], words: [...profile.labels, 'none'],
    choicesOf: (c) => profile.labelSets[contexts.labelSet[c]] ?? none,
  };
}

/** @returns {Picker} */
function idlePicker() {
  const choices = [[NOT_IDLE], [IDLE]];
  return {
    key: 'idle', all: 'Included', names: ['Left out', 'Only these'], choicesOf: (c) => choices[contexts.idle[c]],
    words: [], rank: (choice) => choice,
  };
}

export const pickers = [processPicker(), threadPicker(), labelPicker(), statePicker(), idlePicker()];

/** For each context, over the whole profile. */
const contextTotals = new Float64Array(contexts.event.length);
sampleRows.owner.forEach((context, row) => { contextTotals[context] += rowValues[row]; });

/** @type {Map<string, {choices: string, kept: Uint8Array}>} The last answers, which a moving range needs again. */
const keptCache = new Map();

/**
 * What the idle picker stands at. Until the reader sets it, idle waits are left out, as in the report, unless a
 * thread is named or nothing else is selected.
 * @returns {number}
 */
export function idleChoice() {
  if (state.idle !== AUTOMATIC) return state.idle;
  if (profile.countsIdle || state.thread >= 0) return -1;
  return keptContexts('idle', 'state').some((keep, c) => keep && !contexts.idle[c]) ? NOT_IDLE : -1;
}

/**
 * @param {Picker['key']} key
 * @returns {number}
 */
function choiceOf(key) {
  return key === 'idle' ? idleChoice() : state[key];
}

/**
 * For each context, 1 if it is of the chosen event and passes every picker that is not ignored.
 * @param {string[]} ignored
 * @returns {Uint8Array}
 */
export function keptContexts(...ignored) {
  const clock = profile.events[state.event]?.clock;
  const active = pickers.filter(({key}) => !ignored.includes(key))
    .map((picker) => ({...picker, choice: choiceOf(picker.key)})).filter(({choice}) => choice >= 0);
  const choices = [state.event, ...active.map(({key, choice}) => key + choice)].join();
  const cached = keptCache.get(ignored.join());
  if (cached?.choices === choices) return cached.kept;
  const kept = Uint8Array.from(contexts.event, (event, c) => Number(
    (event === state.event || event === clock) && active.every((p) => p.choicesOf(c).includes(p.choice))));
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
  const picker = pickers.filter((candidate) => candidate.key === key)[0];
  if (state.idle !== AUTOMATIC || key === 'idle' || key === 'state') {
    return sumChoices(picker, keptContexts(key), sums.context);
  }
  const withIdle = sumChoices(picker, keptContexts(key, 'idle'), sums.context);
  if (key === 'thread' || state.thread >= 0 || profile.countsIdle) return withIdle;
  const busy = sumChoices(picker, keptContexts(key, 'idle').map((keep, c) => keep & ~contexts.idle[c]), sums.context);
  return busy.map((total, choice) => total || withIdle[choice]);
}

function eventContexts() {
  return keptContexts(...pickers.map(({key}) => key));
}

/** All that the chosen event has, whatever is selected. */
export function eventTotal() {
  return eventContexts().reduce((sum, keep, c) => sum + keep * contextTotals[c], 0);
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
    const chosen = `${choiceOf(picker.key)}`;
    if (![...select.options].some((option) => option.value === chosen)) select.add(new Option('', chosen));
    for (const option of [...select.options].slice(1)) {
      const choice = Number(option.value);
      const amount = picker.key === 'idle' && choice === NOT_IDLE ? '' : ` (${valueText(totals[choice])})`;
      const text = picker.names[choice] + amount;
      if (option.textContent !== text) option.textContent = text;
    }
    select.value = chosen;
    select.classList.toggle('narrowed', choiceOf(picker.key) >= 0);
  }
}

export function setUpPickers() {
  const events = inputById('event');
  events.append(...profile.events.map((event, index) => new Option(event.name, `${index}`)));
  /** @type {HTMLElement} */ (events.parentElement).hidden = !profile.events.length;
  events.addEventListener('change', () => change({event: Number(events.value), state: -1, idle: AUTOMATIC}));
  for (const {key} of pickers) {
    byId(key).addEventListener('change', () => change({[key]: Number(inputById(key).value)}));
  }
}
