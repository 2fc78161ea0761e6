// Keeps the reader's choices in the address, after the #, so that reload, Back and a copied link work. What is
// read from there is only ever looked up or parsed as a number, and whatever is not understood is ignored.
import {functions, profile, sites} from './data.js';
import {canSwitchFrames} from './frames.js';
import {AUTOMATIC, TABS, firstState, spanOf, state} from './state.js';
import {pickers} from './pickers.js';
import {secondsText, tickOfTime} from './text.js';

/** Browsers refuse a page that rewrites its address many times a second. */
const REWRITE_MS = 350;
const PLAIN_NAME = /^[\w:.]{1,32}$/;

/** Words that stand for indexes. They come from names, so a link also fits the page of another run. */
class Vocabulary {
  /** @param {() => string[]} list Called when first needed. */
  constructor(list) {
    this.list = list;
    /** @type {string[]} */
    this.words = [];
    /** @type {Map<string, number>} */
    this.indexes = new Map();
  }

  learn() {
    if (this.words.length) return;
    this.words = this.list().map((wanted, index) => {
      const word = this.indexes.has(wanted) ? `${wanted}~${index}` : wanted;
      this.indexes.set(word, index);
      return word;
    });
  }

  /** @param {number} index */
  wordFor(index) {
    this.learn();
    return this.words[index] ?? '';
  }

  /** @param {string} word */
  indexOf(word) {
    this.learn();
    return this.indexes.get(word);
  }
}

/** @param {string} text */
function shortHash(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return `~${(hash >>> 0).toString(36)}`;
}

const functionWords = new Vocabulary(() => profile.functions.map(
  (name, fn) => (PLAIN_NAME.test(name) ? name : shortHash(`${name} ${functions.tone[fn]}`))));

/**
 * How one part of the state is written and read. Reading gives undefined for what it does not understand.
 * @typedef {{write: (value: any) => string, read: (text: string) => any}} Codec
 */

/**
 * @param {Vocabulary} vocabulary
 * @returns {Codec}
 */
function wordCodec(vocabulary) {
  return {write: (index) => vocabulary.wordFor(index), read: (word) => vocabulary.indexOf(word)};
}

/**
 * @param {[string, unknown][]} pairs
 * @returns {Codec}
 */
function choiceCodec(pairs) {
  return {
    write: (value) => pairs.find((pair) => pair[1] === value)?.[0] ?? '',
    read: (word) => pairs.find((pair) => pair[0] === word)?.[1],
  };
}

/** @type {Codec} */
const textCodec = {write: (text) => text, read: (text) => text};

/** @type {Codec} */
const spanCodec = {
  write: (span) => span?.map(secondsText).join('..') ?? '',
  read(text) {
    const [from, until] = text.split('..').map((end, i) => (end ? tickOfTime(end) : i * profile.ticks));
    return from < until && from < profile.ticks && until > 0 ? spanOf(from, until) ?? undefined : undefined;
  },
};

/** @type {Codec} */
const pathCodec = {
  write: (path) => path.map((/** @type {number} */ fn) => functionWords.wordFor(fn)).join('/'),
  read(text) {
    const path = text.split('/').map((word) => functionWords.indexOf(word));
    return path.includes(undefined) ? path.slice(0, path.indexOf(undefined)) : path;
  },
};

const lineWords = new Vocabulary(() => Array.from(sites.fn,
  (fn, site) => `${functionWords.wordFor(fn)}:${sites.line[site]}`));

/** @type {[string, import('./state.js').StateKey, Codec][]} Each name in the address, with its part of the state. */
const ADDRESS_FIELDS = [
  ['view', 'tab', choiceCodec(TABS.map((tab) => [tab, tab]))],
  ['frames', 'mine', choiceCodec(canSwitchFrames ? [['mine', true], ['all', false]] : [])],
  ['event', 'event', wordCodec(new Vocabulary(() => profile.events.map(({name}) => name)))],
  ...pickers.filter(({key}) => key !== 'idle').map(({key, words}) => (
    /** @type {[string, typeof key, Codec]} */ ([key, key, wordCodec(new Vocabulary(() => words))]))),
  ['idle', 'idle', choiceCodec([['auto', AUTOMATIC], ['included', -1], ['out', 0], ['only', 1]])],
  ['time', 'range', spanCodec],
  ['timeline', 'window', spanCodec],
  ['inverted', 'inverted', choiceCodec([['yes', true]])],
  ['zoom', 'zoom', pathCodec],
  ['callers', 'invertedZoom', pathCodec],
  ['function', 'fn', wordCodec(functionWords)],
  ['line', 'site', wordCodec(lineWords)],
  ['sort', 'sort', textCodec],
  ['search', 'search', textCodec],
];

/** The whole state, but for the theme, which is the reader's and not the link's. */
export function stateInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const first = firstState();
  return /** @type {typeof first} */ (Object.fromEntries(ADDRESS_FIELDS.map(([name, key, codec]) => {
    const text = given.get(name);
    return [key, (text ? codec.read(text) : undefined) ?? first[/** @type {keyof typeof first} */ (key)]];
  })));
}

function addressOfState() {
  /** @type {Record<string, unknown>} */
  const first = firstState();
  const changed = ADDRESS_FIELDS.filter(([, key]) => `${state[key]}` !== `${first[key]}`);
  const query = new URLSearchParams(changed.map(([name, key, codec]) => [name, codec.write(state[key])]));
  return `#${`${query}`.replace(/%(2F|3A|7E)/g, decodeURIComponent)}`;
}

let shownAddress = '';
let lastGesture = '';
let rewriteTimer = 0;
let rewriteIsDue = false;

/** @param {'pushState' | 'replaceState'} how */
function showAddress(how) {
  rewriteIsDue = false;
  try {
    history[how](null, '', shownAddress);
  } catch (error) {
    // In a sandboxed frame the page has no address of its own, and works without one.
    if (!(error instanceof DOMException)) throw error;
  }
}

function rewriteSoon() {
  rewriteIsDue = true;
  if (rewriteTimer) return;
  showAddress('replaceState');
  rewriteTimer = setTimeout(() => {
    rewriteTimer = 0;
    if (rewriteIsDue) rewriteSoon();
  }, REWRITE_MS);
}

/**
 * Makes the state a step in the browser's history.
 * @param {string} gesture Changes in a row with the same gesture, such as typing or one drag, are one step.
 */
export function recordState(gesture) {
  const address = addressOfState();
  if (address === shownAddress) return;
  const continues = gesture && gesture === lastGesture;
  if (!continues && rewriteIsDue) showAddress('replaceState');
  shownAddress = address;
  lastGesture = gesture;
  if (continues) rewriteSoon();
  else showAddress('pushState');
}

/** The state has come from the address, so it is no new step. */
export function acceptAddress() {
  shownAddress = addressOfState();
  lastGesture = '';
  rewriteIsDue = false;
}
