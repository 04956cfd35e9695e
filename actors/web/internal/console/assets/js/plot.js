// Draws rates of change over time.

import { element, svg } from './dom.js';
import { plotSpan } from './limits.js';
import { duration, rate } from './quantities.js';

/** Returns the least of 1, 2, 4, 6, 8, 10, 20 and so on that no rate is above. */
function ceiling(rates) {
  const peak = Math.max(1, ...rates.map(({ perSecond }) => perSecond));
  const power = 10 ** Math.floor(Math.log10(peak));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= peak);
}

/** Returns a chart of the last span milliseconds, which stretches to fill its place. */
function chart(rates, span, top) {
  const now = rates.at(-1)?.to;
  const x = (time) => Math.max(100 - (now - time) * 100 / span, 0).toFixed(2);
  // A rate is the mean between two polls. If they are far apart, all that is known is a level line.
  const points = rates.flatMap(({ from, to, perSecond }, i) => {
    const y = (100 - perSecond * 100 / top).toFixed(2);
    return (i === 0 || to - from > 5000 ? [from, to] : [to]).map((time) => `${x(time)},${y}`);
  }).join(' ');
  const made = svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none', class: 'chart', 'aria-hidden': true });
  if (points) made.append(svg('polygon', { points: `${x(rates[0].from)},100 ${points} 100,100` }), svg('polyline', { points }));
  return made;
}

export function sparkline(rates) {
  const recent = rates.slice(-30);
  const span = Math.max(recent.at(-1)?.to - recent[0]?.from, 1);
  return chart(recent, span, ceiling(recent));
}

/** Draws a plot with axes in a box, and says in reading what the rate is now, or under the pointer. */
export class Plot {
  #box;
  #reading;
  #rates = [];
  #pointer = null; // how far across the chart it is, from 0 to 1

  constructor(box, reading) {
    this.#box = box;
    this.#reading = reading;
    box.role = 'img';
    box.addEventListener('pointermove', (event) => {
      const { left, width } = box.querySelector('.area').getBoundingClientRect();
      this.#pointer = Math.min(Math.max((event.clientX - left) / width, 0), 1);
      this.show(this.#rates);
    });
    box.addEventListener('pointerleave', () => {
      this.#pointer = null;
      this.show(this.#rates);
    });
  }

  show(rates) {
    this.#rates = rates;
    const now = rates.at(-1)?.to;
    // The plot starts short, so that the first seconds are more than a sliver.
    const span = [plotSpan / 4, plotSpan / 2].find((short) => !(now - rates[0]?.from > short)) ?? plotSpan;
    const top = ceiling(rates);
    const area = element('div', 'area', chart(rates, span, top));
    const pointed = this.#pointer === null ? undefined : rates.find(({ to }) => to >= now - (1 - this.#pointer) * span);
    if (pointed) {
      area.append(element('div', 'rule'));
      area.lastChild.style.right = `${(now - pointed.to) * 100 / span}%`;
    }
    const labels = (className, texts) => element('div', className, ...texts.map((text) => element('span', '', text)));
    this.#box.replaceChildren(
      labels('rates', [top, top / 2, 0].map(rate)),
      area,
      labels('times', [`${duration(span)} ago`, `${duration(span / 2)} ago`, 'now']),
    );

    const read = pointed ?? rates.at(-1);
    const when = read?.to < now ? `, ${Math.round((now - read.to) / 1000)} s ago` : '';
    this.#reading.replaceChildren(...read ? [element('b', '', rate(read.perSecond)), ` changes a second${when}`] : ['measuring…']);
    this.#box.ariaLabel = `Throughput: ${this.#reading.textContent}`;
  }
}
