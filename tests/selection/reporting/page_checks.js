// Checks of the visible text of a rendered page. Evaluates to a function that returns a list of violations.
() => {
  const MIN_CONTRAST = 4.5; // WCAG 2 level AA.
  const TOLERANCE = 0.5; // Pixels.
  const LEADING_FRACTION = 0.2; // Of a text's box, which has no ink above and below the glyphs.

  function listVisibleTexts() {
    const walker = document.createTreeWalker(document.querySelector("dialog[open]") ?? document.body, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) {
      const { parentElement: element, data } = walker.currentNode;
      if (!data.trim() || !element.checkVisibility()) continue;
      const range = document.createRange();
      range.selectNodeContents(walker.currentNode);
      const box = (element instanceof SVGElement ? element : range).getBoundingClientRect();
      if (box.width) texts.push({ element, node: walker.currentNode, box, text: data.trim().slice(0, 60) });
    }
    return texts;
  }

  const listAncestors = (element) => (element ? [element, ...listAncestors(element.parentElement)] : []);

  // Return the box of the glyphs. The leading of rotated text is at its sides.
  function trimLeading({ element, box }) {
    const isRotated = element instanceof SVGElement && Math.abs(element.getScreenCTM().b) > 0.1;
    const [x, y] = isRotated ? [LEADING_FRACTION * box.width, 0] : [0, LEADING_FRACTION * box.height];
    return { left: box.left + x, right: box.right - x, top: box.top + y, bottom: box.bottom - y };
  }

  // Text must lie inside its <svg>, and within the width of every block. Only <nav> may scroll sideways.
  function isClipped(entry) {
    const ink = trimLeading(entry);
    return !entry.element.closest("nav") && listAncestors(entry.element).some((ancestor) => {
      const isSvg = ancestor instanceof SVGSVGElement;
      if (!isSvg && (ancestor instanceof SVGElement || getComputedStyle(ancestor).display === "inline")) return false;
      const { left, right, top, bottom } = ancestor.getBoundingClientRect();
      const verticalExcess = isSvg ? Math.max(top - ink.top, ink.bottom - bottom) : 0;
      return Math.max(left - ink.left, ink.right - right, verticalExcess) > TOLERANCE;
    });
  }

  function findOverlaps(texts) {
    const labels = texts.filter(({ element }) => element instanceof SVGElement).map((entry) => ({ ...entry, ...trimLeading(entry) }));
    return labels.flatMap((a, index) => labels.slice(index + 1)
      .filter((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
      .map((b) => `overlap: ${a.text} | ${b.text}`));
  }

  // Return the ordinary words of table cells that wrap onto a second line. Longer ones may break.
  function findBrokenWords({ element, node }) {
    return [...(element.closest("td, th") ? node.data.matchAll(/\b[a-z]{2,11}\b/gi) : [])].flatMap(({ 0: word, index }) => {
      const range = document.createRange();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      return new Set([...range.getClientRects()].map(({ top }) => top)).size > 1 ? [`broken: ${word}`] : [];
    });
  }

  // Return [red, green, blue], or null if `color` is not opaque.
  function parseColor(color) {
    return color.startsWith("rgb(") ? color.match(/[\d.]+/g).map(Number) : null;
  }

  function computeLuminance(channels) {
    const [red, green, blue] = channels.map((value) => (value <= 10.31 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  // Return the fill of the topmost SVG shape under the text, or else the nearest background color.
  function findBackground({ element, box }) {
    const center = new DOMPoint(box.x + box.width / 2, box.y + box.height / 2);
    const shapes = [...(element.closest("svg")?.querySelectorAll("path:not(defs *)") ?? [])].reverse();
    const fills = shapes
      .filter((shape) => shape.isPointInFill(center.matrixTransform(shape.getScreenCTM().inverse())))
      .map((shape) => getComputedStyle(shape).fill);
    const backgrounds = listAncestors(element).map((ancestor) => getComputedStyle(ancestor).backgroundColor);
    return [...fills, ...backgrounds].map(parseColor).find(Boolean);
  }

  function computeContrast(entry) {
    const style = getComputedStyle(entry.element);
    const foreground = parseColor(entry.element instanceof SVGElement ? style.fill : style.color);
    const luminances = [foreground, findBackground(entry)].map(computeLuminance);
    return (Math.max(...luminances) + 0.05) / (Math.min(...luminances) + 0.05);
  }

  const texts = listVisibleTexts();
  const overflowing = [...document.querySelectorAll("html, dialog[open], .scroll")].filter((element) => element.scrollWidth > element.clientWidth);
  return [
    ...overflowing.map((element) => `overflow: ${element.tagName} ${element.innerText.slice(0, 60)}`),
    ...texts.filter(isClipped).map(({ text }) => `clipped: ${text}`),
    ...texts.flatMap(findBrokenWords),
    ...findOverlaps(texts),
    ...texts.filter((entry) => computeContrast(entry) < MIN_CONTRAST).map(({ text }) => `contrast: ${text}`),
  ];
}
