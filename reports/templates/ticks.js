// Axis ticks for timeline charts.

const TEXT_CONTEXT = document.createElement("canvas").getContext("2d");

// Return a function from a text to its width in pixels, in the font of `element`.
function createTextMeasurer(element) {
  const { fontSize, fontFamily } = getComputedStyle(element);
  return (text) => {
    TEXT_CONTEXT.font = `${fontSize} ${fontFamily}`;
    return TEXT_CONTEXT.measureText(text).width;
  };
}

// Return the smallest of 1, 2 or 5 times a power of ten that is at least `minInterval`.
function roundUpInterval(minInterval) {
  const power = 10 ** Math.floor(Math.log10(minInterval));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= minInterval);
}

// Return [value, label] for round values between `min` and `max`.
function computeNumberTicks(min, max) {
  const interval = roundUpInterval((max - min) / 6);
  const magnitude = Math.max(Math.abs(min), Math.abs(max));
  const scales = [[1e12, "T"], [1e9, "B"], [1e6, "M"]];
  const [divisor, suffix] = scales.find(([scale]) => scale <= magnitude && magnitude < MAX_FIXED_POINT_VALUE) ?? [1, ""];
  const exponent = Math.floor(Math.log10((1.001 * interval) / divisor));
  const firstMultiple = Math.ceil(min / interval);
  const length = Math.floor(max / interval) - firstMultiple + 1;
  const values = Array.from({ length }, (_, i) => (firstMultiple + i) * interval);
  return values.map((value) => [value, value ? formatNumber(value / divisor, exponent) + suffix : "0"]);
}

// Tick intervals, shortest first, as [field that the series' pattern must contain, label pattern,
// function from a time to the index of its interval].
const TIME_INTERVALS = (() => {
  const makeFixedIndexer = (microseconds) => (time) => Math.floor(time / microseconds);
  const makeMonthIndexer = (monthCount) => (time) => {
    const date = new Date(Math.floor(time / 1000));
    return Math.floor((12 * date.getUTCFullYear() + date.getUTCMonth()) / monthCount);
  };
  return [
    ...[1, 5, 15].map((count) => ["{second}", "{clock}:{second}", makeFixedIndexer(count * 1e6)]),
    ...[1, 5, 15, 60, 180, 360, 720].map((count) => ["{clock}", "{day} {month} {clock}", makeFixedIndexer(count * 6e7)]),
    ...[1, 2, 7, 14].map((count) => ["{day}", "{day} {month}", makeFixedIndexer(count * 864e8)]),
    ...[1, 2, 3, 6].map((count) => ["{month}", "{month} {year}", makeMonthIndexer(count)]),
    ...[1, 2, 5, 10, 20, 50, 100, 500].map((count) => ["{year}", "{year}", makeMonthIndexer(12 * count)]),
  ];
})();

// Return [step, label] at the start of each interval between the steps `from` and `to`, for the shortest
// interval whose labels fit in `width` pixels. If that gives under two ticks, they are spaced by steps.
function computeTimeTicks(timeline, from, to, width, measureText) {
  const { pattern, times } = timeline;
  const countFittingLabels = (label) => Math.max(Math.floor(width / (measureText(label) + 28)), 2);
  for (const [requiredField, labelPattern, getIntervalIndex] of TIME_INTERVALS) {
    const maxTicks = Math.min(countFittingLabels(formatTimestamp(labelPattern, times[to])), 12);
    if (!pattern.includes(requiredField) || getIntervalIndex(times[to]) - getIntervalIndex(times[from]) > maxTicks) continue;
    const ticks = [];
    for (let step = Math.max(from, 1); step <= to; step++) {
      if (getIntervalIndex(times[step]) === getIntervalIndex(times[step - 1])) continue;
      ticks.push([step, formatTimestamp(labelPattern, times[step])]);
    }
    if (ticks.length > 1) return ticks;
    break;
  }
  const stride = roundUpInterval(Math.max((to - from) / countFittingLabels(timeline.formatTime(to)), 1));
  const firstStep = Math.ceil(from / stride) * stride;
  const steps = Array.from({ length: Math.floor((to - firstStep) / stride) + 1 }, (_, i) => firstStep + i * stride);
  return steps.map((step) => [step, timeline.formatTime(step)]);
}
