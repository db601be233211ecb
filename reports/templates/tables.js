// Sorting and filtering of tables, including their collapsed rows.

const MIN_VISIBLE_ROWS = 15;
const MAX_VISIBLE_MATCHES = 200;

class SortableTable {
  constructor(container) {
    this.container = container;
    this.body = container.querySelector("tbody");
    this.rows = [...this.body.rows];
    this.headings = [...container.querySelectorAll("thead th")];
    this.featuredRows = new Set(this.rows.filter((row) => !row.classList.contains("collapsed")));
    this.sortedRows = this.rows;
    this.filterInput = container.querySelector("input[type=search]");
    this.filterInput.hidden = false;
    this.filterInput.addEventListener("input", () => this.updateVisibility());
    // Back and Forward restore the filter's text without an input event, before pageshow.
    window.addEventListener("pageshow", () => this.filterInput.value && this.updateVisibility());
    this.filterInput.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      this.findBestMatch()?.querySelector(".card-link")?.click();
    });
    this.headings.forEach((heading, column) => {
      // Chromium prints a <button> on the first page only, which would leave repeated headings blank.
      const sortButton = createElement("span", { role: "button", tabindex: 0 }, heading.firstChild);
      sortButton.classList.toggle("unbroken", !sortButton.textContent.trim().includes(" ")); // Such as "p-value".
      sortButton.addEventListener("click", () => this.sortRows(column));
      sortButton.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        this.sortRows(column);
      });
      heading.prepend(sortButton);
    });
    // A sticky heading follows the page only if no ancestor scrolls, so only a table that is too wide may.
    const table = this.body.parentNode;
    const observer = new ResizeObserver(() => container.classList.toggle("fits", table.offsetWidth <= container.offsetWidth));
    observer.observe(table);
  }

  // Sort by `column`, toggling the direction. The sort is stable, and empty cells are always last.
  sortRows(column) {
    const heading = this.headings[column];
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const otherHeading of this.headings) otherHeading.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const ranks = heading.dataset.ranks?.split(",").map(Number);
    const keys = ranks ?? this.rows.map((row) => row.cells[column].firstChild?.textContent.trim() ?? "");
    const compareKeys = ranks ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    const indices = [...keys.keys()].sort((a, b) => !keys[a] - !keys[b] || sign * compareKeys(keys[a], keys[b]));
    this.sortedRows = indices.map((index) => this.rows[index]);
    const fragment = document.createDocumentFragment();
    for (const row of this.sortedRows) fragment.append(row);
    this.body.append(fragment);
    this.updateVisibility();
  }

  get rawQuery() {
    return this.filterInput.value.trim().toLowerCase();
  }

  // Return the rows of the strictest predicate that matches any, so that "store 2" does not match store 20.
  findMatches() {
    const { rawQuery } = this;
    if (!rawQuery) return this.sortedRows;
    this.searchTexts ??= new Map(this.rows.map((row) => [row, this.buildSearchTexts(row)]));
    const query = normalizeWords(this.filterInput.value);
    const words = query.trim().split(" ");
    const predicates = query.trim() ? [
      ({ name }) => name.includes(query),
      ({ fullText }) => words.every((word) => fullText.includes(` ${word} `)),
      ({ fullText }) => words.every((word) => fullText.includes(word)),
    ] : [({ rawName }) => rawName.includes(rawQuery)];
    for (const isMatch of predicates) {
      const matches = this.sortedRows.filter((row) => isMatch(this.searchTexts.get(row)));
      if (matches.length) return matches;
    }
    return [];
  }

  // Return the row whose name equals the filter's text, so that "Naive" is not "Seasonal naive", or else the first match.
  findBestMatch() {
    const matches = this.findMatches();
    return matches.find((row) => this.buildSearchTexts(row).rawName === this.rawQuery) ?? matches[0];
  }

  // `fullText` has the row header's column heading and every non-numeric cell.
  buildSearchTexts(row) {
    const rowHeader = row.querySelector("th");
    const cellTexts = [...row.cells].filter((cell) => !cell.classList.contains("n")).map((cell) => cell.textContent);
    const rawName = rowHeader.firstChild?.textContent.trim().toLowerCase() ?? "";
    const fullText = normalizeWords([this.headings[rowHeader.cellIndex].textContent, ...cellTexts].join(" "));
    return { rawName, name: normalizeWords(rawName), fullText };
  }

  // Hide the rows that do not match the filter, collapse the surplus, and update the row counts.
  updateVisibility() {
    const matches = this.findMatches();
    const isFiltered = Boolean(this.rawQuery);
    const maxVisible = isFiltered ? MAX_VISIBLE_MATCHES : Math.max(this.featuredRows.size, MIN_VISIBLE_ROWS);
    const isSorted = this.sortedRows !== this.rows;
    const visibleRows = isFiltered || isSorted ? new Set(matches.slice(0, maxVisible)) : this.featuredRows;
    const matchingRows = new Set(matches);
    for (const row of this.rows) {
      row.hidden = !matchingRows.has(row);
      row.classList.toggle("collapsed", !visibleRows.has(row));
    }
    const counts = [visibleRows.size, matches.length, this.rows.length];
    const [visibleCount, matchCount, rowCount] = counts.map((count) => formatNumber(count, 0));
    this.container.querySelector("[role=status]").textContent = isFiltered ? `${matchCount} of ${rowCount} rows match` : "";
    const caption = this.container.querySelector(".row-count");
    if (caption) caption.textContent = visibleRows.size < matches.length ? `${visibleCount} of ${matchCount} rows.` : "";
  }
}

// Return the words of `text` in lower case without diacritics, each delimited by single spaces.
function normalizeWords(text) {
  const words = text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu);
  return ` ${(words ?? []).join(" ")} `;
}
