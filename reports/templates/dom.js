"use strict";
// DOM helpers. Strings enter the page only as text nodes, so they are never parsed as HTML.

function populateNode(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function createElement(tag, attributes = {}, ...children) {
  return populateNode(document.createElement(tag), attributes, children);
}

function createSvgElement(tag, attributes = {}, ...children) {
  return populateNode(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function createButton(text, label, onClick) {
  const button = createElement("button", { type: "button", "aria-label": label, title: label }, text);
  button.addEventListener("click", onClick);
  return button;
}

// Turn the name of the table row `row` into a button.
function linkRowName(row, onClick) {
  const rowHeader = row.querySelector("th");
  const button = createElement("button", { type: "button", class: "card-link" }, rowHeader.firstChild ?? "");
  button.addEventListener("click", onClick);
  rowHeader.prepend(button);
}

const clampValue = (value, min, max) => Math.min(Math.max(value, min), max);
