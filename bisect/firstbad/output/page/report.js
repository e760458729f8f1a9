"use strict";

// Laying out rows is what takes time, so a long table grows by this many at each click.
const ROWS_PER_CLICK = 1000;

const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Text from a finding enters the page only as text nodes, through here or textContent.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A run's details. They are most of the file, so they are parsed at the first click.

let evidence;

function unpack(number) {
  const piece = evidence.pool[number];
  return typeof piece === "string" ? piece : piece.map(unpack).join("");
}

function openRuns(indexes) {
  evidence ??= JSON.parse(byId("evidence").textContent);
  const choices = indexes.map((index) =>
    element("button", { className: "action", onclick: () => choose(index) }, evidence.runs[index].name),
  );
  function choose(chosen) {
    choices.forEach((button, n) => button.setAttribute("aria-pressed", indexes[n] === chosen));
    showRun(evidence.runs[chosen]);
  }
  byId("run-choice").replaceChildren(...(choices.length > 1 ? choices : []));
  choose(indexes[0]);
  byId("run").showModal();
  byId("run").scrollTop = 0;
}

function showRun(run) {
  byId("run-title").textContent = run.title;
  byId("run-facts").replaceChildren(
    ...run.facts.flatMap(([label, text]) => [element("dt", {}, unpack(label)), element("dd", {}, unpack(text))]),
  );
  byId("run-texts").replaceChildren(...run.texts.map(([title, text]) => foldedText(unpack(title), unpack(text))));
}

function foldedText(title, text) {
  const open = !title.startsWith("Lock") && !title.startsWith("Rebuild");
  return element("details", { open }, element("summary", {}, title), element("pre", { tabIndex: 0 }, text));
}

// The filter. A row stays if it has every word; in a heat map, so must a cell and its headers.

const searchableText = (node) => `${node.textContent} ${node.firstElementChild?.title ?? ""}`.toLowerCase();
const hasAll = (text, words) => words.every((word) => text.includes(word));

function rowMatches(row, words) {
  return hasAll([...row.cells].map(searchableText).join(" "), words);
}

function gridRowMatches(row, words, headers) {
  const labels = all("th", row).map(searchableText).join(" ");
  let found = false;
  for (const cell of all("td", row)) {
    const match = hasAll(`${labels} ${headers[cell.cellIndex]} ${searchableText(cell)}`, words);
    cell.classList.toggle("unmatched", !match);
    found ||= match;
  }
  return found;
}

function filterTable(box, words) {
  const rows = all("tbody tr", box);
  const headers = all("thead th", box).map(searchableText);
  const test = box.classList.contains("grid") ? gridRowMatches : rowMatches;
  const matches = rows.filter((row) => test(row, words, headers));
  const keyFirst = matches.toSorted((a, b) => b.classList.contains("key") - a.classList.contains("key"));
  const shown = new Set(keyFirst.slice(0, Number(box.dataset.limit)));
  for (const row of rows) if (row.hidden === shown.has(row)) row.hidden = !row.hidden;
  updateTableControls(box, matches.length);
  return matches.length;
}

function updateTableControls(box, matches) {
  const more = box.querySelector(".more");
  more.hidden = matches <= Number(box.dataset.limit);
  const isLast = matches <= Number(box.dataset.limit) + ROWS_PER_CLICK;
  const amount = isLast ? "all" : `${ROWS_PER_CLICK.toLocaleString("en")} more of`;
  more.textContent = `Show ${amount} ${matches.toLocaleString("en")} rows`;
  box.classList.toggle("empty", matches === 0);
  makeTabStop(box, box.querySelector("tr:not([hidden]) td:not(.unmatched) [data-runs]"));
}

const filterWords = () => byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);

function applyFilter() {
  const words = filterWords();
  const matches = all(".table:not(.overview)").reduce((sum, box) => sum + filterTable(box, words), 0);
  byId("matches").value = words.length ? `${matches.toLocaleString("en")} matching row${matches === 1 ? "" : "s"}` : "";
}

function showMore(box) {
  box.dataset.limit = Number(box.dataset.limit) + ROWS_PER_CLICK;
  filterTable(box, box.classList.contains("overview") ? [] : filterWords());
  if (box.querySelector(".more").hidden) box.querySelector("[data-runs][tabindex='0']")?.focus({ preventScroll: true });
}

function goToSection(number) {
  const heading = all("main h2")[number];
  heading.scrollIntoView();
  heading.focus();
}

// The keyboard. Each table is one tab stop, and the arrows move within it.

function makeTabStop(box, button) {
  for (const other of all("[data-runs]:not([tabindex='-1'])", box)) other.tabIndex = -1;
  if (button) button.tabIndex = 0;
}

function neighbour(button, key) {
  const cell = button.closest("td");
  const sibling = key === "ArrowLeft" || key === "ArrowUp" ? "previousElementSibling" : "nextElementSibling";
  const vertical = key === "ArrowUp" || key === "ArrowDown";
  for (let next = (vertical ? cell.parentElement : cell)[sibling]; next; next = next[sibling]) {
    const found = !next.hidden && (vertical ? next.cells[cell.cellIndex] : next).querySelector("[data-runs]");
    if (found) return found;
  }
  return null;
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || byId("run").open) return;
  if (event.key === "/" && event.target !== byId("filter")) {
    event.preventDefault();
    byId("filter").focus();
  } else if (event.key.startsWith("Arrow") && event.target.matches("td [data-runs]")) {
    event.preventDefault();
    neighbour(event.target, event.key)?.focus();
  }
});

document.addEventListener("focusin", ({ target }) => {
  if (target.matches("td [data-runs]")) makeTabStop(target.closest(".table"), target);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-runs]")) openRuns(target.dataset.runs.split(" ").map(Number));
  else if (target.matches(".more")) showMore(target.closest(".table"));
  else if (target.matches("[data-section]")) goToSection(target.dataset.section);
  else if (target === byId("close")) byId("run").close();
});

byId("filter").addEventListener("input", applyFilter);
document.querySelector("search").hidden = !document.querySelector(".table");
for (const box of all(".table")) updateTableControls(box, box.querySelector("tbody").rows.length);
