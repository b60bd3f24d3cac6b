// Sorting, searching and saving. The page reads without this, and a user's text is only ever set as text.
"use strict";
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const MORE_ROWS = 200;

function element(tag, properties, parent) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function save(url, title, extension) {
  const name = title.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").toLowerCase();
  Object.assign(document.createElement("a"), { href: url, download: `${name}.${extension}` }).click();
}

// A leading apostrophe stops a spreadsheet from running the cell.
function csvCell(text) {
  const isFormula = /^'*\s*[-=+@]/.test(text) && !NUMBER.test(text) && !["+", "-"].includes(text);
  const guarded = isFormula ? "'" + text : text;
  return /[",;]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

// Numbers by value, also those such as "<.001" and "0.81 to 0.88"; empty cells last in either direction.
function compare(a, b, direction) {
  if (!a || !b) return !a - !b;
  const [x, y] = [a, b].map(text => text.startsWith("<.") ? 0 : parseFloat(text));
  if (isNaN(x) !== isNaN(y)) return isNaN(x) - isNaN(y);
  return direction * (x - y || (a > b) - (a < b));
}

function enliven(sheet) {
  const table = sheet.querySelector("table"), headers = [...table.tHead.rows[0].cells];
  const texts = row => [...row.cells].map(cell => cell.textContent);
  const all = [...table.tBodies[0].rows].map(texts).concat(JSON.parse(sheet.querySelector("script").textContent));
  const tools = element("div", { className: "tools" }, sheet);
  sheet.querySelector(".scroll").before(tools);
  const search = element("input", { type: "search", placeholder: `Search ${all.length.toLocaleString("en")} rows` }, tools);
  search.setAttribute("aria-label", search.placeholder);
  search.style.display = all.length > 8 ? "" : "none";
  let rows = all, limit = Number(sheet.dataset.shown);

  function matching() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const found = rows.filter(row => words.every(word => row.some(cell => cell.toLowerCase().includes(word))));
    const isExact = row => row[0].toLowerCase() === search.value.trim().toLowerCase();
    return words.length ? [...found.filter(isExact), ...found.filter(row => !isExact(row))] : found;
  }

  function draw() {
    const found = matching(), body = document.createElement("tbody");
    for (const row of found.slice(0, limit)) {
      const line = body.insertRow();
      row.forEach((cell, place) => element("td", { textContent: cell, className: headers[place].className }, line));
    }
    table.tBodies[0].replaceWith(body);
    more.style.display = found.length > limit ? "" : "none";
    const count = `${body.rows.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}`;
    sheet.querySelector(".count").textContent =
      search.value ? `${count} matching rows are shown.` : found.length > limit ? `${count} rows are shown.` : "";
  }

  const more = element("button", { textContent: "Show more", onclick() { limit += MORE_ROWS; draw(); } }, tools);
  element("button", { textContent: "Save CSV", onclick() {
    const lines = [texts(table.tHead.rows[0]), ...matching()].map(row => row.map(csvCell).join(",") + "\n");
    const file = new Blob(["\ufeff", ...lines], { type: "text/csv" });  // the mark tells Excel that it is UTF-8
    save(URL.createObjectURL(file), sheet.querySelector("h3").textContent, "csv");
  } }, tools);
  headers.forEach((header, place) => {
    header.tabIndex = 0;
    header.title = "Sort";
    header.onkeydown = event => { if (event.key === "Enter") header.click(); };
    header.onclick = () => {
      const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      headers.forEach(other => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
      rows = [...all].sort((a, b) => compare(a[place], b[place], direction));
      draw();
    };
  });
  search.oninput = draw;
  draw();
}

function offer(figure) {
  const image = figure.querySelector("img"), tools = element("div", { className: "tools" }, figure);
  element("button", { textContent: "Save SVG", onclick: () => save(image.src, image.alt, "svg") }, tools);
  element("button", { textContent: "Save PNG", onclick() {
    const size = { width: 4 * image.naturalWidth, height: 4 * image.naturalHeight };
    const canvas = Object.assign(document.createElement("canvas"), size);
    canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
    save(canvas.toDataURL(), image.alt, "png");
  } }, tools);
}

document.querySelectorAll(".sheet").forEach(enliven);
document.querySelectorAll("figure").forEach(offer);
