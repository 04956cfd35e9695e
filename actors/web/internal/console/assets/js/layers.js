// Gives each box of a diagram a column and a row, so that changes flow to the right and no line crosses a box.

/** Returns the nodes so that each follows those that feed it, with its column. A cycle is cut where it is met. */
function ordered(nodes) {
  const placed = new Set();
  const place = (node) => {
    if (placed.has(node)) return;
    node.column = Math.max(-1, ...node.from.filter((from) => placed.has(from)).map(({ column }) => column)) + 1;
    placed.add(node);
    for (const next of node.to) if (next.from.every((from) => placed.has(from))) place(next);
  };
  nodes.filter(({ from }) => from.length === 0).forEach(place);
  nodes.forEach(place);
  return [...placed];
}

/**
 * Takes nodes as {from, to}, sets their column and row, and returns them in reading order. A row holds one chain,
 * and is empty to the left of that, where lines can pass. Nodes with no lines fill rows of perRow at the end.
 * With a perRow of 1, every node has a row of its own.
 */
export function layOut(nodes, perRow) {
  const alone = ({ from, to }) => from.length + to.length === 0;
  const joined = ordered(nodes.filter((node) => !alone(node)));
  let row = -1;
  joined.forEach((node, i) => {
    const continues = perRow > 1 && node.from.includes(joined[i - 1]) && node.from.every(({ column }) => column === node.column - 1);
    if (!continues) row++;
    node.row = row;
  });
  const rest = nodes.filter(alone);
  rest.forEach((node, i) => Object.assign(node, { column: i % perRow, row: row + 1 + Math.floor(i / perRow) }));
  return [...joined, ...rest];
}
