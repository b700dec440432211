// Sorting and searching. The tables are whole without it.
const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[header.cellIndex].textContent;
    return { row, text, number: parseFloat(text.replaceAll(",", "")) };
  });
  // A cell with no number goes last, in both directions.
  const byNumber = (a, b) => isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number) || 0;
  const byText = (a, b) => sign * collator.compare(a.text, b.text);
  body.append(...keyed.sort(header.classList.contains("n") ? byNumber : byText).map(({ row }) => row));
}

function search(input) {
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const words = fold(input.value).split(/\s+/).filter(Boolean);
  const rows = [...document.getElementById(input.dataset.table).tBodies[0].rows];
  for (const row of rows) {
    const text = fold([...row.cells].map((cell) => cell.textContent).join(" "));
    row.hidden = !words.every((word) => text.includes(word));
  }
  const found = rows.filter((row) => !row.hidden).length;
  input.nextElementSibling.value = words.length ? `${found} of ${rows.length}` : "";
}

for (const header of document.querySelectorAll(".sortable th")) header.addEventListener("click", () => sortBy(header));
for (const input of document.querySelectorAll("input[data-table]")) input.addEventListener("input", () => search(input));
