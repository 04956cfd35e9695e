// A table that has elements only for the rows in view, so that its cost does not follow its length.

import { element, update } from './dom.js';
import { cells as cellsOf } from './json.js';
import { drawnColumns } from './limits.js';
import { counted } from './quantities.js';
import { shownText, shownValue } from './text.js';
import { isNumeric } from './types.js';

const rowHeight = 26; // as in data.css
const spareRows = 6;
const widestColumn = 84; // in characters: a cell's text, and its ellipsis
const flashTime = 900;

/**
 * show takes {columns, rows, view, follows, dropped, droppedAt, blank}:
 * view(row) gives {cells, before, changed, tone}, where cells are raw values, one for each column,
 * and before are those that an update replaced at the time changed. Or it gives {note}, a line of words.
 * With follows the table stays at its end, if it is there. dropped counts the rows that have left it at
 * the row droppedAt, or at the top. blank stands in for no rows.
 */
export class Grid {
  #box;
  #open;
  #content = { columns: [], rows: [] };
  #table = element('table', '');
  #body = element('tbody', 'rows');
  #above = element('tbody', 'gap', element('tr', ''));
  #below = element('tbody', 'gap', element('tr', ''));
  #blank = element('div', 'blank');
  #headings = [];
  #widths = [];
  #drawn = new Map(); // the elements of the rows in view
  #selected = null;
  #deferred = null; // while the table holds still, what it will show next
  #atEnd = true;
  #scrollTop = 0; // where the table was last put or seen, to tell the user's scrolling from its own

  /** open(row) is called for a row that is clicked, or chosen with the keyboard. */
  constructor(box, open) {
    this.#box = box;
    this.#open = open;
    box.tabIndex = 0;
    box.role = 'grid';
    this.#table.role = 'presentation';
    box.append(this.#table, this.#blank);
    this.#head([]);
    box.addEventListener('scroll', () => {
      this.#noteScrolling();
      this.#draw();
    });
    box.addEventListener('keydown', (event) => this.#press(event));
    box.addEventListener('pointerdown', (event) => {
      const pressed = event.target.closest('tr');
      this.#selected = [...this.#drawn].find(([, drawn]) => drawn === pressed)?.[0] ?? null;
      if (this.#selected && event.button === 0) this.#holdStill();
    });
    box.addEventListener('click', () => {
      if (this.#selected && getSelection().isCollapsed) open(this.#selected);
    });
    new ResizeObserver(() => box.checkVisibility() && this.show(this.#deferred ?? this.#content)).observe(box);
  }

  /** Forgets the scroll position and the selection, before other rows are shown. */
  clear() {
    this.show({ columns: [], rows: [] });
    this.#selected = null;
    this.#atEnd = true;
  }

  /** Where the table is scrolled to. It can be read while the table is hidden. */
  get place() {
    return { top: this.#scrollTop, atEnd: this.#atEnd };
  }

  set place({ top, atEnd }) {
    this.#draw(top);
    this.#box.scrollTop = top;
    this.#scrollTop = this.#box.scrollTop;
    this.#atEnd = atEnd;
  }

  /** Brings a row to the middle, and stays there. */
  reveal(index) {
    this.place = { top: Math.max(index * rowHeight - this.#box.clientHeight / 2, 0), atEnd: false };
  }

  show(content) {
    if (this.#deferred) {
      this.#deferred = content;
      return;
    }
    const box = this.#box;
    // A row's arrival, if it has one, outlasts updates, and so the selection does.
    const arrival = this.#selected?.arrival;
    if (arrival !== undefined) this.#selected = content.rows.find((row) => row.arrival === arrival) ?? null;
    this.#noteScrolling();
    const leftAbove = box.scrollTop >= (content.droppedAt ?? 0) * rowHeight;
    const dropped = leftAbove ? (content.dropped ?? 0) - (this.#content.dropped ?? 0) : 0;
    if (content.columns !== this.#content.columns) this.#head(content.columns);
    this.#content = content;
    this.#table.hidden = content.columns.length === 0;
    box.ariaRowCount = content.rows.length + 1;
    this.#blank.hidden = content.rows.length > 0;
    update(this.#blank, ...content.blank ?? []);
    const end = Math.max(content.rows.length * rowHeight + this.#table.tHead.offsetHeight - box.clientHeight, 0);
    const top = content.follows && this.#atEnd ? end : Math.min(box.scrollTop - Math.max(dropped, 0) * rowHeight, end);
    this.#draw(top);
    // New rows may have brought a scroll bar, which moves the end.
    if (content.follows && this.#atEnd) box.scrollTop = box.scrollHeight;
    else if (top !== box.scrollTop) box.scrollTop = top;
    this.#scrollTop = box.scrollTop;
  }

  // A row that was replaced under a pressed button would lose the click, or the text being selected.
  #holdStill() {
    this.#deferred ??= this.#content;
    const released = new AbortController();
    for (const type of ['pointerup', 'pointercancel', 'blur']) {
      addEventListener(type, () => {
        released.abort();
        setTimeout(() => { // after the click
          const content = this.#deferred ?? this.#content;
          this.#deferred = null;
          this.show(content);
        });
      }, { signal: released.signal });
    }
  }

  #noteScrolling() {
    const { scrollTop, scrollHeight, clientHeight } = this.#box;
    const atEnd = scrollHeight - scrollTop - clientHeight < rowHeight / 2;
    if (scrollTop !== this.#scrollTop) this.#atEnd = atEnd;
    this.#scrollTop = scrollTop;
  }

  #head(columns) {
    this.#headings = columns.slice(0, drawnColumns).map((column) => {
      const heading = element('th', classOf(column), shownText(column.name), element('small', '', shownText(column.type ?? '')));
      heading.role = 'columnheader';
      return heading;
    });
    this.#widths = columns.map(() => 0);
    this.#headings.forEach((heading, i) => {
      this.#widen(i, Math.max(widthOf(heading.firstChild), Math.min(widthOf(heading.lastChild), 24) * 0.85));
    });
    const undrawn = columns.length - drawnColumns;
    const rest = undrawn > 0 ? element('td', 'absent undrawn', `Open a row for ${counted(undrawn, 'more column')}`) : element('td', '');
    const row = element('tr', '', ...this.#headings, rest);
    row.role = 'row';
    this.#table.replaceChildren(element('thead', '', row), this.#above, this.#body, this.#below);
    this.#drawn.clear();
  }

  // Columns only ever widen, so that they hold still while rows come and go.
  #widen(i, characters) {
    const width = Math.min(characters, widestColumn);
    if (width <= this.#widths[i]) return;
    this.#widths[i] = width;
    this.#headings[i].style.width = `${width + 0.2}ch`;
  }

  #draw(top = this.#box.scrollTop) {
    const { rows } = this.#content;
    const box = this.#box;
    const first = Math.max(Math.min(Math.floor(top / rowHeight), rows.length) - spareRows, 0);
    const inView = rows.slice(first, first + Math.ceil(box.clientHeight / rowHeight) + 2 * spareRows);
    this.#drawn = new Map(inView.map((row) => [row, this.#drawn.get(row) ?? this.#row(row)]));
    this.#above.firstChild.style.height = `${first * rowHeight}px`;
    this.#below.firstChild.style.height = `${(rows.length - first - inView.length) * rowHeight}px`;

    // A row that stays is left in place, with any text that is selected in it.
    const wanted = new Set(this.#drawn.values());
    for (const old of [...this.#body.children]) if (!wanted.has(old)) old.remove();
    box.removeAttribute('aria-activedescendant');
    inView.forEach((row, i) => {
      const drawn = this.#drawn.get(row);
      if (this.#body.children[i] !== drawn) this.#body.insertBefore(drawn, this.#body.children[i] ?? null);
      drawn.ariaRowIndex = first + i + 2;
      drawn.ariaSelected = row === this.#selected;
      drawn.id = row === this.#selected ? `${box.id}-selected` : '';
      if (drawn.id) box.setAttribute('aria-activedescendant', drawn.id);
    });
  }

  #row(row) {
    const { cells, before, changed, tone, note } = this.#content.view(row);
    if (note) return this.#note(note);
    const recent = changed > 0 && performance.now() - changed < flashTime;
    const drawn = element('tr', tone);
    drawn.role = 'row';
    this.#content.columns.slice(0, drawnColumns).forEach((column, i) => {
      const cell = element('td', classOf(column), shownValue(column, cells[i]));
      cell.role = 'gridcell';
      if (before && before[i] !== cells[i]) cell.classList.add('differs', ...recent ? ['flash'] : []);
      this.#widen(i, widthOf(cell));
      drawn.append(cell);
    });
    if (recent && !before) drawn.classList.add('flash');
    drawn.append(element('td', ''));
    return drawn;
  }

  #note(words) {
    const cell = element('td', '', element('span', '', words));
    cell.role = 'gridcell';
    cell.colSpan = this.#headings.length + 1;
    const drawn = element('tr', 'omitted', cell);
    drawn.role = 'row';
    return drawn;
  }

  #press(event) {
    this.show(this.#content);
    const { rows } = this.#content;
    const box = this.#box;
    const at = rows.indexOf(this.#selected);
    if (event.key === 'Enter' && at >= 0) {
      event.preventDefault();
      this.#open(this.#selected);
      return;
    }
    const page = Math.max(Math.floor((box.clientHeight - this.#table.tHead.offsetHeight) / rowHeight), 1);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
    if (!step || rows.length === 0) return;
    event.preventDefault();
    const top = Math.ceil(box.scrollTop / rowHeight);
    const from = at >= 0 ? at : (step > 0 ? top - 1 : Math.min(top + page, rows.length));
    const to = Math.min(Math.max(from + step, 0), rows.length - 1);
    this.#selected = rows[to];
    box.scrollTop = Math.max(Math.min(box.scrollTop, to * rowHeight), (to + 1 - page) * rowHeight);
    this.#atEnd = event.key === 'End';
    this.#scrollTop = box.scrollTop;
    this.#draw();
  }
}

/** The view of a query's row. */
export const resultView = ({ raw, was, changed }) => ({ cells: cellsOf(raw), before: was && cellsOf(was), changed });

const classOf = (column) => `${isNumeric(column) ? 'number' : ''} ${column.className ?? ''}`.trim();

// In a fixed-width font, East Asian characters and emoji take two places.
function widthOf({ textContent: text }) {
  return text.length + (text.match(/[\u1100-\ud7ff\uf900-\uffef]/g)?.length ?? 0);
}
