// Draws the timeline: its axis, marks, lanes and legend.
import {STATES, profile} from './data.js';
import {byId, fitText, freshCanvas, make, makeButton, makeSwatch, refill, stateColour, themed} from './dom.js';
import {Bins, counterLanes, counterTotals, keptMarks, parallelismLanes, threadLanes} from './lanes.js';
import {memoryLanes} from './memory.js';
import {IDLE, NOT_IDLE, choiceTotals, idleChoice, keptContexts} from './pickers.js';
import {change, isWall, state} from './state.js';
import {ranked, sums} from './sums.js';
import {countText, durationText, percentText, sizeText, timeText, valueText} from './text.js';

/** @typedef {import('./lanes.js').Lane} Lane */

const AXIS_HEIGHT = 22;
export const MARKS_HEIGHT = profile.marks.length ? 18 : 0;
const BIN_PIXELS = 2;
const AXIS_STEP_PIXELS = 80;
const LABELS_LISTED = 8;

let timelineBins = new Bins(1);
/** @type {Lane[]} */
let timelineLanes = [];

/** @param {number} tick */
export function xOfTick(tick, width = byId('plot').clientWidth) {
  return (tick - state.window[0]) * width / (state.window[1] - state.window[0]);
}

/** @param {number} x */
export function tickAtX(x) {
  return state.window[0] + x * (state.window[1] - state.window[0]) / byId('plot').clientWidth;
}

/** @param {number} width */
function paintAxis(width) {
  const pen = freshCanvas('axis', width, AXIS_HEIGHT);
  const [fromNs, untilNs] = state.window.map((tick) => profile.originNs + tick * profile.tickNs);
  const least = Math.max(1, (untilNs - fromNs) * AXIS_STEP_PIXELS / width);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const [line, text] = ['line', 'muted'].map(themed);
  for (let ns = Math.ceil(fromNs / step) * step; ns < untilNs; ns += step) {
    const tick = (ns - profile.originNs) / profile.tickNs;
    const x = Math.round(xOfTick(tick, width));
    const label = `${timeText(tick, step)} s`;
    pen.fillStyle = line;
    pen.fillRect(x, 5, 1, AXIS_HEIGHT - 5);
    pen.fillStyle = text;
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, AXIS_HEIGHT / 2 + 1);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} width
 */
function paintMarks(pen, width) {
  const marks = keptMarks();
  const [accent, text] = ['accent', 'text'].map(themed);
  marks.forEach((mark, i) => {
    const x = Math.min(Math.round(xOfTick(mark.tick, width)), mark.tick <= state.window[1] ? width - 2 : Infinity);
    const room = Math.min(marks[i + 1] ? xOfTick(marks[i + 1].tick, width) : width, width) - x - 8;
    pen.fillStyle = accent;
    pen.fillRect(x, 2, 2, MARKS_HEIGHT - 4);
    pen.fillStyle = text;
    if (room > 16) pen.fillText(fitText(pen, mark.name, room), x + 5, MARKS_HEIGHT / 2);
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Lane} lane
 * @param {number} top
 * @param {number} width
 */
function paintLane(pen, lane, top, width) {
  const height = lane.height - 3;
  const {from, until, ticks, count} = timelineBins;
  const edge = (/** @type {number} */ bin) => Math.round(xOfTick(Math.min(from + bin * ticks, until), width));
  const filled = new Float64Array(count);
  pen.globalAlpha = lane.idle ? 0.35 : 1;
  pen.fillStyle = themed('raised');
  pen.fillRect(0, top + 1, width, height);
  lane.layers.forEach((layer, index) => {
    const ofThreads = lane.counter === undefined && lane.meanRunning === undefined && lane.highest === undefined;
    pen.fillStyle = ofThreads ? stateColour(STATES[index].key) : themed('counter');
    layer.forEach((weight, bin) => {
      if (!weight) return;
      const full = lane.full * (lane.highest === undefined ? Math.min(1, (until - from) / ticks - bin) : 1);
      const whole = Math.max(full, lane.layers.reduce((sum, other) => sum + other[bin], 0));
      const tall = Math.min(Math.max(height * weight / whole, 0.5), height - filled[bin]);
      filled[bin] += tall;
      pen.fillRect(edge(bin), top + 1 + height - filled[bin], edge(bin + 1) - edge(bin), tall);
    });
  });
}

export function drawLanes() {
  const width = byId('plot').clientWidth;
  timelineBins = new Bins(width / BIN_PIXELS);
  // The heap at one moment has no course in time to show by thread.
  const isLevel = ['heap-peak', 'heap-live'].includes(profile.events[state.event]?.kind);
  const threads = isLevel ? [] : threadLanes(timelineBins);
  // Counters go under the first lane, so that a long list of threads cannot push them out of sight.
  timelineLanes = [
    ...memoryLanes(timelineBins),
    ...threads.slice(0, 1), ...parallelismLanes(timelineBins), ...counterLanes(timelineBins), ...threads.slice(1),
  ];
  const pen = freshCanvas('lanes', width, timelineLanes.reduce((sum, lane) => sum + lane.height, MARKS_HEIGHT));
  paintAxis(width);
  paintMarks(pen, width);
  let top = MARKS_HEIGHT;
  for (const lane of timelineLanes) {
    paintLane(pen, lane, top, width);
    top += lane.height;
  }
}

/**
 * @param {Lane} lane
 * @param {number} weight
 */
function laneAmount(lane, weight) {
  if (lane.timed) return durationText(weight);
  return lane.counter === undefined && profile.events[state.event]?.bytes ? sizeText(weight) : countText(weight);
}

/** @param {number} y */
export function laneAt(y) {
  let bottom = MARKS_HEIGHT;
  return y < MARKS_HEIGHT ? undefined : timelineLanes.find(({height}) => (bottom += height) > y);
}

/**
 * What the timeline has at a point, for the tooltip.
 * @param {number} x
 * @param {number} y
 */
export function describePoint(x, y) {
  if (y < MARKS_HEIGHT) {
    const [from, until] = [tickAtX(x - 5), tickAtX(x + 5)];
    const near = keptMarks().filter((mark) => mark.tick >= from && mark.tick <= until);
    return near.slice(0, 8).map((mark) => `${mark.name} at ${timeText(mark.tick)} s`);
  }
  const lane = laneAt(y);
  if (!lane) return [];
  const bin = Math.floor((tickAtX(x) - timelineBins.from) / timelineBins.ticks);
  const binNs = timelineBins.ticks * profile.tickNs;
  const lines = lane.layers.flatMap((layer, index) => {
    if (!layer[bin]) return [];
    if (lane.highest !== undefined) return [make('span', '', `${sizeText(layer[bin])}; click for what was live`)];
    if (lane.meanRunning !== undefined) return [make('span', '', `${(layer[bin] / binNs).toFixed(1)} threads running`)];
    if (lane.counter !== undefined) return [make('span', '', `${laneAmount(lane, layer[bin] * 1e9 / binNs)} a second`)];
    const {key, name} = STATES[index];
    return [make('span', '', makeSwatch(stateColour(key)), `${name}: ${laneAmount(lane, layer[bin])}`)];
  });
  return [lane.name, ...lines, make('span', 'muted', `${durationText(binNs)} at ${timeText(tickAtX(x), binNs)} s`)];
}

/**
 * A button that sets a picker, and clears it when pressed again.
 * @param {string} className
 * @param {'thread' | 'state' | 'label'} key
 * @param {number} choice
 * @param {import('./dom.js').Content[]} children
 */
function choiceButton(className, key, choice, ...children) {
  const pressed = state[key] === choice;
  const button = makeButton(className, () => change({[key]: pressed ? -1 : choice}), ...children);
  button.setAttribute('aria-pressed', `${pressed}`);
  return button;
}

export function drawLaneNames() {
  const [threads, counters] = [choiceTotals('thread'), counterTotals()];
  const names = timelineLanes.map((lane) => {
    const amount = lane.counter !== undefined ? laneAmount(lane, counters[lane.counter]) :
      lane.highest !== undefined ? `to ${sizeText(lane.highest)}` :
      lane.meanRunning !== undefined ? `mean ${lane.meanRunning.toFixed(2)}` :
      lane.choice !== undefined && threads[lane.choice] ? valueText(threads[lane.choice]) : '';
    const parts = [make('span', 'name', lane.name), make('span', 'muted', amount)];
    const name = lane.choice === undefined ? make('div', 'lane-name', ...parts) :
      choiceButton('lane-name', 'thread', lane.choice, ...parts);
    name.style.height = `${lane.height}px`;
    name.title = lane.name;
    // The thread picker offers the same, without a stop of the Tab key for every thread.
    if (lane.choice !== undefined) name.tabIndex = -1;
    return name;
  });
  if (MARKS_HEIGHT) {
    const all = profile.marks.length + profile.marksOmitted;
    const count = countText(keptMarks().length) + (profile.marksOmitted ? ` of ${countText(all)}` : '');
    names.unshift(make('div', 'lane-name', make('span', 'name', 'Marks'), make('span', 'muted', count)));
    names[0].style.height = `${MARKS_HEIGHT}px`;
  }
  refill(byId('lane-names'), names);
}

export function drawLabels() {
  const totals = choiceTotals('label');
  const whole = keptContexts('label').reduce((sum, keep, c) => sum + keep * sums.context[c], 0);
  const used = ranked(totals);
  const listed = used.filter((label, place) => place < LABELS_LISTED || label === state.label);
  const entries = listed.map((label) => {
    const name = profile.labels[label] ?? 'No label';
    return Object.assign(choiceButton('', 'label', label, make('span', 'name', name),
      make('span', 'muted', `${valueText(totals[label])}, ${percentText(totals[label], whole)}`)), {title: name});
  });
  const rest = used.length - listed.length;
  refill(byId('labels'), rest ? [...entries, make('span', 'muted', `and ${countText(rest)} more`)] : entries);
  byId('labels').hidden = used.every((label) => label === profile.labels.length);
}

export function drawLegend() {
  const totals = choiceTotals('state').slice(0, STATES.length);
  const whole = totals.reduce((sum, value) => sum + value, 0);
  const entries = STATES.flatMap(({key, name}, index) => (totals[index] || state.state === index ? [
    choiceButton('', 'state', index, makeSwatch(stateColour(key)), `${name} `,
      make('span', 'muted', `${valueText(totals[index])}, ${percentText(totals[index], whole)}`)),
  ] : []));
  const leftOut = idleChoice() === NOT_IDLE && choiceTotals('idle')[IDLE];
  const includeIdle = () => change({idle: -1});
  if (leftOut) entries.push(makeButton('more', includeIdle, `Include ${valueText(leftOut)} of idle waits`));
  refill(byId('legend'), entries);
  byId('legend').hidden = !entries.length || (!isWall() && byId('state').parentElement?.hidden === true);
}
