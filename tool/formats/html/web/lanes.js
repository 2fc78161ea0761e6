// What the timeline shows: lanes of threads and of counters, each cut into bins of time.
import {FIRST_WAIT, STATES, contexts, partWithin, profile, readingRows, sampleRows} from './data.js';
import {keptContexts, processIsKept} from './pickers.js';
import {chosenRange, state} from './state.js';
import {indexesInUse} from './sums.js';
import {plural} from './text.js';

/** Threads beyond the busiest share one lane. */
const MAX_THREAD_LANES = 64;
/** So do threads that are idle for this share of their time, if there are enough of them. */
const IDLE_SHARE = 0.9;
const MIN_IDLE_THREADS = 3;

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} height
 * @property {Float64Array[]} layers Weight in each bin: for each of STATES, or the one of a counter.
 * @property {number} full The weight that fills a bin.
 * @property {boolean} timed
 * @property {number} [choice] Of the thread picker.
 * @property {number} [counter]
 * @property {boolean} [idle]
 * @property {number} [meanRunning] For the lane of parallelism, whose one layer is CPU time.
 * @property {number} [highest] For a lane of memory, whose one layer is a level in bytes.
 */

/** Equal bins of whole ticks, over the timeline's window. */
export class Bins {
  /** @param {number} most */
  constructor(most) {
    this.from = state.window[0];
    this.until = state.window[1];
    this.ticks = Math.ceil((this.until - this.from) / Math.max(1, Math.floor(most)));
    this.count = Math.ceil((this.until - this.from) / this.ticks);
  }

  /**
   * Spreads a weight evenly over the `length` ticks before `end`.
   * @param {Float64Array} layer
   * @param {number} end
   * @param {number} length
   * @param {number} weight
   */
  spread(layer, end, length, weight) {
    const from = Math.max(end - length, this.from) - this.from;
    const until = Math.min(end, this.until) - this.from;
    for (let bin = Math.floor(from / this.ticks); from < until && bin * this.ticks < until; bin++) {
      layer[bin] += weight * (Math.min(until, (bin + 1) * this.ticks) - Math.max(from, bin * this.ticks)) / length;
    }
  }
}

/** @param {Float64Array[]} layers */
function tallestBin(layers) {
  return layers[0].reduce((most, _, bin) => Math.max(most, layers.reduce((sum, layer) => sum + layer[bin], 0)), 0);
}

/**
 * The threads that have samples, those that ran longest first: the busy, and the idle that share a lane.
 * @param {Uint8Array} kept
 */
function rankThreads(kept) {
  const [total, running, waiting] = [0, 1, 2].map(() => new Float64Array(profile.threads.length));
  sampleRows.owner.forEach((context, row) => {
    if (!kept[context]) return;
    const thread = contexts.thread[context];
    total[thread] += sampleRows.weight[row];
    if (contexts.state[context] < FIRST_WAIT) running[thread] += sampleRows.weight[row];
    if (contexts.idle[context]) waiting[thread] += sampleRows.weight[row];
  });
  const threads = indexesInUse(total).sort((a, b) => running[b] - running[a]);
  const isIdle = (/** @type {number} */ t) => waiting[t] >= IDLE_SHARE * total[t] && t !== state.thread;
  const idle = threads.filter(isIdle);
  return idle.length < MIN_IDLE_THREADS ? {busy: threads, idle: []} : {busy: threads.filter((t) => !isIdle(t)), idle};
}

/**
 * @param {Bins} bins
 * @returns {Lane[]}
 */
export function threadLanes(bins) {
  const timed = profile.events[state.event]?.timed;
  const binNs = bins.ticks * profile.tickNs;
  const {busy, idle} = rankThreads(keptContexts('thread', 'state', 'label', 'idle'));
  const several = busy.length + idle.length > 1;
  /** @type {Lane[]} */
  const lanes = [];
  /** @type {Lane[]} */
  const laneOf = [];
  /** @type {(name: string, members: number[], choice?: number) => Lane} */
  const addLane = (name, members, choice) => {
    const layers = STATES.map(() => new Float64Array(bins.count));
    const lane = {name, choice, height: several ? 19 : 38, layers, full: 0, timed};
    for (const thread of members) laneOf[thread] = lane;
    lanes.push(lane);
    return lane;
  };
  const others = busy.slice(MAX_THREAD_LANES).filter((thread) => thread !== state.thread);
  const overview = several ? Object.assign(addLane('Selected threads', []), {height: 34}) : null;
  busy.forEach((thread, place) => {
    const {name, tid} = profile.threads[thread];
    if (place < MAX_THREAD_LANES || thread === state.thread) addLane(`${name} ${tid}`, [thread], thread);
  });
  const shared = [overview];
  if (others.length) shared.push(addLane(plural(others.length, 'other thread'), others));
  if (idle.length) shared.push(Object.assign(addLane(plural(idle.length, 'idle thread'), idle), {idle: true}));

  const [kept, selected] = [keptContexts('thread', 'idle'), keptContexts()];
  sampleRows.owner.forEach((context, row) => {
    const weight = sampleRows.weight[row];
    if (!kept[context] || !weight) return;
    // A clock's sample stands for the period before it. Drawn as an instant, steady work would look striped.
    const period = timed ? weight / sampleRows.samples[row] / profile.tickNs : 0;
    const length = Math.max(sampleRows.length[row], period);
    const layer = contexts.state[context];
    bins.spread(laneOf[contexts.thread[context]].layers[layer], sampleRows.last[row] + 1, length, weight);
    if (overview && selected[context]) bins.spread(overview.layers[layer], sampleRows.last[row] + 1, length, weight);
  });
  const single = lanes.filter((lane) => !shared.includes(lane));
  const oneThread = timed ? binNs : Math.max(0, ...single.map((lane) => tallestBin(lane.layers)));
  for (const lane of lanes) lane.full = Math.max(oneThread, shared.includes(lane) ? tallestBin(lane.layers) : 0);
  return lanes;
}

/**
 * How many threads ran at once, whichever event is shown. Of the pickers, only that of the process applies.
 * @param {Bins} bins
 * @returns {Lane[]}
 */
export function parallelismLanes(bins) {
  const clock = profile.events.findIndex(({kind}) => kind === 'cpu');
  if (clock < 0 || profile.threads.length < 2) return [];
  const kept = contexts.event.map(
    (event, c) => Number(event === clock && processIsKept(profile.threads[contexts.thread[c]].process)));
  const layer = new Float64Array(bins.count);
  const {owner, last, weight, samples} = sampleRows;
  owner.forEach((context, row) => {
    // Over a bin at least, or samples that end together would look like threads that ran together.
    const period = weight[row] / samples[row] / profile.tickNs;
    if (!kept[context] || !period) return;
    bins.spread(layer, last[row] + 1, Math.ceil(bins.ticks / period) * period, weight[row]);
  });
  const binNs = bins.ticks * profile.tickNs;
  const meanRunning = layer.reduce((sum, ns) => sum + ns, 0) / ((bins.until - bins.from) * profile.tickNs);
  // The tallest few bins are an effect of sampling, and would flatten the rest.
  const peak = Math.max(1, Math.round(layer.slice().sort()[Math.floor(0.98 * (bins.count - 1))] / binNs));
  return [{name: 'Parallelism', height: 30, layers: [layer], full: peak * binNs, timed: true, meanRunning}];
}

/**
 * Counters belong to processes, so of the pickers only that one applies.
 * @param {number} row
 */
function readingIsKept(row) {
  return processIsKept(readingRows.owner[row]);
}

/**
 * @param {Bins} bins
 * @returns {Lane[]}
 */
export function counterLanes(bins) {
  const layers = profile.counters.map(() => new Float64Array(bins.count));
  const {item, last, length, weight} = readingRows;
  item.forEach((counter, row) => {
    if (readingIsKept(row)) bins.spread(layers[counter], last[row] + 1, length[row], weight[row]);
  });
  return profile.counters.map(({name, timed}, counter) => ({
    name, timed, counter, height: 26, layers: [layers[counter]], full: tallestBin([layers[counter]]),
  }));
}

/** Each counter's growth within the range. */
export function counterTotals() {
  const totals = new Float64Array(profile.counters.length);
  const [from, until] = chosenRange();
  readingRows.item.forEach((counter, row) => {
    if (readingIsKept(row)) totals[counter] += readingRows.weight[row] * partWithin(readingRows, row, from, until);
  });
  return totals;
}

export function keptMarks() {
  return profile.marks.filter((mark) => processIsKept(mark.process));
}
