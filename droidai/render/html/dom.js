"use strict";
// Everything is built from elements and text nodes, so no name or log line is ever read as markup.

const data = JSON.parse(document.getElementById("data").textContent);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const known = (value, format) => (value === null || value === undefined ? "\u2013" : format(value));
const ms = (value) => known(value, (n) => n.toFixed(n >= 100 ? 0 : n >= 10 ? 1 : n >= 0.1 ? 2 : 3));
const percent = (share) =>
  known(share, (n) => (n > 0.99 && n < 1 ? ">99%" : n > 0 && n < 0.01 ? "<1%" : `${Math.round(n * 100)}%`));
const factor = (ratio) => known(ratio, (n) => `${n.toFixed(n < 2 ? 2 : 1)}\u00d7`);
const phoneName = (phone) => phone.serial + (phone.simulated ? " (simulated)" : "");

function table(headers, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, line("th", headers), rows.map((row) => line("td", row)));
}
