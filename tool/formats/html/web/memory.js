// The timeline's lanes of memory: the heap that is live, and the resident size.
import {LIVE_EVENT, blockRows, contexts, profile} from './data.js';
import {processIsKept} from './pickers.js';

/** @typedef {import('./lanes.js').Lane} Lane */

/**
 * A lane of the highest level in each bin.
 * @param {string} name
 * @param {import('./lanes.js').Bins} bins
 * @param {Float64Array} changes Of the level, at each tick.
 * @returns {Lane}
 */
function levelLane(name, bins, changes) {
  const layer = new Float64Array(bins.count);
  for (let tick = 0, level = 0; tick < bins.until; tick++) {
    const bin = Math.floor((tick - bins.from) / bins.ticks);
    level += changes[tick];
    if (bin >= 0) layer[bin] = Math.max(layer[bin], level);
  }
  const highest = layer.reduce((most, level) => Math.max(most, level), 0);
  return {name, height: 38, layers: [layer], full: highest, timed: false, highest};
}

/**
 * Of the pickers, only that of the process applies.
 * @param {import('./lanes.js').Bins} bins
 * @returns {Lane[]}
 */
export function memoryLanes(bins) {
  if (LIVE_EVENT < 0) return [];
  const [live, resident] = [0, 1].map(() => new Float64Array(profile.ticks + 1));
  blockRows.owner.forEach((context, row) => {
    if (!processIsKept(profile.threads[contexts.thread[context]].process)) return;
    live[blockRows.last[row] + 1 - blockRows.length[row]] += blockRows.weight[row];
    live[blockRows.last[row] + 1] -= blockRows.weight[row];
  });
  for (const {from, until, process, bytes} of profile.residents) {
    if (!processIsKept(process) || from >= until) continue;
    resident[from] += bytes;
    resident[Math.min(until, profile.ticks)] -= bytes;
  }
  const lanes = [levelLane('Live heap', bins, live), levelLane('Resident', bins, resident)];
  // One scale, so that the two can be compared by eye.
  const full = Math.max(...lanes.map((lane) => lane.full));
  return lanes.slice(0, profile.residents.length ? 2 : 1).map((lane) => ({...lane, full}));
}
