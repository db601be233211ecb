// A dialog that shows the card of a panel's series or group when its name in a table is clicked.
// An open card has its own history entry, so that Back closes it and Forward opens it again.

const MAX_PHONE_CARD_COLUMNS = 4; // Beside the time. A table with more is stacked on a phone.

// `cards` is keyed by the data-card attribute of table rows.
function attachCards(cards) {
  const dialog = createElement("dialog", { "aria-labelledby": "card-title" });
  const cardRows = [...document.querySelectorAll("tr[data-card]")].filter((row) => row.dataset.card in cards);
  let isClosing = false; // history.back() is asynchronous, and a second call would leave the report.

  function closeCard() {
    if (!isClosing) history.back();
    isClosing = true;
  }

  function restoreCard() {
    isClosing = false;
    const row = cardRows.find((cardRow) => cardRow.dataset.card === history.state?.card);
    if (row) showCard(row);
    else dialog.close();
  }

  function openCard(row, focusedLabel) {
    history[dialog.open ? "replaceState" : "pushState"]({ card: row.dataset.card }, "");
    showCard(row, focusedLabel);
  }

  function showCard(row, focusedLabel = "Close") {
    const card = cards[row.dataset.card];
    const rows = [...row.parentNode.rows].filter((sibling) => !sibling.hidden && sibling.dataset.card in cards);
    const createNavigationButton = (text, label, offset) => (
      createButton(text, label, () => openCard(rows.at((rows.indexOf(row) + offset) % rows.length), label))
    );
    const timeline = new Timeline(card.timeline);
    const chart = createElement("div", { class: "chart", "aria-label": card.title });
    dialog.replaceChildren(createElement("article", {},
      createElement("div", { class: "toolbar" },
        createElement("h2", { id: "card-title" }, card.title),
        createElement("div", { class: "button-group" },
          createNavigationButton("↑", "Previous", -1),
          createNavigationButton("↓", "Next", 1),
          createButton("Close", "Close", closeCard))),
      ...(card.warnings.length ? [createElement("aside", {}, ...card.warnings.map(createParagraph))] : []),
      createElement("dl", { class: "key-figures" }, ...card.keyFigures.map(createKeyFigure)),
      chart,
      ...card.paragraphs.map(createParagraph),
      ...card.tables.map(([caption, labels]) => createTrackTable(timeline, caption, labels))));
    if (!dialog.open) dialog.showModal();
    dialog.querySelector(`[aria-label=${focusedLabel}]`).focus();
    new TimelineChart(chart, timeline);
  }

  for (const row of cardRows) linkRowName(row, () => openCard(row));
  document.body.append(dialog);
  dialog.addEventListener("click", (event) => event.target === dialog && closeCard());
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    closeCard();
  });
  window.addEventListener("popstate", restoreCard);
  restoreCard();
}

function createParagraph(text) {
  return createElement("p", {}, text);
}

function createKeyFigure({ label, value, units, detail, is_alert: isAlert }) {
  return createElement("div", isAlert ? { class: "alert" } : {},
    createElement("dt", {}, label),
    createElement("dd", {}, createElement("b", {}, value), ` ${units}`),
    createElement("dd", {}, detail));
}

// Return a table with one row per step at which every track in `labels` has a value.
function createTrackTable(timeline, caption, labels, stepHeading = "Time") {
  const tracks = labels.map((label) => timeline.tracks.find((track) => (track.heading ?? track.label) === label));
  const rows = [...Array(timeline.lastStep + 1).keys()].flatMap((step) => {
    const values = tracks.map((track) => timeline.formatValue(track, step));
    if (values.includes(null)) return [];
    const cells = values.map((value, column) => createElement("td", { class: "n", "data-label": labels[column] }, value));
    return [createElement("tr", {}, createElement("th", { scope: "row" }, timeline.formatTime(step)), ...cells)];
  });
  const headings = labels.map((label) => createElement("th", { scope: "col", class: "n" }, label));
  return createElement("div", { class: labels.length > MAX_PHONE_CARD_COLUMNS ? "card-table stacked" : "card-table" },
    createElement("p", { class: "caption" }, caption),
    createElement("div", { class: "scroll" }, createElement("table", {},
      createElement("thead", {}, createElement("tr", {}, createElement("th", { scope: "col" }, stepHeading), ...headings)),
      createElement("tbody", {}, ...rows))));
}
