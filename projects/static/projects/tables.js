// On a phone, a table that is too wide shows each row as a block, with every value under its column's heading.

const PHONE = matchMedia("(max-width: 40rem)");
const LONG = 32; // characters, above which a value gets the block's whole width

/** A matrix is read across its rows, and headings that sort or choose must stay in reach. Those scroll instead. */
const canStack = (table) => table.matches(":not(.matrix):has(thead):not(:has(thead :is(a, input), thead tr + tr))");

function stack(table) {
  const headings = [...table.tHead.rows[0].cells].flatMap((cell) => Array(cell.colSpan).fill(cell.textContent.trim()));
  for (const row of table.querySelectorAll(":scope > :is(tbody, tfoot) > tr")) {
    let column = 0;
    for (const cell of row.cells) {
      const text = cell.textContent.replace(/\s+/g, " ").trim();
      cell.dataset.heading = cell.colSpan > 1 ? "" : (headings[column] ?? "");
      cell.dataset.size = text.length > LONG ? "long" : text || cell.children.length ? "short" : "empty";
      column += cell.colSpan;
    }
  }
  table.dataset.stacked = "";
}

export function fitTables() {
  for (const table of document.querySelectorAll(".table-scroll > table")) {
    const frame = table.parentElement;
    const tooWide = frame.scrollWidth > frame.clientWidth + 1;
    if ("stacked" in table.dataset || (tooWide && PHONE.matches && canStack(table))) stack(table);
    else if (tooWide) frame.tabIndex = 0; // so that the keyboard can scroll it
  }
}

fitTables();
addEventListener("resize", fitTables);
document.addEventListener("toggle", fitTables, true); // a table in a closed fold has no width yet
