// In a browser, a click on a box of an SVG flame graph zooms to it. The picture is whole without this.
const CHARACTER_WIDTH = 7.3;
/** Positions are written to three decimals. */
const ROUNDING = 0.002;

/** @param {Element} group */
function readBox(group) {
  const [, rect, text] = group.children;
  const [x, y, width] = ['x', 'y', 'width'].map((name) => Number(rect.getAttribute(name)));
  return {group, rect, text, x, y, width, name: group.getAttribute('data-name') ?? ''};
}

/**
 * @param {ReturnType<typeof readBox>[]} svgBoxes
 * @param {ReturnType<typeof readBox>} target
 */
function zoomSvg(svgBoxes, target) {
  const [whole] = svgBoxes;
  const scale = whole.width / target.width;
  for (const box of svgBoxes) {
    const left = Math.max(box.x, target.x);
    const overlap = Math.min(box.x + box.width, target.x + target.width) - left;
    box.group.setAttribute('display', overlap > ROUNDING ? 'inline' : 'none');
    if (overlap <= ROUNDING) continue;
    const x = whole.x + (left - target.x) * scale;
    const columns = Math.floor((overlap * scale - 6) / CHARACTER_WIDTH);
    box.group.setAttribute('opacity', box.y < target.y ? '0.5' : '1');
    box.rect.setAttribute('x', `${x}`);
    box.rect.setAttribute('width', `${overlap * scale}`);
    box.text.setAttribute('x', `${x + 3}`);
    const cut = columns < 3 ? '' : `${box.name.slice(0, columns - 1)}…`;
    box.text.textContent = box.name.length <= columns ? box.name : cut;
  }
}

for (const graph of document.querySelectorAll('.boxes')) {
  const svgBoxes = [...graph.children].map(readBox);
  for (const box of svgBoxes) box.group.addEventListener('click', () => zoomSvg(svgBoxes, box));
}
