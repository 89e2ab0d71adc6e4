// Sorting, searching and choosing in the table of loci.
const table = document.getElementById("loci-table");
const body = table.tBodies[0];
const rows = [...body.rows];
const inWords = new Intl.Collator("en", { numeric: true });

function choose(row) {
  body.querySelector(".chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  showLocus(Number(row.cells[0].textContent));
}

function sortBy(heading) {
  const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const text = (row) => row.cells[heading.cellIndex].textContent.trim();
  const missing = (row) => text(row) === "–";
  const numeric = rows.every((row) => missing(row) || !Number.isNaN(Number(text(row))));
  const order = numeric ? (a, b) => a - b : inWords.compare;
  body.append(...rows.toSorted((a, b) => missing(a) - missing(b) || direction * order(text(a), text(b))));
}

// A word with a colon is a position and must start a cell, so that 7: does not find chromosome 17.
function search(query) {
  const words = query.toLowerCase().split(/\s+/).map((word) => word.replace(/^chr(?=\w+:)/, ""));
  for (const row of rows) {
    const cells = [...row.cells].map((cell) => cell.textContent.toLowerCase().replace(/^chr/, ""));
    const found = (word) => cells.some((cell) => (word.includes(":") ? cell.startsWith(word) : cell.includes(word)));
    row.hidden = !words.every(found);
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent = query ? `${shown} of ${rows.length}` : "";
}

for (const heading of table.tHead.rows[0].cells) heading.addEventListener("click", () => sortBy(heading));
for (const row of rows) {
  row.addEventListener("click", () => choose(row));
  row.addEventListener("keydown", (event) => event.key === "Enter" && choose(row));
}
document.getElementById("search").addEventListener("input", (event) => search(event.target.value));
choose(rows[0]);
