// Elements for names and places, which may be of any length and must leave room for everything else.
import {profile, sites} from './data.js';
import {make} from './dom.js';
import {fileText, nameText, scopeEnds} from './text.js';

/** A name longer than this may not fit the lines that a heading has. */
const HEADING_CHARACTERS = 70;

/**
 * The file's name gives way before the line's number does.
 * @param {number} site
 */
export function makePlace(site) {
  if (!sites.line[site]) return make('span', 'place-text');
  const place = make('span', 'place-text', make('span', 'name', fileText(site)),
    make('span', 'line-number', `:${sites.line[site]}`));
  place.title = `${profile.files[sites.file[site]].path}:${sites.line[site]}`;
  return place;
}

/**
 * The scopes give way before the function's own name does.
 * @param {number} fn
 */
export function makeName(fn) {
  const name = nameText(fn);
  const end = scopeEnds(name).pop() ?? 0;
  const scopes = end ? [make('span', 'name scopes', name.slice(0, end))] : [];
  const element = make('span', 'function-text', ...scopes, make('span', 'name', name.slice(end)));
  element.title = profile.functions[fn];
  return element;
}

/**
 * A heading of a few lines at most, and the whole name on request where that is more.
 * @param {number} fn
 * @param {Node[]} beside
 */
export function makeHeading(fn, ...beside) {
  const whole = profile.functions[fn];
  const heading = make('h2', '', make('span', 'clamped', nameText(fn)), ...beside);
  if (whole === nameText(fn) && whole.length <= HEADING_CHARACTERS) return [heading];
  return [heading, make('details', 'whole-name', make('summary', 'more', 'Whole name'), make('div', 'code', whole))];
}
