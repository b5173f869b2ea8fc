// What the page's figures are made of. Text from users and models only ever enters the document as text nodes.

const { html, svg, range, shorten, labelRoom, saveSvg } = AttentionView.drawing;
const DATA = JSON.parse(document.getElementById("data").textContent);
const NUMBERS_SHOWN = 4;
const LEAST_ROOM = 240;

const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (first, second) => sum(first.map((value, index) => value * second[index]));
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
const rootMeanSquare = (values) => Math.sqrt(dot(values, values) / values.length);
const piece = (text) => html("bdi", { class: "piece", translate: "no" }, text);
const note = (...content) => html("p", { class: "hint" }, ...content);
const title = (...content) => html("p", { class: "title" }, ...content);

function fixed(value, digits = 2) {
  const text = Number.isFinite(value) ? value.toFixed(digits) : String(value).replace("Infinity", "∞");
  return text.replace(/^-(?=[0.]*$)/, "").replace("-", "−");
}

const unpacked = {};

/** The numbers of one of the model's arrays at these leading indices, or null if it has no such array. */
function at(name, ...indices) {
  if (!DATA.arrays[name]) return null;
  const { shape, values } = DATA.arrays[name];
  if (!unpacked[name]) {
    const text = atob(values), bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    unpacked[name] = new Float32Array(bytes.buffer);
  }
  const size = shape.slice(indices.length).reduce((product, each) => product * each, 1);
  const start = size * indices.reduce((offset, index, axis) => offset * shape[axis] + index, 0);
  return Array.from(unpacked[name].subarray(start, start + size));
}

/** Vectors as rows of stripes, at full colour from `scale` on. */
function stripes(rows, scale) {
  const canvas = html("canvas", { class: "stripes", width: rows[0].length, height: rows.length, "aria-hidden": true });
  canvas.classList.toggle("fine", rows.length === 1 && rows[0].length > roomIn(document.querySelector(".panel"))); // Blend, lest some vanish.
  const context = canvas.getContext("2d"), style = getComputedStyle(document.documentElement);
  const [negative, positive] = ["--negative", "--positive"].map((name) => style.getPropertyValue(name));
  rows.forEach((row, y) => row.forEach((value, x) => {
    context.fillStyle = value < 0 ? negative : positive;
    context.globalAlpha = Math.min(1, Math.abs(value) / (scale || 1));
    context.fillRect(x, y, 1, 1);
  }));
  return canvas;
}

/** A few huge numbers would leave all others pale, so the scale goes by the typical size. */
const scaleOf = (...vectors) => Math.min(largest(vectors.flat()), 2.5 * rootMeanSquare(vectors.flat()));

/** One vector with its name and first numbers. */
function vector(name, label, values, scale = scaleOf(values)) {
  const first = values.slice(0, NUMBERS_SHOWN).map((value) => fixed(value)).join(", ");
  return html(
    "div", { class: "strip", "data-vector": name },
    html("span", {}, ...[label].flat()),
    html("span", { class: "numbers" }, values.length > NUMBERS_SHOWN ? `${first}, … (${values.length})` : first),
    stripes([values], scale),
  );
}

/** Vectors that are to be compared, on one scale. Each is [name, label, values]. */
function vectors(...rows) {
  const scale = scaleOf(...rows.map(([, , values]) => values));
  return rows.map((row) => vector(...row, scale));
}

/** A number from 0 to 1, with a bar of that length. */
function bar(share, text = fixed(share)) {
  const filled = html("span", {});
  filled.style.width = `${100 * share}%`;
  return html("span", { class: "bar" }, html("span", {}, text), html("span", { "aria-hidden": true }, filled));
}

/** `columns` are [heading, a function from a row's index to its cell, a class]. The first names the rows. */
function table(count, columns, chosen = -1) {
  const cell = (tag, scope, content, kind) => html(tag, { ...scope, class: kind ?? "" }, ...[content].flat());
  const rows = range(count).map((row) => html(
    "tr", { class: row === chosen ? "chosen" : "" },
    ...columns.map(([, content, kind], column) => (
      column ? cell("td", {}, content(row), kind) : cell("th", { scope: "row" }, content(row), kind)
    )),
  ));
  const headings = columns.map(([heading, , kind]) => cell("th", { scope: "col" }, heading, kind));
  return html("table", {}, html("thead", {}, html("tr", {}, ...headings)), html("tbody", {}, ...rows));
}

/** A picture that may be wider than the page, with the button that saves it. */
function saveable(picture, name, description) {
  const frame = html("div", { class: "scroll picture", tabindex: 0, role: "img", "aria-label": description }, picture);
  const save = html("button", { type: "button", class: "save-svg" }, "Save as SVG");
  save.addEventListener("click", () => saveSvg(frame, name));
  return [frame, save];
}

/** The width that a figure can have inside this element. */
function roomIn(node) {
  const style = getComputedStyle(node);
  return Math.max(LEAST_ROOM, Math.floor(node.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight)));
}

function offer(select, labels, chosen) {
  select.replaceChildren(...labels.map((label, index) => html("option", { value: index }, label)));
  select.value = chosen;
}

/** Draw now, and again whenever the form, the page's width or its colours change. */
function keepDrawn(form, draw) {
  let width = innerWidth;
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", draw);
  form.addEventListener("reset", () => setTimeout(draw)); // The fields are reset only after the event.
  addEventListener("pageshow", draw); // A browser may have put back the reader's last choices.
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  addEventListener("resize", () => {
    if (innerWidth !== width) draw();
    width = innerWidth;
  });
  draw();
}

/** The place of the longest piece from `first` on, which is more likely than most to be a word with meaning. */
function longestPiece(pieces, first = 0) {
  const lengths = pieces.map((text, index) => (index < first || index === pieces.length - 1 ? 0 : text.length));
  return lengths.indexOf(Math.max(...lengths));
}
