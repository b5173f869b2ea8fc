"use strict";
// All text enters the page as text nodes. Rows are made a few at a time, so a large report opens at once.
const STEP = 200;
const report = JSON.parse(document.getElementById("data").textContent);
const [form, body, count, more] = ["filters", "rows", "count", "more"].map((id) => document.getElementById(id));
const CHOICES = ["file", "language", "origin"];
let matching = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const line = (text, language) => element("p", { dir: "auto", lang: language ?? "" }, text);
const note = (title, ...lines) => element("div", { className: "note" }, line(title), ...lines);
const percent = (share) => `${Math.round(share * 100)}%`;

function notes(row) {
  const earlier = row.earlier === null ? [] : [note("A person had written", line(row.earlier, row.language))];
  const pair = (title, match) =>
    note(`${title}, ${percent(match.similarity)} alike`, line(match.source), line(match.translation, row.language));
  const steered = row.steered_by.map((match) => pair("Steered by this approved pair", match));
  const near = row.near_matches
    .filter(({ source }) => !row.steered_by.some((match) => match.source === source))
    .map((match) => pair("In the memory", match));
  return [...row.warnings.map((text) => element("div", { className: "warning" }, text)), ...earlier, ...steered, ...near];
}

function tableRow(row) {
  const confidence = row.confidence === null ? [] : [line(`confidence ${percent(row.confidence)}`)];
  const cells = [
    [line(row.file), line(row.place)],
    [line(row.source)],
    [line(row.translation, row.language), ...notes(row)],
    [line(row.origin), ...confidence],
  ];
  return element("tr", {}, ...cells.map((lines) => element("td", {}, ...lines)));
}

function showMore() {
  body.append(...matching.slice(body.rows.length, body.rows.length + STEP).map(tableRow));
  more.hidden = body.rows.length === matching.length;
  const [shown, found, all] = [body.rows, matching, report.passages].map((rows) => rows.length.toLocaleString("en"));
  const first = more.hidden ? "" : ` The first ${shown} are shown.`;
  count.textContent = `${found} of ${all} passages, the most doubtful first.${first}`;
}

function filter() {
  const fields = form.elements;
  const words = fields.words.value.trim().toLowerCase();
  const isNoted = (row) => row.warnings.length || row.near_matches.length || row.steered_by.length || row.earlier !== null;
  const holdsWords = (row) => [row.place, row.source, row.translation, row.earlier].join("\n").toLowerCase().includes(words);
  matching = report.passages.filter(
    (row) =>
      CHOICES.every((name) => ["", row[name]].includes(fields[name].value)) &&
      (!fields.noted.checked || isNoted(row)) &&
      (!words || holdsWords(row)),
  );
  body.replaceChildren();
  showMore();
}

for (const name of CHOICES) {
  const values = [...new Set(report.passages.map((row) => row[name]))].filter(Boolean).sort();
  for (const value of values) form.elements[name].add(new Option(value, value));
  form.elements[name].parentElement.hidden = values.length < 2;
}
for (const text of report.warnings) document.getElementById("warnings").append(element("li", {}, text));
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", showMore);
filter();
