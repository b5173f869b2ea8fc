// What a file's row offers where the server says that a parameter of the upload would help.

const ENCODINGS = {
  "utf-8": "Unicode (UTF-8)", "utf-16": "Unicode (UTF-16)",
  "windows-1252": "Western European (Windows)", "macintosh": "Western European (Mac)", "cp850": "Western European (DOS)",
  "windows-1250": "Central European (Windows)", "iso-8859-2": "Central European (ISO)",
  "windows-1251": "Cyrillic (Windows)", "koi8-r": "Cyrillic (KOI8-R)", "cp866": "Cyrillic (DOS)",
  "windows-1256": "Arabic", "windows-1257": "Baltic", "gb18030": "Chinese, simplified", "big5": "Chinese, traditional",
  "windows-1253": "Greek", "windows-1255": "Hebrew", "cp932": "Japanese (Shift JIS)", "euc-jp": "Japanese (EUC)",
  "cp949": "Korean", "cp874": "Thai", "windows-1254": "Turkish", "windows-1258": "Vietnamese",
};

const checkBox = (checked) => make("input", { type: "checkbox", checked });

/** Without a header, the columns go by their numbers, and the first row is translated too. */
function columnsAmong(headings, given = []) {
  const numberOf = (index) => String(index + 1);
  const boxes = headings.map((heading, index) => checkBox(given.includes(heading) || given.includes(numberOf(index))));
  const isHeader = checkBox(given.every((column) => headings.includes(column)));
  const requireOne = () => boxes[0].setCustomValidity(boxes.some((box) => box.checked) ? "" : "Choose a column.");
  const labels = boxes.map((box, index) => (
    make("label", {}, box, make("bdi", {}, headings[index].slice(0, 40) || `Column ${numberOf(index)}`))
  ));
  requireOne();
  return {
    controls: [
      make("fieldset", { ariaLabel: "Columns to translate", translate: false, onchange: requireOne }, ...labels),
      make("label", { className: "note" }, isHeader, "These are headings"),
    ],
    action: "Translate these",
    value: () => headings.flatMap((heading, index) => {
      if (!boxes[index].checked) return [];
      return isHeader.checked ? heading : numberOf(index);
    }),
  };
}

function columnsByName(given = []) {
  const label = "Columns, such as: title, body";
  const input = make("input", { ariaLabel: label, placeholder: label, value: given.join(", "), required: true });
  const value = () => input.value.split(",").map((name) => name.trim()).filter(Boolean);
  return { controls: [input], action: "Translate these", value };
}

/** By parameter. Each takes the values that the server suggests and the one given so far, and describes a form. */
const REMEDIES = {
  columns: (headings, given) => (headings.length ? columnsAmong(headings, given) : columnsByName(given)),
  encoding(_, given) {
    const options = Object.entries(ENCODINGS).map(([value, name]) => make("option", { value, selected: value === given }, name));
    const select = make("select", { ariaLabel: "Encoding" }, ...options);
    return { controls: [select], action: "Read it in this encoding", value: () => select.value };
  },
  file_format: () => ({ controls: [], action: "Translate it as plain text", value: () => "text" }),
  output_format: () => ({ controls: [], action: "Translate its text, as Markdown", value: () => "md" }),
  redo_fuzzy: () => ({ controls: [], action: "Translate the fuzzy entries again", value: () => true }),
};
