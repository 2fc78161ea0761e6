// The source text around the chosen line, with each line's share of the selection.
import {profile, sites} from './data.js';
import {byId, make, withBar} from './dom.js';
import {makeHeading} from './names.js';
import {sums} from './sums.js';
import {sumLines} from './tables.js';
import {percentText} from './text.js';

/** Lines further than this from the chosen one are left out. */
const SOURCE_REACH = 400;

/** @param {number} chosen A site with a line. */
export function drawSource(chosen) {
  const file = profile.files[sites.file[chosen]];
  const {self, total} = sumLines();
  /** @type {Map<number, {self: number, total: number}>} */
  const amounts = new Map();
  sites.file.forEach((index, site) => {
    if (index !== sites.file[chosen] || !total[site] || !sites.line[site]) return;
    const before = amounts.get(sites.line[site]) ?? {self: 0, total: 0};
    // Functions that share a line may call each other, so their totals cannot be added.
    const lineSelf = before.self + self[site];
    amounts.set(sites.line[site], {self: lineSelf, total: Math.max(before.total, total[site], lineSelf)});
  });
  const numbers = [...new Set([...Object.keys(file.text).map(Number), ...amounts.keys()])]
    .filter((number) => Math.abs(number - sites.line[chosen]) <= SOURCE_REACH).sort((a, b) => a - b);
  const whole = sums.total[0];
  const share = (value = 0) => withBar(make('span', 'barred', value ? percentText(value, whole) : ''), value, whole);
  const lines = numbers.map((number, i) => {
    const line = make('div', 'source-line', share(amounts.get(number)?.self), share(amounts.get(number)?.total),
      make('span', 'muted', `${number}`), make('span', '', file.text[number] ?? ''));
    line.classList.toggle('gap', i > 0 && number > numbers[i - 1] + 1);
    line.classList.toggle('chosen', number === sites.line[chosen]);
    return line;
  });
  byId('source-title').replaceChildren(
    ...makeHeading(sites.fn[chosen]),
    Object.assign(make('p', 'muted clamped', file.path), {title: file.path}),
    ...(file.problem ? [make('p', 'warning', `This file ${file.problem}.`)] : []),
    make('div', 'source-line muted', ...['Self', 'Total', 'Line', ''].map((title) => make('span', '', title))));
  byId('source').style.setProperty('--digits', `${Math.max(4, `${numbers.at(-1) ?? ''}`.length)}`);
  const panel = byId('source-text');
  panel.replaceChildren(...lines);
  const line = lines[numbers.indexOf(sites.line[chosen])];
  panel.scrollTop = line ? line.offsetTop - panel.clientHeight / 2 : 0;
}
