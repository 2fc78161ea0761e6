// A sortable table that shows its first rows, and more on request.
import {byId, make, makeButton, makeShare, onKeys, withBar} from './dom.js';
import {change, state} from './state.js';
import {sums} from './sums.js';
import {countText, valueText} from './text.js';

const ROWS_AT_A_TIME = 100;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {'amount' | 'number' | 'word' | 'name' | 'place' | 'code' | 'prose'} kind An amount is a share of the
 *   selection, and prose may take several lines.
 * @property {(row: Row) => number | string} value
 * @property {(value: number) => string} [format] For a number.
 * @property {(row: Row) => Node} [draw] In place of the value's text.
 */

/** @template Row */
export class Table {
  /**
   * @param {string} id
   * @param {Column<Row>[]} columns It is sorted by the first, at first.
   * @param {(row: Row, gesture?: string) => void} choose
   * @param {(row: Row) => boolean} isChosen
   */
  constructor(id, columns, choose, isChosen) {
    this.columns = columns;
    this.choose = choose;
    this.isChosen = isChosen;
    /** @type {Row[]} */
    this.rows = [];
    this.limit = ROWS_AT_A_TIME;
    this.headings = columns.map((column) => make('th', column.kind === 'code' ? '' : column.kind,
      makeButton('', () => this.sortBy(column), column.title)));
    this.body = make('tbody', '');
    this.more = makeButton('', () => this.showMore());
    const footer = make('td', '', this.more);
    footer.setAttribute('colspan', `${columns.length}`);
    byId(id).setAttribute('role', 'grid');
    const head = make('thead', '', make('tr', '', ...this.headings));
    byId(id).append(head, this.body, make('tfoot', '', make('tr', '', footer)));
    onKeys(this.body, {
      ArrowDown: () => this.step(1),
      ArrowUp: () => this.step(-1),
      PageDown: () => this.step(15),
      PageUp: () => this.step(-15),
      Home: () => this.step(-Infinity),
      Enter: () => this.step(0),
    });
  }

  order() {
    const named = this.columns.find(({title}) => state.sort.replace(/^-/, '') === title.toLowerCase());
    const sortedBy = named ?? this.columns[0];
    const reversed = named !== undefined && state.sort.startsWith('-');
    return {sortedBy, reversed, descending: ['amount', 'number'].includes(sortedBy.kind) !== reversed};
  }

  /** @param {Row[]} rows */
  show(rows) {
    const {sortedBy, descending} = this.order();
    const {value} = sortedBy;
    const sign = descending ? -1 : 1;
    this.rows = rows.sort((a, b) => {
      const x = value(a);
      const y = value(b);
      return x < y ? -sign : x > y ? sign : 0;
    });
    const order = descending ? 'descending' : 'ascending';
    this.columns.forEach((column, i) => {
      if (column === sortedBy) this.headings[i].setAttribute('aria-sort', order);
      else this.headings[i].removeAttribute('aria-sort');
    });
    const focused = this.body.contains(document.activeElement);
    this.body.replaceChildren(...rows.slice(0, this.limit).map((row) => {
      const line = make('tr', '', ...this.columns.map((column) => tableCell(column, row)));
      line.addEventListener('click', () => this.choose(row));
      return line;
    }));
    this.more.hidden = rows.length <= this.limit;
    this.more.textContent = `Show more of ${countText(rows.length)}`;
    this.markChosen();
    if (focused) this.focus();
  }

  /** The chosen row, or else the first, is the table's one stop for the Tab key. */
  markChosen() {
    const lines = this.lines();
    const chosen = lines.findIndex((_, i) => this.isChosen(this.rows[i]));
    lines.forEach((line, i) => {
      line.setAttribute('aria-selected', `${i === chosen}`);
      line.tabIndex = i === Math.max(chosen, 0) ? 0 : -1;
    });
  }

  lines() {
    return [...this.body.querySelectorAll('tr')];
  }

  focus() {
    this.lines().find((line) => line.tabIndex === 0)?.focus();
  }

  /** @param {Column<Row>} column */
  sortBy(column) {
    const {sortedBy, reversed} = this.order();
    change({sort: (column === sortedBy && !reversed ? '-' : '') + column.title.toLowerCase()});
  }

  showMore() {
    this.limit *= 2;
    this.show(this.rows);
  }

  /** @param {number} distance */
  step(distance) {
    const from = this.lines().findIndex((line) => line === document.activeElement);
    const to = Math.max(0, Math.min(from + distance, this.rows.length - 1));
    if (to >= this.limit) this.showMore();
    this.choose(this.rows[to], 'arrows');
    this.lines()[to]?.focus();
  }
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function tableCell(column, row) {
  if (column.draw) return make('td', column.kind, column.draw(row));
  const value = column.value(row);
  if (typeof value === 'string') return Object.assign(make('td', column.kind, value), {title: value});
  if (column.kind !== 'amount') return make('td', column.kind, (column.format ?? countText)(value));
  if (!value) return make('td', 'amount');
  const whole = sums.total[0];
  const cell = make('td', 'amount barred', make('span', 'muted', valueText(value)), ' ', makeShare(value, whole));
  return withBar(cell, value, whole);
}
