// Builds elements. Every string becomes a text node, so no name in a request is ever read as markup.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const DARK = matchMedia("(prefers-color-scheme: dark)");

/** `tag` may end in classes, as in "p.soft". An attribute that starts with "on" is a listener. */
function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false) element.setAttribute(key, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** The colours of page.css, for what is not drawn by CSS. */
function theme() {
  const style = getComputedStyle(document.documentElement);
  const names = ["card", "page", "ink", "soft", "line", "free", "foreign", "light-load", "high-load", "full-load"];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const number = (value) => NUMBER.format(value);
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** Fills `holder` with the first items, and returns a button that adds more. Thousands at once would be slow. */
function paged(holder, items, build, first) {
  const button = el("button.more", { type: "button", onclick: () => add(100)?.querySelector("button")?.focus() });
  let shown = 0;
  function add(count) {
    const added = items.slice(shown, (shown += count)).map(build);
    holder.append(...added);
    button.textContent = `Show more (${number(items.length - shown)} left)`;
    button.hidden = shown >= items.length;
    return added[0];
  }
  add(items.length <= first + 2 ? items.length : first);
  return button;
}

/** `cells` turns an item into its row's texts or elements. */
function table({ title, header, rows, align }, cells = (row) => row, first = 20) {
  const line = (kind, texts) => el("tr", {}, texts.map((text, n) => el(align[n] === ">" ? `${kind}.right` : kind, {}, text)));
  const body = el("tbody");
  const more = paged(body, rows, (row) => line("td", cells(row)), first);
  const grid = el("table", { "aria-label": title }, el("thead", {}, line("th", header)), body);
  return el("div.scroll", {}, grid, more);
}

function tableCard(data, ...rest) {
  return data.rows.length > 0 && el("section.card.stack", {}, el("h2", {}, data.title), table(data, ...rest));
}

function figuresCard(figures) {
  const entry = ({ label, value, meaning }) =>
    el("div", {}, el("dt", {}, label), el("dd", {}, el("strong", {}, value), el("p", {}, meaning)));
  return figures.length > 0 && el("dl.card.figures", {}, figures.map(entry));
}

/** Calls `redraw` when the element's width or the colour scheme changes, and once when it is first laid out. */
function whenRestyled(element, redraw) {
  let width = 0;
  new ResizeObserver(() => {
    if (!element.isConnected) return DARK.removeEventListener("change", redraw);
    // Drawing changes the element's height, which must not happen while sizes are being reported.
    if (width !== (width = element.clientWidth)) setTimeout(redraw);
  }).observe(element);
  DARK.addEventListener("change", redraw);
}
