// What both pages build with. Data reaches the document only as text nodes and attribute values.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

// Every state has a sign as well as a colour.
const SIGNS = {
  ok: "✓", healthy: "✓", untested: "–", incomplete: "–", affected: "~", note: "i",
  suspect: "?", degraded: "!", fault: "!", down: "×",
};
const TONES = { fault: "#b3261e", suspect: "#8f5b00", note: "#566473" };
const INK = "#18222d", MUTED = "#566473", RULE = "#d9dfe6", ACCENT = "#0b62a4", ALARM = "#b3261e";

/** el("td.num", {title: "..."}, child...): children are nodes, text, or lists of them; empty ones are dropped. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
      else node.setAttribute(key, value);
    }
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** As el(), for a drawing. */
function svg(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  return fill(node, children);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

const natural = new Intl.Collator("en", { numeric: true }).compare;
const whole = (value) => Math.round(value).toLocaleString("en");
const countOf = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const timeText = (stamp) => stamp.replace("T", " ").replace(/:\d\dZ$/, " UTC");

/** Only a true zero reads "0". */
function figure(value) {
  if (value === null || value === undefined) return "–";
  if (value === 0 || value >= 1000) return whole(value);
  if (value < 1e-5) return value.toExponential(1);
  return value >= 1 ? value.toFixed(1) : value.toPrecision(2);
}

const badge = (state) => el(`span.badge.${state}`, el("b", { "aria-hidden": "true" }, SIGNS[state]), state);
const button = (label, onclick, style = "") => el(`button.${style}`, { type: "button", onclick }, label);
const hint = (...text) => el("p.hint", ...text);

function section(id, title, controls, ...body) {
  return el("section", { id, tabindex: -1, "aria-label": title },
    el("header", el("h2", title), el("div.controls", controls)), ...body);
}

function reveal(id) {
  const target = document.getElementById(id);
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: "nearest" });
}

/** `options` is a list of [value, label]. */
function chooser(label, options, chosen, onchange) {
  const select = el("select", { onchange: () => onchange(select.value) },
    options.map(([value, text]) => el("option", { value }, text)));
  select.value = chosen;
  return el("label", label, select);
}

/** A column is {title, cell(row), numeric?, key?(row)}. */
function plainTable(columns, rows, heading = (column) => column.title) {
  const style = (column) => (column.numeric ? "num" : "");
  return el("div.scroll", el("table",
    el("thead", el("tr", columns.map((column) => el(`th.${style(column)}`, { scope: "col" }, heading(column))))),
    el("tbody", rows.map((row) => el("tr", columns.map((column) => el(`td.${style(column)}`, column.cell(row))))))));
}

/** Sorts and filters any number of rows, and keeps only a window of them in the document. Unmeasured sorts last. */
function sortedTable(columns, allRows, noun, pageRows = 25) {
  const node = el("div");
  let sorted = allRows, rows = allRows, keep = () => true, order = null, start = 0;

  function sortBy(column) {
    order = { column, sign: order?.column === column ? -order.sign : 1 };
    const compare = (a, b) => a === null || b === null ? (a === null) - (b === null)
      : order.sign * (typeof a === "string" ? natural(a, b) : a - b);
    sorted = allRows.map((row) => [column.key(row), row]).sort((a, b) => compare(a[0], b[0])).map((pair) => pair[1]);
    filter(keep);
  }

  function filter(test) {
    keep = test;
    rows = sorted.filter(keep);
    show(0);
  }

  function show(first) {
    start = Math.max(0, first < rows.length ? first : start);
    const focused = [...node.querySelectorAll("button")].indexOf(document.activeElement);
    const fromEnd = node.querySelectorAll("button").length - focused;
    const arrow = (column) => (order?.column !== column ? "" : order.sign > 0 ? " ↑" : " ↓");
    const heading = (column) => column.key ? button(column.title + arrow(column), () => sortBy(column)) : column.title;
    const shown = rows.slice(start, start + pageRows);
    const tally = rows.length ? `${whole(start + 1)}–${whole(start + shown.length)} of ${countOf(rows.length, noun)}`
      : `No ${noun} matches`;
    fill(node, plainTable(columns, shown, heading), el("div.pager", el("span", { role: "status" }, tally),
      rows.length > pageRows && [button("Previous", () => show(start - pageRows), "step"),
        button("Next", () => show(start + pageRows), "step")]));
    node.querySelectorAll("th")[columns.indexOf(order?.column)]
      ?.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    const buttons = [...node.querySelectorAll("button")];
    if (focused >= 0) buttons[focused < columns.length ? focused : buttons.length - fromEnd]?.focus();
  }

  filter(keep);
  return { node, filter };
}

function searchBox(placeholder, onchange) {
  const input = el("input", { type: "search", placeholder, oninput: () => onchange(input.value.trim().toLowerCase()) });
  return el("label", "Find", input);
}

/** Sizes a canvas in CSS pixels, sharp on any screen and on paper, and returns its cleared context. */
function sizedContext(canvas, width, height) {
  const scale = width * height > 2e6 ? 1 : Math.max(2, devicePixelRatio);
  canvas.width = width * scale;
  canvas.height = height * scale;
  canvas.style.width = `${width}px`;
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  context.textBaseline = "middle";
  return context;
}

function drawText(context, text, x, y, { align = "left", colour = MUTED, size = 11, bold, upright, room } = {}) {
  context.save();
  context.translate(x, y);
  if (upright) context.rotate(-Math.PI / 2);
  context.font = `${bold ? 700 : 400} ${size}px ${getComputedStyle(document.body).fontFamily}`;
  context.textAlign = align;
  context.fillStyle = colour;
  let shown = room ? text.slice(-80) : text;  // names differ at their ends
  while (room && shown.length > 2 && context.measureText(shown).width > room) shown = `…${shown.slice(2)}`;
  context.fillText(shown, 0, 0);
  context.restore();
}

/** The link that the address names, so that a view can be sent to a colleague. */
const addressedLink = () => new URLSearchParams(location.hash.slice(1)).get("link");
function addressLink(id) {
  location.replace(`#${new URLSearchParams({ link: id })}`);
}
