// Entry point. The script is a progressive enhancement: the page is readable without it.

// Inverse of encode_payload in reports/packing.py. Returns [content, the matrix in row-major order].
async function decodePayload(base64) {
  const compressed = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([compressed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const matrixStart = bytes.indexOf("\n".charCodeAt(0)) + 1;
  const length = (bytes.length - matrixStart) / 8;
  const matrixBytes = new Uint8Array(8 * length).map((_, i) => bytes[matrixStart + (i % 8) * length + (i >> 3)]);
  return [JSON.parse(new TextDecoder().decode(bytes.subarray(0, matrixStart))), new Float64Array(matrixBytes.buffer)];
}

// Call `attach(element, content)` for each element with the attribute data-`name`, and return the promises.
function attachPayloads(name, attach) {
  return [...document.querySelectorAll(`[data-${name}]`)].map(async (element) => {
    const [content] = await decodePayload(element.dataset[name]);
    attach(element, content);
  });
}

async function attachComparison(container) {
  const payloads = ["folds", "leads", "forecasts"].map((name) => decodePayload(container.dataset[name]));
  new ComparisonView(container, new Backtests(...await Promise.all(payloads)));
}

for (const container of document.querySelectorAll(".sortable")) new SortableTable(container);

Promise.all([
  ...attachPayloads("timeline", (container, timeline) => new TimelineChart(container, new Timeline(timeline))),
  ...attachPayloads("tooltips", ({ parentNode }, chart) => attachTooltip(parentNode, createStaticChartSource(parentNode, chart))),
  ...attachPayloads("cards", (_, cards) => attachCards(cards)),
  ...[...document.querySelectorAll(".comparison")].map(attachComparison),
]).then(() => document.body.classList.add("ready"));
