// Selecting a range of time: by dragging, by marks, by keys, or by typing its ends.
import {LIVE_EVENT, profile} from './data.js';
import {byId, inputById, onKeys, showTip} from './dom.js';
import {keptMarks} from './lanes.js';
import {change, chosenRange, selectRange, spanOf, state} from './state.js';
import {secondsText, tickOfTime} from './text.js';
import {MARKS_HEIGHT, describePoint, laneAt, tickAtX, xOfTick} from './timeline.js';

/** A press that moves less than this is a click. */
const DRAG_PIXELS = 3;
/** The views follow a drag while an update takes less than this; otherwise they wait for its end. */
const LIVE_UPDATE_MS = 40;

/** @param {import('./state.js').Span | null} span */
function shadeAround(span) {
  const width = byId('plot').clientWidth;
  const [left, right] = (span ?? state.window).map((tick) => Math.max(0, Math.min(xOfTick(tick), width)));
  byId('shade-before').hidden = byId('shade-after').hidden = !span;
  byId('shade-before').style.width = `${left}px`;
  byId('shade-after').style.width = `${width - right}px`;
}

function timelineIsZoomed() {
  return state.window[1] - state.window[0] < profile.ticks;
}

function canZoomIn() {
  return state.range !== null && state.range.join() !== state.window.join();
}

export function toggleTimelineZoom() {
  change({window: canZoomIn() ? chosenRange() : [0, profile.ticks]});
}

export function drawRange() {
  shadeAround(state.range);
  byId('range-problem').textContent = '';
  ['from', 'until'].forEach((id, end) => {
    inputById(id).value = secondsText(chosenRange()[end]);
    inputById(id).removeAttribute('aria-invalid');
    inputById(id).classList.toggle('narrowed', state.range !== null);
  });
  byId('zoom-time').hidden = !canZoomIn() && !timelineIsZoomed();
  byId('zoom-time').textContent = canZoomIn() ? 'Zoom to range' : 'Whole timeline';
}

/**
 * Selects from the last mark at or before a tick to the next.
 * @param {number} tick
 */
function selectBetweenMarks(tick) {
  const ticks = keptMarks().map((mark) => Math.round(mark.tick));
  selectRange(ticks.filter((at) => at <= tick).pop() ?? 0, ticks.find((at) => at > tick) ?? profile.ticks);
}

/** @param {number} factor */
function scaleRange(factor) {
  const [from, until] = state.range ?? state.window;
  const half = Math.max((until - from) * factor, factor > 1 ? 3 : 1) / 2;
  selectRange((from + until) / 2 - half, (from + until) / 2 + half, 'range keys');
}

/** @param {number} direction */
function slideRange(direction) {
  const [from, until] = chosenRange();
  const step = Math.max(-from, Math.min(direction * Math.ceil((until - from) / 2), profile.ticks - until));
  selectRange(from + step, until + step, 'range keys');
}

function setUpDragging() {
  const plot = byId('plot');
  /** @type {{x: number, moved: boolean, live: boolean, gesture: string} | null} */
  let drag = null;
  const xOf = (/** @type {PointerEvent} */ event) => Math.max(0,
    Math.min(event.clientX - plot.getBoundingClientRect().left, plot.clientWidth));
  const yOf = (/** @type {PointerEvent} */ event) => event.clientY - plot.getBoundingClientRect().top;
  plot.addEventListener('pointerdown', (event) => {
    if (event.button) return;
    drag = {x: xOf(event), moved: false, live: true, gesture: `drag ${event.timeStamp}`};
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener('pointermove', (event) => {
    showTip(event, drag ? [] : describePoint(xOf(event), yOf(event)));
    if (!drag || !(drag.moved ||= Math.abs(xOf(event) - drag.x) >= DRAG_PIXELS)) return;
    const [from, until] = [drag.x, xOf(event)].sort((a, b) => a - b).map(tickAtX);
    const started = performance.now();
    if (drag.live) selectRange(from, until, drag.gesture);
    drag.live &&= performance.now() - started < LIVE_UPDATE_MS;
    shadeAround([from, until]);
  });
  plot.addEventListener('pointerup', (event) => {
    if (drag?.moved) selectRange(tickAtX(drag.x), tickAtX(xOf(event)), drag.gesture);
    else if (drag && yOf(event) < MARKS_HEIGHT) selectBetweenMarks(tickAtX(drag.x + DRAG_PIXELS));
    else if (drag && laneAt(yOf(event))?.highest) change({event: LIVE_EVENT, range: spanOf(0, tickAtX(drag.x))});
    else if (drag) change({range: null});
    drag = null;
  });
  plot.addEventListener('pointercancel', () => {
    drag = null;
    shadeAround(state.range);
  });
  plot.addEventListener('pointerleave', (event) => showTip(event, []));
}

/**
 * Takes a typed end as `--time` would: a time, a mark's name, or nothing for the run's own end.
 * @param {HTMLInputElement} field
 * @param {number} end 0 or 1.
 */
function takeTypedEnd(field, end) {
  const ends = [...chosenRange()];
  const text = field.value.trim();
  const mark = keptMarks().find(({name, tick}) => name === text && (!end || tick > ends[0]));
  ends[end] = text ? tickOfTime(text) : end * profile.ticks;
  if (Number.isNaN(ends[end]) && mark) ends[end] = mark.tick;
  const problem = Number.isNaN(ends[end]) ? 'Try 1.5, 500ms or a mark\'s name.' :
    !end && ends[0] >= profile.ticks ? `The run ends at ${secondsText(profile.ticks)} s.` :
      end && ends[1] <= 0 ? `The run starts at ${secondsText(0)} s.` : '';
  if (problem) {
    field.setAttribute('aria-invalid', 'true');
    byId('range-problem').textContent = problem;
    return;
  }
  // An end typed beyond the other one opens the range on that side.
  if (ends[0] >= ends[1]) ends[1 - end] = (1 - end) * profile.ticks;
  selectRange(ends[0], ends[1]);
}

export function setUpRange() {
  setUpDragging();
  byId('zoom-time').addEventListener('click', toggleTimelineZoom);
  ['from', 'until'].forEach((id, end) => {
    byId(id).addEventListener('change', () => takeTypedEnd(inputById(id), end));
    onKeys(byId(id), {
      Escape: () => {
        drawRange();
        byId('plot').focus();
      },
    });
  });
  onKeys(byId('plot'), {
    '+': () => scaleRange(0.5),
    '=': () => scaleRange(0.5),
    '-': () => scaleRange(2),
    'ArrowLeft': () => slideRange(-1),
    'ArrowRight': () => slideRange(1),
    '[': () => selectBetweenMarks(state.range ? Math.max(state.range[0] - 1, 0) : profile.ticks - 1),
    ']': () => selectBetweenMarks(state.range ? Math.min(state.range[1], profile.ticks - 1) : 0),
    'Escape': () => change({range: null, window: [0, profile.ticks]}),
  });
}
