// Quantities and places, in words.
import {functions, profile, sites} from './data.js';
import {state} from './state.js';

const wholeNumbers = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});

/** @param {number} count */
export function countText(count) {
  return wholeNumbers.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${countText(count)} ${noun}${Math.round(count) === 1 ? '' : 's'}`;
}

/**
 * @param {number} amount
 * @param {[number, string][]} units From the largest.
 * @param {string} smallest
 */
function scaledText(amount, units, smallest) {
  const unit = units.find(([size]) => amount >= size * 0.9995);
  if (!unit) return amount ? `${Math.round(amount)} ${smallest}` : '0';
  const value = amount / unit[0];
  return `${value >= 99.95 ? countText(value) : value.toPrecision(3)} ${unit[1]}`;
}

/** @param {number} ns */
export function durationText(ns) {
  return scaledText(ns, [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']], 'ns');
}

/** @param {number} bytes */
export function sizeText(bytes) {
  return scaledText(bytes, [[1e9, 'GB'], [1e6, 'MB'], [1e3, 'kB']], 'B');
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percentText(part, whole) {
  const percent = whole ? 100 * part / whole : 0;
  // As in the report, only the whole may round to 100%. Parts of rows do not always add up to it exactly.
  if (percent > 99.9 && percent < 100 - 1e-7) return '99.9%';
  return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

/** @param {number} value In the unit that the views sum. */
export function valueText(value) {
  const event = profile.bySamples ? undefined : profile.events[state.event];
  return event?.timed ? durationText(value) : event?.bytes ? sizeText(value) : countText(value);
}

/** @param {number} tick */
export function secondsAt(tick) {
  return (profile.originNs + tick * profile.tickNs) / 1e9;
}

/**
 * Seconds from the run's start, with the digits that `stepNs` can tell apart.
 * @param {number} tick
 */
export function timeText(tick, stepNs = profile.tickNs) {
  return secondsAt(tick).toFixed(Math.max(0, 9 - Math.floor(Math.log10(stepNs) + 1e-9)));
}

/** @param {number} tick */
export function secondsText(tick) {
  return timeText(tick).replace(/(\.\d*?)0+$/, '$1').replace(/\.$/, '');
}

/** Those of `--time`. */
const TIME_UNITS = new Map(Object.entries(
  {'': 1e9, 'ns': 1, 'us': 1e3, 'µs': 1e3, 'ms': 1e6, 's': 1e9, 'm': 6e10, 'min': 6e10, 'h': 36e11}));

/**
 * The tick of a time such as "1.5" or "500ms", or NaN.
 * @param {string} text
 */
export function tickOfTime(text) {
  const [, number, unit] = /^(\d+[.,]?\d*|[.,]\d+) *(\S*)$/.exec(text.trim().toLowerCase()) ?? ['', 'NaN', ''];
  return (Number(number.replace(',', '.')) * (TIME_UNITS.get(unit) ?? NaN) - profile.originNs) / profile.tickNs;
}

/**
 * A function's name for people, with long template arguments folded.
 * @param {number} fn
 */
export function nameText(fn) {
  return profile.folded[fn] ?? profile.functions[fn];
}

/**
 * Where each scope of a name ends, outermost first. Those inside brackets do not count.
 * @param {string} name
 */
export function scopeEnds(name) {
  const ends = [];
  for (let i = 0, depth = 0; i < name.length; i++) {
    depth += Number('<({['.includes(name[i])) - Number('>)}]'.includes(name[i]));
    if (!depth && name.startsWith('::', i)) ends.push(i);
  }
  return ends;
}

/** @param {number} fn */
export function moduleText(fn) {
  return profile.modules[functions.module[fn]] ?? '';
}

/** @param {number} site */
export function fileText(site) {
  const path = profile.files[sites.file[site]]?.path ?? '';
  return path.slice(path.lastIndexOf('/') + 1);
}

/** @param {number} site */
export function placeText(site) {
  return sites.line[site] ? `${fileText(site)}:${sites.line[site]}` : '';
}

/** @param {number} site */
export function sourceText(site) {
  return profile.files[sites.file[site]]?.text[sites.line[site]]?.trim() ?? '';
}
