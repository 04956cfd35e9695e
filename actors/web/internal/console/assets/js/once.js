// Makes one gesture one write. A write may be done before a double click's second click, or before a held key repeats.

function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

addEventListener('click', (event) => {
  if (event.detail > 1 && event.target.closest('button.writes')) swallow(event);
}, { capture: true });

addEventListener('keydown', (event) => {
  const typesALine = event.target.matches('textarea') && !event.ctrlKey && !event.metaKey;
  if (event.repeat && event.key === 'Enter' && !typesALine) swallow(event);
}, { capture: true });
