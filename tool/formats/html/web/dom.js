// Elements, canvases and the tooltip. Names reach the document only through `make` and textContent, as
// text nodes: nothing on the page parses a string as markup.
import {percentText} from './text.js';

/** @typedef {string | Node} Content */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {Content[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {Content[]} children
 */
export function makeButton(className, action, ...children) {
  const button = make('button', className, ...children);
  button.addEventListener('click', action);
  return button;
}

/** @param {string} colour */
export function makeSwatch(colour) {
  const swatch = make('span', 'swatch');
  swatch.style.background = colour;
  return swatch;
}

/**
 * Sets the length of an element's bar.
 * @param {HTMLElement} element
 * @param {number} part
 * @param {number} whole
 */
export function withBar(element, part, whole) {
  element.style.setProperty('--share', `${whole ? 100 * part / whole : 0}%`);
  return element;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function makeShare(part, whole) {
  return make('span', 'share', percentText(part, whole));
}

/**
 * Replaces an element's children. If the keyboard was on one of its buttons, it stays in that place.
 * @param {HTMLElement} element
 * @param {Content[]} children
 */
export function refill(element, children) {
  const place = [...element.querySelectorAll('button')].findIndex((button) => button === document.activeElement);
  element.replaceChildren(...children);
  const buttons = element.querySelectorAll('button');
  if (place >= 0) buttons[Math.min(place, buttons.length - 1)]?.focus({preventScroll: true});
}

/** @param {string} name A variable of page.css. */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} key Of one of STATES. */
export function stateColour(key) {
  return themed(key) || themed('other');
}

/** @param {string} [style] */
export function canvasFont(style = '') {
  return `${style} 11.5px ${getComputedStyle(document.body).fontFamily}`;
}

/**
 * Clears a canvas and sizes it, in CSS pixels.
 * @param {string} id
 * @param {number} width
 * @param {number} height
 */
export function freshCanvas(id, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = canvasFont();
  pen.textBaseline = 'middle';
  // Without ligatures, which would make the x of an address a multiplication sign.
  Object.assign(pen, {textRendering: 'optimizeSpeed'});
  return pen;
}

/**
 * As much of `text` as fits, or nothing where too little would.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} width
 */
export function fitText(pen, text, width) {
  const full = pen.measureText(text).width;
  if (full <= width) return text;
  for (let length = Math.floor(text.length * width / full); length >= 2; length -= 1 + (length >> 4)) {
    const cut = `${text.slice(0, length)}…`;
    if (pen.measureText(cut).width <= width) return cut;
  }
  return '';
}

/**
 * Shows lines beside the pointer, or hides the tooltip if there are none.
 * @param {MouseEvent} event
 * @param {Content[]} lines
 */
export function showTip(event, lines) {
  const tip = byId('tip');
  tip.hidden = !lines.length;
  tip.replaceChildren(...lines.map((line) => make('div', '', line)));
  tip.style.left = '0';
  const {offsetWidth: width, offsetHeight: height} = tip;
  const below = event.clientY + 18;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 8))}px`;
  tip.style.top = `${below + height < innerHeight ? below : Math.max(0, event.clientY - height - 10)}px`;
}

/**
 * Runs the action for a key pressed in `element`, and keeps that key from doing anything else. An
 * action that returns false has declined.
 * @param {HTMLElement} element
 * @param {Record<string, (event: KeyboardEvent) => boolean | void>} actions
 */
export function onKeys(element, actions) {
  element.addEventListener('keydown', (event) => {
    const chord = (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState('AltGraph');
    if (chord || !actions[event.key] || actions[event.key](event) === false) return;
    event.preventDefault();
    event.stopPropagation();
  });
}
