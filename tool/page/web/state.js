// What the reader has chosen. Views never call each other: they change this, and main.js redraws.
import {profile} from './data.js';

/** @typedef {[number, number]} Span From one tick, up to but not including another. */

export const state = {
  event: profile.event,
  // The pickers' choices; -1 keeps everything.
  process: -1,
  thread: -1,
  label: -1,
  state: -1,
  idle: -1,
  range: /** @type {Span | null} */ (null),
  window: /** @type {Span} */ ([0, profile.ticks]),
  tab: 'flame',
  search: '',
  inverted: false,
  zoom: /** @type {number[]} The functions on the way to the box that fills the graph. */ ([]),
  fn: -1,
  site: -1,
  dark: matchMedia('(prefers-color-scheme: dark)').matches,
};

/** @typedef {keyof typeof state} StateKey */

/** @type {((changed: StateKey[]) => void)[]} */
export const stateListeners = [];

/** @param {Partial<typeof state>} patch */
export function change(patch) {
  Object.assign(state, patch);
  for (const listener of stateListeners) listener(/** @type {StateKey[]} */ (Object.keys(patch)));
}

/** @returns {Span} */
export function chosenRange() {
  return state.range ?? [0, profile.ticks];
}

/**
 * Selects whole ticks, at least one, within the profile.
 * @param {number} from
 * @param {number} until
 */
export function selectRange(from, until) {
  const first = Math.max(0, Math.min(Math.round(Math.min(from, until)), profile.ticks - 1));
  const end = Math.max(first + 1, Math.min(Math.round(Math.max(from, until)), profile.ticks));
  change({range: end - first < profile.ticks ? [first, end] : null});
}

export function isWall() {
  return profile.events[state.event]?.wall === true;
}
