// The comparison of two leaderboard rows. A model is an index into the ranked rows, and `pair` has two.

const SCORE_DIGITS = 4;
const MIN_DISPLAYED_P_VALUE = 0.001;
const INITIAL_BACKTEST_STEPS = 100; // The backtest chart opens on the latest folds that fit in this many steps.
const PAIR_HEADINGS = ["First", "Second"];
const PAIR_ROLES = ["forecast", "alternative"];

// A timeline whose steps need not be consecutive times. `formatStep` returns a step's tooltip title, and
// `tickLabels` has a label for each step that has values. Ticks prefer the multiples of `tickStride`.
class LabeledTimeline extends Timeline {
  formatTime(step) {
    return this.formatStep(step);
  }

  computeTicks(from, to, width, measureText) {
    const labelWidth = Math.max(...[this.tickLabels[0], this.tickLabels.at(-1)].map(measureText));
    // The first and last labels may shift inward by half their width.
    const minStride = Math.max(((1.5 * labelWidth + 16) * (to - from)) / width, 1);
    const unit = to - from >= 2 * this.tickStride ? this.tickStride : 1;
    const stride = unit * Math.ceil(minStride / unit);
    const ticks = [];
    for (let step = unit * Math.ceil(from / unit); step <= to; step += stride) ticks.push([step, this.tickLabels[step]]);
    return ticks.filter(([, label]) => label);
  }
}

function createTrack(label, role, values, exponent, fields = {}) {
  const finiteValues = Array.from(values, (value) => (Number.isFinite(value) ? value : null));
  return { label, role, values: finiteValues, exponent, start: 0, shape: "line", upper: null, anchor: null, ...fields };
}

// Return the exponent that shows SCORE_DIGITS significant digits of the smallest nonzero magnitude.
function computeScoreExponent(scores) {
  const magnitude = Math.min(...scores.map(Math.abs).filter((value) => value > 0));
  return Number.isFinite(magnitude) ? Math.floor(Math.log10(magnitude)) - SCORE_DIGITS + 1 : 0;
}

const getMatrixRow = (matrix, index, length) => matrix.subarray(index * length, (index + 1) * length);

// The three payloads of Comparison in reports/comparison.py.
class Backtests {
  constructor([metadata, foldMatrix], [{ leads }, leadMatrix], [forecastMetadata, forecastMatrix]) {
    Object.assign(this, metadata, { foldMatrix, leads, leadMatrix, forecastMetadata, forecastMatrix });
    this.origins = decodeTimes(this.originDeltas).map((time) => formatTimestamp(this.pattern, time));
  }

  getModel(model) {
    const index = this.modelIndices.indexOf(model);
    return {
      name: this.names[index],
      score: this.scores[index],
      foldScores: getMatrixRow(this.foldMatrix, 2 * index, this.origins.length),
      testLosses: getMatrixRow(this.foldMatrix, 2 * index + 1, this.origins.length),
      leadScores: getMatrixRow(this.leadMatrix, model, this.leads.length),
    };
  }

  // Return the timeline of the scores `key` of `models`, with one step for each of `labels`.
  buildScoreTimeline(models, key, labels, formatStep, note) {
    const [first, second] = models.map((model) => model[key]);
    const exponent = computeScoreExponent([first, second].map((scores) => findMaxMagnitude(scores.filter(Number.isFinite))));
    const tracks = [
      ...models.map((model, i) => createTrack(model.name, PAIR_ROLES[i], model[key], exponent, { heading: PAIR_HEADINGS[i] })),
      createTrack("Difference", "neutral", first.map((score, i) => score - second[i]), exponent, { shape: "hidden" }),
    ];
    const axis = { stepCount: labels.length, tickLabels: labels.map(String), tickStride: 1, formatStep };
    return new LabeledTimeline({ ...axis, tracks, note, initialStart: 0, yLabel: this.scoreLabel });
  }

  buildLeadTimeline(models) {
    const formatStep = (step) => `Lead ${this.leads[step]}`;
    return this.buildScoreTimeline(models, "leadScores", this.leads, formatStep, describeLimit(this.leads.length, this.leadCount, "leads"));
  }

  buildFoldTimeline(models) {
    return this.buildScoreTimeline(models, "foldScores", this.origins, (fold) => `Fold ${fold + 1}, after ${this.origins[fold]}`);
  }

  // Return the timeline of the folds side by side, with an empty step between two folds of several leads.
  buildForecastTimeline(pair) {
    const { leads, timeDeltas, scale, forecastExponent, actualExponent } = this.forecastMetadata;
    const times = decodeTimes(timeDeltas).map((time) => formatTimestamp(this.pattern, time));
    const foldCount = leads.length ? times.length / leads.length : 0;
    const stride = leads.length + (leads.length > 1);
    const stepCount = Math.max((foldCount - 1) * stride + leads.length, 0);
    const getIndex = (step) => (step % stride < leads.length ? Math.floor(step / stride) * leads.length + (step % stride) : NaN);
    const insertGaps = (values) => Array.from({ length: stepCount }, (_, step) => values[getIndex(step)]);
    const actuals = getMatrixRow(this.forecastMatrix, 0, times.length);
    const decodeForecasts = (model) => getMatrixRow(this.forecastMatrix, model + 1, times.length)
      .map((offset, index) => (offset + Math.floor((actuals[index] || 0) * scale)) / scale);
    const firstFold = this.origins.length - foldCount + 1;
    return new LabeledTimeline({
      stepCount,
      tracks: [
        createTrack("Actual", "actual", insertGaps(actuals), actualExponent),
        ...pair.map((model, i) => createTrack(this.getModel(model).name, PAIR_ROLES[i], insertGaps(decodeForecasts(model)), forecastExponent)),
      ],
      tickLabels: insertGaps(times),
      tickStride: stride,
      formatStep: (step) => (
        step % stride < leads.length
          ? `${times[getIndex(step)]} (fold ${firstFold + Math.floor(step / stride)}, lead ${leads[step % stride]})`
          : "Between two folds"
      ),
      initialStart: stride * Math.max(foldCount - Math.max(Math.floor(INITIAL_BACKTEST_STEPS / stride), 1), 0),
      yLabel: this.valueLabel,
      note: describeLimit(times.length, this.origins.length * this.leadCount, "tested steps"),
    });
  }
}

function describeLimit(count, totalCount, noun) {
  if (count === totalCount) return "";
  const counts = `${formatNumber(count, 0)} of the ${formatNumber(totalCount, 0)} ${noun}`;
  return `To limit its size, this page holds ${counts}. result.compare_models and result.backtests have them all.`;
}

// Replaces the content of `container` with two model pickers and the comparison of their models.
class ComparisonView {
  constructor(container, backtests) {
    this.backtests = backtests;
    this.pickers = backtests.initialPair.map((model) => this.createPicker(model));
    this.verdict = createElement("p", { role: "status" });
    this.result = createElement("div", { class: "comparison-result" });
    this.scoreTables = createElement("div", { class: "blocks" });
    const labels = this.pickers.map((picker, i) => createElement("label", {}, `${PAIR_HEADINGS[i]} model`, picker));
    const note = describeLimit(backtests.names.length, backtests.modelCount, "models");
    container.replaceChildren(
      createElement("div", { class: "model-pickers" }, ...labels),
      ...(note ? [createElement("p", { class: "caption" }, note)] : []),
      this.verdict,
      this.result,
      createElement("details", {}, createElement("summary", {}, "The errors as tables"), this.scoreTables));
    const models = new Set(backtests.modelIndices);
    for (const row of document.querySelectorAll("tr[data-model]")) {
      if (!models.has(Number(row.dataset.model))) continue;
      linkRowName(row, () => {
        this.selectSecondModel(row.dataset.model);
        container.closest("section").scrollIntoView();
      });
    }
    this.renderPair();
  }

  createPicker(selectedModel) {
    const { modelIndices, names } = this.backtests;
    const options = modelIndices.map((model, index) => new Option(`${names[index]} (rank ${model + 1})`, model));
    const picker = createElement("select", {});
    for (const option of options) picker.append(option);
    picker.value = selectedModel;
    picker.addEventListener("change", () => this.renderPair());
    return picker;
  }

  // If `model` is already the first, the two are swapped.
  selectSecondModel(model) {
    const [first, second] = this.pickers;
    if (first.value === model) first.value = second.value;
    second.value = model;
    second.focus({ preventScroll: true });
    this.renderPair();
  }

  renderPair() {
    const { backtests } = this;
    const pair = this.pickers.map((picker) => Number(picker.value));
    const models = pair.map((model) => backtests.getModel(model));
    const [statistic, pValue] = computeDieboldMariano(models[0].testLosses, models[1].testLosses, backtests.degreesOfFreedom);
    const [leadTimeline, foldTimeline] = [backtests.buildLeadTimeline(models), backtests.buildFoldTimeline(models)];
    const charts = createElement("div", { class: "blocks" });
    this.verdict.textContent = this.describeTest(models, statistic, pValue);
    this.result.replaceChildren(this.createKeyFigures(models, statistic, pValue), charts);
    const scoreOptions = { isZoomable: false, hasZeroBaseline: true };
    appendChart(charts, "Backtests against actuals", "What each would have forecast at the time. The folds are side by side.",
      backtests.buildForecastTimeline(pair), { isWide: true });
    appendChart(charts, "Error by lead", `${backtests.leadLabel}, over all the folds.`, leadTimeline, scoreOptions);
    appendChart(charts, "Error by fold", "Each backtest, by the last time that it learned from.", foldTimeline, scoreOptions);
    const headings = [...PAIR_HEADINGS, "Difference"];
    this.scoreTables.replaceChildren(
      createTrackTable(leadTimeline, `${backtests.scoreLabel} by lead`, headings, "Lead"),
      createTrackTable(foldTimeline, `${backtests.scoreLabel} by fold`, headings, "Fold"));
  }

  describeTest([first, second], statistic, pValue) {
    const { significanceLevel } = this.backtests;
    if (Number.isNaN(pValue)) return "The two cannot be tested: that needs finite errors, and more folds that do not overlap.";
    if (pValue >= significanceLevel) {
      return `The backtests cannot tell ${first.name} and ${second.name} apart (a p-value of ${significanceLevel} or more).`;
    }
    const [better, worse] = statistic < 0 ? [first, second] : [second, first];
    return `${better.name} did better than ${worse.name} in the backtests (a p-value under ${significanceLevel}). `
      + "If it was picked for its rank, that may still be luck, which the leaderboard's p-value allows for.";
  }

  createKeyFigures(models, statistic, pValue) {
    const exponent = computeScoreExponent(models.map(({ score }) => score));
    const formatTestValue = (value, digitExponent) => (Number.isNaN(value) ? "none" : formatNumber(value, digitExponent));
    const figures = [
      ...models.map(({ name, score }, i) => [`${PAIR_HEADINGS[i]}: ${this.backtests.scoreLabel}`, formatNumber(score, exponent), name]),
      ["Diebold-Mariano statistic", formatTestValue(statistic, -2), "Negative if the first is better"],
      ["p-value", pValue < MIN_DISPLAYED_P_VALUE ? `under ${MIN_DISPLAYED_P_VALUE}` : formatTestValue(pValue, -3), "For this pair alone"],
    ];
    return createElement("dl", { class: "key-figures" },
      ...figures.map(([label, value, detail]) => createKeyFigure({ label, value, detail, units: "" })));
  }
}

// Append a titled chart of `timeline` to `parent`. `options` also go to TimelineChart.
function appendChart(parent, title, caption, timeline, options) {
  const chart = createElement("div", { class: "chart", "aria-label": `${title}. ${caption}` });
  parent.append(createElement("figure", options.isWide ? { class: "wide" } : {},
    createElement("figcaption", {}, createElement("h3", {}, title), caption), chart));
  if (timeline.lastStep < 0) chart.append(timeline.note);
  else new TimelineChart(chart, timeline, options);
}
