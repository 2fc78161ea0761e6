// What the search finds, and how much of the selection that is.
import {allNodes, profile} from './data.js';
import {nodes} from './frames.js';
import {state} from './state.js';
import {sums} from './sums.js';
import {nameText} from './text.js';

/** As a pattern, a marker's name would be a class of letters that almost every name has one of. */
const MARKER_NAME = new RegExp('(?<!\\\\)\\[((?:kernel|runnable|blocked|cut|incomplete|not seen|unknown|guessed|' +
  'exec|loader|exit|fork|profiler|other code|vdso)\\b[^\\]]*)\\]', 'gi');
const ONE_BRACKETED_NAME = /^\s*\[[^\]]*\]\s*$/;

export const found = {
  /** For each function, 1 if the search finds it; null with no search. */
  functions: /** @type {Uint8Array | null} */ (null),
  /** Set where the search is taken as a regular expression. */
  pattern: /** @type {RegExp | null} */ (null),
  total: 0,
  /** The same with every frame, which is more where matches lie in frames that are left out. */
  inAllFrames: 0,
};

/** @param {string} text */
export function textPassesSearch(text) {
  return found.pattern ? found.pattern.test(text) : text.toLowerCase().includes(state.search.toLowerCase());
}

/** @param {number} fn */
export function passesSearch(fn) {
  return !found.functions || found.functions[fn] === 1;
}

function matchFunctions() {
  return Uint8Array.from(profile.functions, (name, fn) => Number(
    textPassesSearch(name) || (nameText(fn) !== name && textPassesSearch(nameText(fn)))));
}

/** Names are full of brackets and stars, so a pattern is tried only where the plain text finds nothing. */
export function findMatches() {
  found.pattern = null;
  found.functions = state.search ? matchFunctions() : null;
  if (!found.functions || found.functions.includes(1) || ONE_BRACKETED_NAME.test(state.search)) return;
  try {
    found.pattern = new RegExp(state.search.replace(MARKER_NAME, '\\[$1\\]'), 'i');
    found.functions = matchFunctions();
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
}

/**
 * @param {typeof allNodes} tree
 * @param {Float64Array} self For each of its nodes.
 */
function sumUnderMatches(tree, self) {
  let sum = 0;
  for (let n = 1, until = 0; found.functions && n < self.length; n++) {
    if (n >= until && found.functions[tree.fn[n]]) until = tree.end[n];
    if (n < until) sum += self[n];
  }
  return sum;
}

export function sumMatches() {
  found.total = sumUnderMatches(nodes, sums.self);
  found.inAllFrames = nodes.endOf ? sumUnderMatches(allNodes, sums.selfInAllFrames) : found.total;
}
