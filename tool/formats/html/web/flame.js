// The flame graph: a canvas the size of its window, redrawn as the graph scrolls under it.
import {boxAt, childrenOf, isInlined, pathOf, rootBox, samplesIn, statesIn} from './boxes.js';
import {STATES, TONE, functions} from './data.js';
import {
  byId, canvasFont, fitText, freshCanvas, make, makeSwatch, onKeys, showTip, stateColour, themed,
} from './dom.js';
import {found, passesSearch} from './search.js';
import {change, isZoomed, state} from './state.js';
import {sums} from './sums.js';
import {moduleText, nameText, percentText, plural, scopeEnds, valueText} from './text.js';

/** @typedef {import('./boxes.js').Box} Box */

const ROW_HEIGHT = 19;
const MIN_BOX_WIDTH = 1.5;
const MIN_TEXT_WIDTH = 24;
const STATES_IN_TIP = 4;
/** By tone, up to TONE.state. */
const SATURATIONS = [92, 78, 34, 45, 0];

const flameScroll = byId('flame-scroll');
let flameRoot = rootBox(false, []).root;
/** @type {Box | null} The box of the opposite graph whose samples this one shows. */
let flameWithin = null;
let zoomed = flameRoot;
/** Where the keyboard is. */
let cursor = flameRoot;
/** @type {Box | undefined} */
let hovered;
/**
 * For each depth. With `rest`, a place stands for its box and all narrower siblings.
 * @type {{box: Box, left: number, width: number, rest: boolean}[][]}
 */
let flameRows = [];

/** Returns a function that gives each function's colour in the current theme. */
function boxPalette() {
  const light = Number(themed('box-light'));
  const stateColours = STATES.map(({key}) => stateColour(key));
  const plain = `hsl(40 6% ${light + 10}%)`;
  return (/** @type {number} */ fn) => {
    const tone = functions.tone[fn] ?? TONE.marker;
    if (tone === TONE.marker) return plain;
    return stateColours[tone - TONE.state] ?? `hsl(${functions.hue[fn]} ${SATURATIONS[tone]}% ${light}%)`;
  };
}

function layOutFlame() {
  const width = flameScroll.clientWidth;
  const scale = width / zoomed.total;
  flameRows = [];
  for (let box = zoomed.parent; box; box = box.parent) flameRows[box.depth] = [{box, left: 0, width, rest: false}];
  /** @type {(box: Box, total: number, rest: boolean) => void} */
  const place = (box, total, rest) => {
    (flameRows[box.depth] ??= []).push({box, left: (box.offset - zoomed.offset) * scale, width: total * scale, rest});
  };
  const pending = zoomed.total ? [zoomed] : [];
  for (const box of pending) {
    place(box, box.total, false);
    const children = childrenOf(box);
    for (const child of children) {
      if (child.total * scale < MIN_BOX_WIDTH) {
        const last = children[children.length - 1];
        place(child, last.offset + last.total - child.offset, true);
        break;
      }
      pending.push(child);
    }
  }
  byId('flame-extent').style.height = `${flameRows.length * ROW_HEIGHT}px`;
}

function paintFlame() {
  const {clientWidth, clientHeight, scrollTop} = flameScroll;
  const pen = freshCanvas('flame', clientWidth, Math.min(clientHeight, flameRows.length * ROW_HEIGHT));
  const colourOf = boxPalette();
  const [dark, text, faint] = ['box-text', 'text', 'line'].map(themed);
  const fonts = [canvasFont(), canvasFont('italic')];
  const first = Math.floor(scrollTop / ROW_HEIGHT);
  const keyboard = flameScroll.matches(':focus-visible');
  pen.strokeStyle = text;
  pen.lineWidth = 1.5;
  flameRows.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 1).forEach((row, i) => {
    const top = (first + i) * ROW_HEIGHT - scrollTop;
    for (const {box, left, width, rest} of row) {
      const dimmed = !rest && (found.functions ? !passesSearch(box.fn) : box.depth < zoomed.depth);
      const drawn = width > 3 ? width - 1 : width * 0.75;
      pen.globalAlpha = dimmed ? 0.25 : 1;
      pen.fillStyle = rest ? faint : colourOf(box.fn);
      pen.fillRect(left, top, drawn, ROW_HEIGHT - 1);
      pen.globalAlpha = 1;
      if (rest) continue;
      const outlined = box === hovered || (keyboard && box === cursor);
      if (outlined) pen.strokeRect(left + 0.75, top + 0.75, drawn - 1.5, ROW_HEIGHT - 2.5);
      if (width < MIN_TEXT_WIDTH) continue;
      pen.font = fonts[Number(isInlined(box))];
      pen.fillStyle = dimmed ? text : dark;
      pen.fillText(fitName(pen, boxName(box), width - 8), left + 4, top + ROW_HEIGHT / 2);
    }
  });
}

/**
 * Where a name does not fit, its outer scopes go first, so that the function's own name survives.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} width
 */
function fitName(pen, name, width) {
  let shorter = name;
  for (const end of scopeEnds(name)) {
    if (pen.measureText(shorter).width <= width) return shorter;
    shorter = name.slice(end + 2);
  }
  return fitText(pen, shorter, width);
}

/** @param {Box} box */
function boxName(box) {
  if (box.parent) return nameText(box.fn);
  if (!flameWithin) return 'all';
  const path = pathOf(flameWithin).map(nameText);
  return state.inverted ? `all under ${path.pop()}` : `all that ends in ${path.join(' < ')}`;
}

/** @param {Box} box */
function boxAmount(box) {
  return `${valueText(box.total)}, ${percentText(box.total, sums.total[0])}`;
}

/** @param {Box} box */
function boxTip(box) {
  const inZoom = (zoomed.parent || flameWithin) && box.depth > zoomed.depth;
  const ofZoom = inZoom ? `, ${percentText(box.total, zoomed.total)} of the zoom` : '';
  const origin = [moduleText(box.fn), isInlined(box) ? 'inlined' : '', plural(samplesIn(box), 'sample')];
  const states = statesIn(box).slice(0, STATES_IN_TIP).map(([fn, part]) => `${valueText(part)} of it ${nameText(fn)}`);
  return [boxName(box), boxAmount(box) + ofZoom, ...states, make('span', 'muted', origin.filter(Boolean).join(' · '))];
}

/** @param {MouseEvent} event */
function placeUnder(event) {
  const row = flameRows[Math.floor((event.offsetY + flameScroll.scrollTop) / ROW_HEIGHT)];
  return row?.find(({left, width}) => event.offsetX >= left && event.offsetX < left + width);
}

/** @param {Box} box */
function zoomOf(box) {
  return state.inverted ? {invertedZoom: pathOf(box)} : {zoom: pathOf(box)};
}

/** @param {Box | null | undefined} box */
function moveCursor(box) {
  if (!box) return;
  cursor = box;
  const top = box.depth * ROW_HEIGHT;
  flameScroll.scrollTop = Math.max(top + ROW_HEIGHT - flameScroll.clientHeight, Math.min(flameScroll.scrollTop, top));
  // Leaving the zoomed box, upward or sideways, takes the zoom along.
  change(box.depth <= zoomed.depth && box !== zoomed ? {fn: box.fn, ...zoomOf(box)} : {fn: box.fn}, 'arrows');
}

/** @param {number} step */
function moveAlongRow(step) {
  const siblings = cursor.parent ? childrenOf(cursor.parent) : [];
  const row = (flameRows[cursor.depth] ?? []).filter(({rest}) => !rest).map(({box}) => box);
  const beyond = row.filter((box) => Math.sign(box.offset - cursor.offset) === step);
  moveCursor(siblings[siblings.indexOf(cursor) + step] ?? beyond[step > 0 ? 0 : beyond.length - 1]);
}

/** @param {Box} box */
function zoomTo(box) {
  cursor = box;
  change({...(box.parent ? zoomOf(box) : {zoom: [], invertedZoom: []}), fn: box.fn});
}

/** The sums have changed, or the zoom of the opposite graph. */
export function rebuildFlame() {
  const turned = state.inverted !== Boolean(flameRoot.leaves);
  ({root: flameRoot, within: flameWithin} = rootBox(state.inverted, state.inverted ? state.zoom : state.invertedZoom));
  cursor = boxAt(flameRoot, turned ? [] : pathOf(cursor));
}

export function drawFlame() {
  zoomed = boxAt(flameRoot, state.inverted ? state.invertedZoom : state.zoom);
  // The zoom also comes from the address, and the cursor must stay in sight.
  let above = cursor;
  while (above.parent && above !== zoomed) above = above.parent;
  if (above !== zoomed) cursor = zoomed;
  byId('flame-status').textContent = cursor.parent ? `${boxName(cursor)}: ${boxAmount(cursor)}` :
    `${state.inverted ? 'Callers' : 'Callees'} are below. Click a box to zoom.`;
  const colourOf = boxPalette();
  byId('tones').replaceChildren(...['Program', 'Libraries', 'C and C++ runtime', 'In no file'].flatMap((name, tone) => {
    const example = functions.tone.indexOf(tone);
    return example < 0 ? [] : [make('span', '', makeSwatch(colourOf(example)), name)];
  }));
  layOutFlame();
  paintFlame();
}

export function setUpFlame() {
  const canvas = byId('flame');
  /** @type {import('./dom.js').Content[]} */
  let tip = [];
  canvas.addEventListener('mousemove', (event) => {
    const place = placeUnder(event);
    const box = place?.rest ? undefined : place?.box;
    if (box !== hovered) {
      hovered = box;
      tip = box ? boxTip(box) : [];
      paintFlame();
    }
    showTip(event, place?.rest ? ['Functions too narrow to draw', 'Click to zoom to the widest.'] : tip);
  });
  canvas.addEventListener('mouseleave', (event) => {
    hovered = undefined;
    showTip(event, tip = []);
    paintFlame();
  });
  canvas.addEventListener('click', (event) => {
    const place = placeUnder(event);
    if (place) zoomTo(place.box);
  });
  for (const type of ['scroll', 'focus', 'blur']) flameScroll.addEventListener(type, paintFlame);
  new ResizeObserver(() => flameScroll.clientWidth && drawFlame()).observe(flameScroll);
  byId('unzoom').addEventListener('click', () => zoomTo(flameRoot));
  onKeys(flameScroll, {
    ArrowUp: () => moveCursor(cursor.parent),
    ArrowDown: () => moveCursor(childrenOf(cursor)[0]),
    ArrowLeft: () => moveAlongRow(-1),
    ArrowRight: () => moveAlongRow(1),
    Enter: () => zoomTo(cursor),
    Escape: () => (cursor !== flameRoot || isZoomed()) && zoomTo(flameRoot),
  });
}
