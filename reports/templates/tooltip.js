// Tooltips that show a chart's exact values on hover, tap and key press.
//
// A tooltip source identifies its data points by index, and implements:
//   findNearest(x, y)          the index of the point nearest to a position
//   moveIndex(index, offset)   the index `offset` points from `index`, which is null at first
//   getLines(index)            the title, then one line per value
//   getCursor(index)           the cursor line, as {x, top, bottom}
// Positions are in pixels from the top left of the container.

const KEY_OFFSETS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

// Add a tooltip for `source` to `container`, and return a function that hides it.
function attachTooltip(container, source) {
  const cursor = createElement("div", { class: "cursor", hidden: "" });
  const tooltip = createElement("div", { class: "tooltip", role: "status", hidden: "" });
  let currentIndex = null;

  function showTooltip(index) {
    currentIndex = index;
    cursor.hidden = tooltip.hidden = index === null;
    if (index === null) return;
    const [title, ...lines] = source.getLines(index);
    const { x, top, bottom } = source.getCursor(index);
    tooltip.replaceChildren(createElement("b", {}, title), ...lines.map((line) => createElement("div", {}, line)));
    cursor.style.cssText = `left:${x}px;top:${top}px;height:${bottom - top}px`;
    tooltip.style.cssText = "left:0"; // Measure it where it does not wrap.
    const preferredLeft = x > container.clientWidth / 2 ? x - tooltip.offsetWidth - 10 : x + 10;
    const left = clampValue(preferredLeft, 0, container.clientWidth - tooltip.offsetWidth);
    tooltip.style.cssText = `left:${left}px;top:${Math.min(top, container.clientHeight - tooltip.offsetHeight)}px`;
  }

  const hideTooltip = () => showTooltip(null);

  function handlePointer(event) {
    const bounds = container.getBoundingClientRect();
    showTooltip(source.findNearest(event.clientX - bounds.left, event.clientY - bounds.top));
  }

  container.append(cursor, tooltip);
  container.tabIndex = 0;
  container.setAttribute("role", "group");
  container.setAttribute("aria-description", "The arrow keys read its values.");
  container.addEventListener("pointermove", handlePointer);
  container.addEventListener("pointerdown", handlePointer);
  container.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hideTooltip());
  container.addEventListener("blur", hideTooltip);
  container.addEventListener("keydown", (event) => {
    const offset = KEY_OFFSETS[event.key];
    if (offset) showTooltip(source.moveIndex(currentIndex, offset));
    else if (event.key === "Escape" && currentIndex !== null) hideTooltip();
    else return;
    event.preventDefault();
  });
  return hideTooltip;
}

// Return the tooltip source of a pre-rendered SVG chart. `axesBounds` is keyed by the CSS class of each size.
function createStaticChartSource(container, { tooltips, axesBounds }) {
  const points = tooltips.flatMap((plotTooltips, plotIndex) => plotTooltips.map((point) => ({ ...point, plotIndex })));

  function measurePlots() {
    const visibleSvg = [...container.children].find((child) => child.className in axesBounds && child.offsetWidth);
    const { offsetWidth, offsetHeight } = visibleSvg;
    return axesBounds[visibleSvg.className].map(([left, bottom, width, height]) => ({
      left: left * offsetWidth,
      width: width * offsetWidth,
      bottom: (1 - bottom) * offsetHeight,
      height: height * offsetHeight,
    }));
  }

  function computeCursor({ x, y, plotIndex }, plotBounds) {
    const { left, width, bottom, height } = plotBounds[plotIndex];
    const [lower, upper] = y === null ? [bottom, bottom - height] : [bottom - y * height + 6, bottom - y * height - 6];
    return { x: left + x * width, top: upper, bottom: lower };
  }

  return {
    getLines: (index) => points[index].lines,
    getCursor: (index) => computeCursor(points[index], measurePlots()),
    moveIndex(index, offset) {
      if (!points.length) return null;
      return clampValue((index ?? (offset > 0 ? -1 : points.length)) + offset, 0, points.length - 1);
    },
    findNearest(x, y) {
      const plotBounds = measurePlots();
      let [nearestIndex, minDistance] = [null, Infinity];
      points.forEach((point, index) => {
        const cursor = computeCursor(point, plotBounds);
        const distance = Math.hypot(cursor.x - x, clampValue(y, cursor.top, cursor.bottom) - y);
        if (distance < minDistance) [nearestIndex, minDistance] = [index, distance];
      });
      return nearestIndex;
    },
  };
}
