// What the reader has chosen. Views never call each other: they change this, and main.js redraws.
import {profile} from './data.js';

/** @typedef {[number, number]} Span From one tick, up to but not including another. */

export const TABS = ['flame', 'functions', 'lines', 'waits'];

/** The idle picker's first value, with which it follows the other pickers. */
export const AUTOMATIC = -2;

/** The pickers' choices; -1 keeps everything. */
export const NO_FILTERS = {process: -1, thread: -1, label: -1, state: -1, idle: AUTOMATIC};

export function firstState() {
  return {
    event: profile.event,
    ...NO_FILTERS,
    range: /** @type {Span | null} */ (null),
    window: /** @type {Span} */ ([0, profile.ticks]),
    mine: profile.frames.mine,
    tab: 'flame',
    search: '',
    /** A column's title, after a minus if its usual order is reversed. */
    sort: '',
    inverted: false,
    // The functions on the way to the box that fills the graph. Each also narrows the graph of the other direction.
    zoom: /** @type {number[]} */ ([]),
    invertedZoom: /** @type {number[]} */ ([]),
    fn: -1,
    site: -1,
  };
}

export const state = {...firstState(), dark: matchMedia('(prefers-color-scheme: dark)').matches};

/** @typedef {keyof typeof state} StateKey */

/** @type {((changed: StateKey[], gesture: string) => void)[]} */
export const stateListeners = [];

/**
 * @param {Partial<typeof state>} patch
 * @param {string} [gesture] Names a run of changes that Back should undo as one.
 */
export function change(patch, gesture = '') {
  Object.assign(state, patch);
  for (const listener of stateListeners) listener(/** @type {StateKey[]} */ (Object.keys(patch)), gesture);
}

/** @returns {Span} */
export function chosenRange() {
  return state.range ?? [0, profile.ticks];
}

/**
 * Whole ticks, at least one, within the profile; null for all of it.
 * @param {number} from
 * @param {number} until
 * @returns {Span | null}
 */
export function spanOf(from, until) {
  const first = Math.max(0, Math.min(Math.round(Math.min(from, until)), profile.ticks - 1));
  const end = Math.max(first + 1, Math.min(Math.round(Math.max(from, until)), profile.ticks));
  return end - first < profile.ticks ? [first, end] : null;
}

/**
 * @param {number} from
 * @param {number} until
 * @param {string} [gesture]
 */
export function selectRange(from, until, gesture) {
  change({range: spanOf(from, until)}, gesture);
}

export function isZoomed() {
  return state.zoom.length + state.invertedZoom.length > 0;
}

export function isWall() {
  return profile.events[state.event]?.wall === true;
}
