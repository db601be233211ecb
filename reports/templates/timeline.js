// A zoomable time series chart. A step is an index into the timeline's times; steps are evenly spaced.

const MARGIN = { top: 8, right: 10, bottom: 24 }; // Pixels.
const MIN_VISIBLE_STEPS = 4;
const MAX_MARKED_POINTS = 30; // Lines with at most this many points have markers.
const MIN_DRAG_DISTANCE = 12; // Pixels.

// Inverse of delta_encode_times in reports/packing.py.
function decodeTimes(deltas) {
  let time = 0;
  return deltas.map((delta) => (time += delta));
}

// The output of serialize_timeline in reports/packing.py.
class Timeline {
  constructor({ timeDeltas = [], stepCount = timeDeltas.length, ...fields }) {
    Object.assign(this, fields);
    this.times = decodeTimes(timeDeltas);
    this.lastStep = stepCount - 1;
    this.drawnTracks = this.tracks.filter((track) => track.shape !== "hidden");
  }

  formatTime(step) {
    return formatTimestamp(this.pattern, this.times[step]);
  }

  computeTicks(from, to, width, measureText) {
    return computeTimeTicks(this, from, to, width, measureText);
  }

  // Return the value or interval of a track at `step`, or null if it has none.
  formatValue({ start, values, upper, exponent }, step) {
    const value = values[step - start] ?? null;
    if (value === null) return null;
    return formatNumber(value, exponent) + (upper ? ` to ${formatNumber(upper[step - start], exponent)}` : "");
  }
}

// Replaces the content of `container`. The steps `from` to `to`, inclusive, are visible.
class TimelineChart {
  constructor(container, timeline, { isZoomable = true, hasZeroBaseline = false } = {}) {
    this.timeline = timeline;
    this.hasZeroBaseline = hasZeroBaseline;
    this.svg = createSvgElement("svg", { "aria-hidden": "true" });
    this.area = createElement("div", { class: "area", "aria-label": container.getAttribute("aria-label") }, this.svg);
    container.removeAttribute("role");
    container.removeAttribute("aria-label");
    const toolbar = createElement("div", { class: "toolbar" }, this.createLegend(), isZoomable ? this.createZoomButtons() : "");
    // The label is HTML, because SVG text cannot wrap.
    container.replaceChildren(toolbar, createElement("div", { class: "axis-label" }, timeline.yLabel), this.area);
    if (timeline.note) container.append(createElement("p", { class: "axis-label" }, timeline.note));
    this.hideTooltip = attachTooltip(this.area, this);
    if (isZoomable) this.addZoomListeners();
    this.resetView();
    new ResizeObserver(() => this.area.clientWidth !== this.width && this.drawChart()).observe(container);
  }

  createLegend() {
    const createEntry = ({ shape, role, label }) => (
      createElement("span", {}, createElement("i", { class: shape, style: `background:var(--${role})` }), label)
    );
    return createElement("div", { class: "legend" }, ...this.timeline.drawnTracks.map(createEntry));
  }

  createZoomButtons() {
    return createElement("div", { class: "button-group" },
      createButton("‹", "Earlier", () => this.panView(-(this.to - this.from) / 2)),
      createButton("›", "Later", () => this.panView((this.to - this.from) / 2)),
      createButton("+", "Zoom in", () => this.zoomView(0.5)),
      createButton("−", "Zoom out", () => this.zoomView(2)),
      createButton("All", "All the history", () => this.setView(0, this.timeline.lastStep)),
      createButton("Reset", "Reset the zoom", () => this.resetView()));
  }

  // Zoom on a mouse drag across a range, and on the + and - keys.
  addZoomListeners() {
    const selection = createElement("div", { class: "drag-selection", hidden: "" });
    const getPointerX = (event) => event.clientX - this.area.getBoundingClientRect().left;
    let dragStartX = null;
    this.area.append(selection);
    this.area.addEventListener("pointerdown", (event) => {
      if (event.pointerType !== "mouse" || event.button) return;
      dragStartX = getPointerX(event);
      this.area.setPointerCapture(event.pointerId);
    });
    this.area.addEventListener("pointermove", (event) => {
      if (dragStartX === null) return;
      const x = getPointerX(event);
      selection.hidden = false;
      selection.style.cssText = `left:${Math.min(dragStartX, x)}px;width:${Math.abs(x - dragStartX)}px`;
    });
    this.area.addEventListener("pointerup", (event) => {
      const [left, right] = [dragStartX, getPointerX(event)].sort((a, b) => a - b);
      if (dragStartX !== null && right - left > MIN_DRAG_DISTANCE) this.setView(this.findNearest(left), this.findNearest(right));
      [dragStartX, selection.hidden] = [null, true];
    });
    this.area.addEventListener("keydown", (event) => {
      const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
      if (factor && !event.ctrlKey && !event.metaKey) this.zoomView(factor);
    });
  }

  resetView() {
    this.setView(this.timeline.initialStart, this.timeline.lastStep);
  }

  // Scale the visible range by `factor` about its center, or about the last step if that is visible.
  zoomView(factor) {
    const pivot = this.to === this.timeline.lastStep ? this.to : (this.from + this.to) / 2;
    this.setView(pivot - (pivot - this.from) * factor, pivot + (this.to - pivot) * factor);
  }

  panView(stepCount) {
    this.setView(this.from + stepCount, this.to + stepCount);
  }

  setView(from, to) {
    const length = Math.min(Math.max(Math.round(to - from), MIN_VISIBLE_STEPS), this.timeline.lastStep);
    this.from = clampValue(Math.round(from), 0, this.timeline.lastStep - length);
    this.to = this.from + length;
    this.drawChart();
  }

  get plotWidth() {
    return this.width - this.left - MARGIN.right;
  }

  toPixelX(step) {
    return this.left + ((step - this.from) / (this.to - this.from || 1)) * this.plotWidth;
  }

  toPixelY(value) {
    return this.bottom - ((value - this.minY) / (this.maxY - this.minY)) * (this.bottom - MARGIN.top);
  }

  drawChart() {
    if (!this.area.clientWidth) return;
    this.hideTooltip();
    this.width = this.area.clientWidth;
    const height = this.width > 600 ? 232 : 206;
    const tracks = this.timeline.drawnTracks;
    [this.minY, this.maxY] = this.computeYRange(tracks);
    const ticks = computeNumberTicks(this.minY, this.maxY);
    const measureText = createTextMeasurer(this.area);
    this.left = Math.ceil(Math.max(...ticks.map(([, label]) => measureText(label)))) + 10;
    this.bottom = height - MARGIN.bottom;
    const bands = tracks.filter((track) => track.upper).reverse(); // The widest is drawn first.
    this.svg.setAttribute("viewBox", `0 0 ${this.width} ${height}`);
    this.svg.replaceChildren(
      ...ticks.flatMap(([value, label]) => [
        createSvgElement("path", { class: "grid", d: `M${this.left} ${this.toPixelY(value)}H${this.width}` }),
        createSvgElement("text", { x: this.left - 8, y: this.toPixelY(value) + 4, "text-anchor": "end" }, label),
      ]),
      ...bands.map((track) => this.createBand(track)),
      ...tracks.filter((track) => !track.upper).flatMap((track) => this.createLine(track)),
      ...this.createTimeAxis(measureText));
  }

  // Return [min, max] of the visible values of `tracks`, with 5% padding.
  computeYRange(tracks) {
    let [min, max] = this.hasZeroBaseline ? [0, 0] : [Infinity, -Infinity];
    for (const track of tracks) {
      for (const [, lower, upper] of this.findVisibleSegments(track).flat()) {
        [min, max] = [Math.min(min, lower), Math.max(max, upper)];
      }
    }
    if (min > max) [min, max] = [0, 1];
    const padding = (max - min) / 20 || Math.abs(max) / 20 || 1;
    return [min - padding, max + padding];
  }

  // Return the visible points of a track, as [step, lower, upper], split at missing values.
  findVisibleSegments({ start, values, upper, anchor }) {
    const segments = [[]];
    if (anchor !== null && this.from < start && start <= this.to) segments[0].push([start - 1, anchor, anchor]);
    for (let step = Math.max(start, this.from); step <= Math.min(start + values.length - 1, this.to); step++) {
      const value = values[step - start];
      if (value === null) segments.push([]);
      else segments.at(-1).push([step, value, upper?.[step - start] ?? value]);
    }
    return segments.filter((segment) => segment.length);
  }

  formatPoint(step, value) {
    return `${this.toPixelX(step).toFixed(1)} ${this.toPixelY(value).toFixed(1)}`;
  }

  createBand(track) {
    const traceOutline = (segment) => [
      ...segment.map(([step, lower]) => this.formatPoint(step, lower)),
      ...segment.map(([step, , upper]) => this.formatPoint(step, upper)).reverse(),
    ];
    const d = this.findVisibleSegments(track).map((segment) => `M${traceOutline(segment).join("L")}Z`).join("");
    return createSvgElement("path", { d, class: "band", style: `color:var(--${track.role})` });
  }

  // Return the SVG elements of a track whose shape is "line" or "dots".
  createLine(track) {
    const segments = this.findVisibleSegments(track);
    const pointCount = segments.flat().length;
    const style = `color:var(--${track.role})`;
    const isScatter = track.shape === "dots";
    const hasFewPoints = pointCount <= MAX_MARKED_POINTS && this.to - this.from < this.width / 5;
    const hasMarkers = (segment) => isScatter || hasFewPoints || segment.length === 1;
    const isTrackPoint = ([step]) => step >= track.start; // The anchor belongs to another track.
    const markers = segments.filter(hasMarkers).flat().filter(isTrackPoint).map(([step, value]) => (
      createSvgElement("circle", { cx: this.toPixelX(step), cy: this.toPixelY(value), r: isScatter ? 4 : 2.4, style })
    ));
    if (isScatter) return markers;
    const stepsPerPixel = Math.floor((this.to - this.from) / this.width);
    const formatPath = (segment) => (
      `M${downsampleMinMax(segment, stepsPerPixel).map(([step, value]) => this.formatPoint(step, value)).join("L")}`
    );
    const isDense = pointCount > 400;
    const strokeWidth = (track.role === "actual" ? 1.5 : 2.1) * (isDense ? 0.6 : 1);
    const d = segments.map(formatPath).join("");
    return [createSvgElement("path", { d, class: `track ${track.role}${isDense ? " dense" : ""}`, "stroke-width": strokeWidth, style }), ...markers];
  }

  createTimeAxis(measureText) {
    return [
      createSvgElement("path", { class: "axis", d: `M${this.left} ${this.bottom}H${this.width}` }),
      ...this.timeline.computeTicks(this.from, this.to, this.plotWidth, measureText).flatMap(([step, label]) => {
        const halfWidth = measureText(label) / 2 + 1;
        const x = clampValue(this.toPixelX(step), halfWidth, this.width - halfWidth);
        return [
          createSvgElement("path", { class: "axis", d: `M${this.toPixelX(step)} ${this.bottom}v4` }),
          createSvgElement("text", { x, y: this.bottom + 18, "text-anchor": "middle" }, label),
        ];
      }),
    ];
  }

  // The remaining methods implement the tooltip source that tooltip.js describes.

  findNearest(x) {
    const fraction = (x - this.left) / this.plotWidth;
    return clampValue(Math.round(this.from + fraction * (this.to - this.from)), this.from, this.to);
  }

  // Keyboard navigation starts at the first step of the last track, which is the forecast.
  moveIndex(currentStep, offset) {
    const start = clampValue(this.timeline.tracks.at(-1).start, this.from, this.to);
    const step = clampValue((currentStep ?? (offset > 0 ? start - 1 : start)) + offset, 0, this.timeline.lastStep);
    if (step < this.from || step > this.to) this.panView(step - clampValue(step, this.from, this.to));
    return step;
  }

  getCursor(step) {
    return { x: this.toPixelX(step), top: MARGIN.top, bottom: this.bottom };
  }

  getLines(step) {
    const lines = this.timeline.tracks.flatMap((track) => {
      const value = this.timeline.formatValue(track, step);
      return value === null ? [] : [`${track.label}: ${value}`];
    });
    return [this.timeline.formatTime(step), ...(lines.length ? lines : ["No value"])];
  }
}

// Return the minimum and the maximum of every `blockSize` points, in step order. This preserves spikes.
function downsampleMinMax(points, blockSize) {
  if (blockSize < 3) return points;
  const extrema = [];
  for (let start = 0; start < points.length; start += blockSize) {
    const block = points.slice(start, start + blockSize).sort((a, b) => a[1] - b[1]);
    extrema.push(...[block[0], block.at(-1)].sort((a, b) => a[0] - b[0]));
  }
  return extrema;
}
