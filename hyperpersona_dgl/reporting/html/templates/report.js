// The searchable, sortable table of documents. Cells are set as text, never as markup.
const INITIAL_ROW_COUNT = 15;
const { columns, rows } = JSON.parse(document.getElementById("rows").textContent);
const table = document.getElementById("documents");
const searchInput = document.getElementById("search");
const showMoreButton = document.getElementById("more");
const matchCountLabel = document.getElementById("match-count");
const wordCountIndex = columns.indexOf("n_words"); // the scores follow this column, and the text is last
const collator = new Intl.Collator(undefined, { numeric: true });
let visibleRowCount = INITIAL_ROW_COUNT;

function getColumnClass(columnIndex) {
  if (columnIndex === columns.length - 1) return "prose";
  return columnIndex >= wordCountIndex ? "number" : "";
}

function formatCell(value, columnIndex) {
  if (value === null) return "";
  return columnIndex > wordCountIndex && typeof value === "number" ? value.toFixed(3) : value;
}

function renderRows() {
  const query = searchInput.value.toLowerCase();
  const matches = rows.filter(row => row.some(cell => typeof cell === "string" && cell.toLowerCase().includes(query)));
  table.tBodies[0].replaceChildren();
  for (const row of matches.slice(0, visibleRowCount)) {
    const rowElement = table.tBodies[0].insertRow();
    row.forEach((value, columnIndex) => {
      const cell = rowElement.insertCell();
      cell.className = getColumnClass(columnIndex);
      cell.textContent = formatCell(value, columnIndex);
    });
  }
  matchCountLabel.textContent = `${matches.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  showMoreButton.hidden = matches.length <= visibleRowCount;
}

// Empty cells come last in both directions.
function compareCells(left, right, direction) {
  if (left === null || right === null) return (left === null) - (right === null);
  return direction * (typeof left === "number" ? left - right : collator.compare(left, right));
}

function sortRows(columnIndex, header) {
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const cell of table.tHead.rows[0].cells) cell.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  rows.sort((left, right) => compareCells(left[columnIndex], right[columnIndex], direction));
  renderRows();
}

const headerRow = table.tHead.insertRow();
columns.forEach((name, columnIndex) => {
  const header = headerRow.appendChild(document.createElement("th"));
  header.className = getColumnClass(columnIndex);
  const button = header.appendChild(document.createElement("button"));
  button.textContent = name;
  button.onclick = () => sortRows(columnIndex, header);
});
searchInput.oninput = () => {
  visibleRowCount = INITIAL_ROW_COUNT;
  renderRows();
};
showMoreButton.onclick = () => {
  visibleRowCount *= 4;
  renderRows();
};
renderRows();
