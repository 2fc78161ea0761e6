// The profile as the command packed it: names in JSON, and numbers in deflated columns.
// tool/formats/html/describe.c and tool/formats/html/columns.c are the other end.

/**
 * @typedef {{topic: string, text: string, warning: boolean}} TrustLine
 * @typedef {object} SampledEvent
 * @property {string} name
 * @property {string} kind As in the JSON export: cpu, wall, elapsed, lock-holder and so on.
 * @property {boolean} timed Its weights are nanoseconds.
 * @property {boolean} bytes
 * @property {boolean} wall
 * @property {number} clock For wall time, the event that holds its running time; otherwise -1.
 * @property {[string, string][]} figures
 * @property {TrustLine[]} trust
 * @typedef {object} Holder
 * @property {string} lock The one that a place waits for longest.
 * @property {string} place Where that was held longest.
 * @property {number} others How many more locks the place waits for.
 * @property {boolean} dominant The lock has most of the place's time.
 * @typedef {object} Description
 * @property {string} title
 * @property {string} host
 * @property {string} filter The command's own filters, already applied.
 * @property {number} startedMs
 * @property {number} durationNs
 * @property {number} originNs The time of tick 0. Every time on the page is in ticks.
 * @property {number} tickNs
 * @property {number} ticks
 * @property {number} event The one to show first, or -1 where nothing was sampled.
 * @property {boolean} bySamples
 * @property {SampledEvent[]} events
 * @property {TrustLine[]} trust Where nothing was sampled.
 * @property {boolean} countsIdle The command's options say that idle waits count.
 * @property {{mine: boolean, switchable: boolean}} frames Whether to open on the user's, and whether all are here.
 * @property {string[]} waitKinds
 * @property {string[]} waitPlaces As the report names them.
 * @property {[string, Holder][]} holders For some of those places.
 * @property {{name: string, program: string, pid: number, previous: number}[]} processes One for each exec.
 * @property {{name: string, tid: number, process: number}[]} threads
 * @property {string[]} labels
 * @property {number[][]} labelSets
 * @property {string[]} functions
 * @property {Record<number, string>} folded For a function whose name is shown shorter.
 * @property {Record<number, string>} calls For a state marker, its system call.
 * @property {string[]} modules
 * @property {{path: string, problem: string, text: Record<number, string>}[]} files
 * @property {{name: string, timed: boolean}[]} counters
 * @property {{tick: number, name: string, process: number}[]} marks
 * @property {number} marksOmitted
 * @property {{from: number, until: number, process: number, bytes: number}[]} residents
 */

/** @type {Description} */
export const profile = JSON.parse(document.getElementById('description')?.textContent ?? '');

/** @type {Record<string, string>} Those that are not just their key with a capital. */
const STATE_NAMES = {kernel: 'In the kernel', cpu: 'Waiting for a CPU', io: 'I/O', other: 'Other wait', gil: 'GIL'};

/** What a thread can be doing. A context's `state` is an index into this. */
export const STATES = ['running', 'kernel', ...profile.waitKinds].map(
  (key) => ({key, name: STATE_NAMES[key] ?? key[0].toUpperCase() + key.slice(1)}));
export const FIRST_WAIT = 2;

/** A function's `tone`. From `state` on, it is a leaf that marks the state `tone - TONE.state`. */
export const TONE = {program: 0, library: 1, runtime: 2, generated: 3, marker: 4, state: 5};

/** A function's `role`, as in tool/formats/html/columns.c. */
export const ROLE = {foreign: 0, own: 1, marker: 2, group: 3, machinery: 4};

/** @param {number} fn */
export const isForeign = (fn) => functions.role[fn] === ROLE.foreign || functions.role[fn] === ROLE.machinery;

async function inflateColumns() {
  const text = atob(document.getElementById('columns')?.textContent ?? '');
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const inflate = new (/** @type {any} */ (window).DecompressionStream)('deflate');
  return new Uint8Array(await new Response(new Blob([packed]).stream().pipeThrough(inflate)).arrayBuffer());
}

const columnBytes = await inflateColumns();
let columnOffset = 0;

/** Unsigned LEB128. Weights exceed 32 bits, so shifts will not do. */
function readNumber() {
  for (let value = 0, scale = 1; ; scale *= 128) {
    const byte = columnBytes[columnOffset++];
    value += (byte & 127) * scale;
    if (!(byte & 128)) return value;
  }
}

/** The next column, as indexes. Those that may be absent are stored plus one. */
function readIndexes(bias = 0) {
  const column = new Int32Array(readNumber());
  for (let i = 0; i < column.length; i++) column[i] = readNumber() - bias;
  return column;
}

function readAmounts() {
  const column = new Float64Array(readNumber());
  for (let i = 0; i < column.length; i++) column[i] = readNumber();
  return column;
}

/** The next column, stored as zigzag-coded differences. */
function readDifferences() {
  const column = readIndexes();
  for (let i = 0, value = 0; i < column.length; i++) column[i] = value += (column[i] >>> 1) ^ -(column[i] & 1);
  return column;
}

/**
 * A stack tree in preorder, so that the subtree of n is the nodes from n up to end[n].
 * @param {Int32Array} depth
 * @param {Int32Array} site
 * @param {Int32Array} inlined
 */
export function linkNodes(depth, site, inlined) {
  const parent = new Int32Array(site.length).fill(-1);
  const end = new Int32Array(site.length);
  const fn = site.map((s) => (s < 0 ? -1 : sites.fn[s]));
  const path = [0];
  for (let n = 1; n < site.length; n++) {
    path[depth[n]] = n;
    parent[n] = path[depth[n] - 1];
  }
  for (let n = site.length - 1; n >= 0; n--) {
    end[n] ||= n + 1;
    if (n) end[parent[n]] ||= end[n];
  }
  return {site, inlined, parent, end, fn};
}

/** Each row's `weight` is spread evenly over the `length` ticks that end with tick `last`. */
function readRows() {
  return {
    last: readDifferences(), length: readIndexes(), owner: readIndexes(), item: readDifferences(),
    weight: readAmounts(), samples: readIndexes(),
  };
}

export const functions = {module: readIndexes(1), tone: readIndexes(), hue: readIndexes(), role: readIndexes()};
/** A site is a line of a function. */
export const sites = {fn: readIndexes(), file: readIndexes(1), line: readIndexes()};
export const allNodes = linkNodes(readDifferences(), readIndexes(1), readIndexes());
/** A context is all that the pickers can tell apart. */
export const contexts = {
  event: readIndexes(), thread: readIndexes(), labelSet: readIndexes(1), state: readIndexes(), idle: readIndexes(),
};
/** The owner is a context and the item is one of `allNodes`. */
export const sampleRows = readRows();
/** Likewise, of the event heap-live; but all of the weight is there as each of the ticks ends. */
export const blockRows = readRows();
/** The owner is a process and the item is a counter. */
export const readingRows = readRows();
/** For each of `allNodes` that a wait ends in, which of `profile.waitPlaces` it is at. */
export const waitPlaceOf = readIndexes();

/** @typedef {typeof sampleRows} Rows */

/**
 * The part of a row that lies in a range of ticks, from 0 to 1.
 * @param {Rows} rows
 * @param {number} row
 * @param {number} from
 * @param {number} until
 */
export function partWithin(rows, row, from, until) {
  const end = rows.last[row] + 1;
  return Math.max(0, Math.min(end, until) - Math.max(end - rows.length[row], from)) / rows.length[row];
}

/** The event heap-live, or -1. */
export const LIVE_EVENT = profile.events.findIndex(({kind}) => kind === 'heap-live');

/** @param {number} fn */
export function isStateMarker(fn) {
  return functions.tone[fn] >= TONE.state;
}
