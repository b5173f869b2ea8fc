// Files, by DeepL's document routes: each has a row with its progress, warnings, download and review report.

const REMEDIES = [
  {
    field: "columns", label: "Columns, such as: title, body", action: "Translate these",
    value: (text) => text.split(",").map((name) => name.trim()).filter(Boolean),
  },
  {
    field: "encoding", label: "Encoding, such as windows-1251", action: "Read it so",
    value: (text) => text.trim(),
  },
  { field: "redo_fuzzy", action: "Translate the fuzzy entries again", value: () => true },
];

class Upload {
  static #PASSAGES_SHOWN = 20;
  static #GONE = "The server no longer has this translation: it has expired, or the server was restarted.";
  #controller;
  #document = null;
  #remedies = new Set();

  /** `languages` are the form's fields for them. */
  constructor(file, languages) {
    Object.assign(this, { file, fields: { ...languages, page_terms: true } });
    this.state = make("span", { className: "note", role: "status" });
    this.actions = make("span", { className: "actions" });
    this.details = make("div", {});
    const head = make("div", { className: "head" }, make("bdi", {}, file.name), this.state, this.actions);
    this.row = ui.uploads.appendChild(make("li", { tabIndex: -1 }, head, this.details));
    this.#translate();
    this.row.scrollIntoView({ block: "nearest" });
  }

  /** Where a message names an option of the command line, the row gets a way to give it. */
  #offerRemedies(remedies = {}) {
    for (const { field, label, action, value } of REMEDIES) {
      if (this.#remedies.has(field) || !remedies[field]) continue;
      const input = label ? make("input", { ariaLabel: label, placeholder: label }) : "";
      const onsubmit = (event) => {
        event.preventDefault();
        this.fields[field] = value(input.value);
        this.#translate();
      };
      this.#remedies.add(field);
      this.row.append(make("form", { className: "fields", onsubmit }, input, make("button", {}, action)));
    }
  }

  #say(text, actions, failed = false) {
    const focused = this.actions.contains(document.activeElement);
    Object.assign(this.state, { textContent: text, className: failed ? "failed" : "note" });
    this.actions.replaceChildren(...actions);
    if (focused) this.row.focus({ preventScroll: true });
  }

  #send(path, parameters, options) {
    const { document_id, document_key } = this.#document;
    return server.send(`v2/document/${document_id}${path}`, { document_key, ...parameters }, options);
  }

  /** Whatever goes wrong is said in this row. */
  async #attempt(work) {
    const { signal } = this.#controller;
    try {
      await work();
    } catch (error) {
      if (signal.aborted) return;
      const actions = [button("Translate again", () => this.#translate()), button("Remove", () => this.#remove())];
      this.#say(error.status === 404 ? Upload.#GONE : error.message, actions, true);
      this.#offerRemedies(error.remedies);
    }
  }

  #translate() {
    this.#stop();
    const { signal } = this.#controller = new AbortController();
    const progress = make("progress", { ariaLabel: `Progress of ${this.file.name}` });
    const passages = make("span", { className: "note" });
    this.#say("Uploading…", [passages, progress, button("Cancel", () => this.#remove())]);
    this.details.replaceChildren();
    return this.#attempt(async () => {
      // A folder, or a file that has changed since it was chosen, would fail as if the server were away.
      await this.file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error("This cannot be read. Choose a file, or choose it again if it has changed.");
      });
      this.#document = await server.call("v2/document", { ...this.fields, file: this.file }, { signal });
      for (let pause = 0.1; ; pause = Math.min(1.5 * pause, 1)) {
        const status = await (await this.#send("", {}, { signal })).json();
        if (status.status === "error") throw new Refusal(400, status.error_message, status.remedies);
        if (status.status === "done") return this.#finish(status);
        const doing = status.status === "queued" ? "Waiting for its turn…" : "Translating…";
        if (this.state.textContent !== doing) this.state.textContent = doing;
        if (status.passages_total) {
          Object.assign(progress, { max: status.passages_total, value: status.passages_done });
          passages.textContent = `${status.passages_done.toLocaleString("en")} of ${counted(progress.max, "passage")}`;
        }
        await sleep(pause);
        signal.throwIfAborted();
      }
    });
  }

  #finish({ filename, warnings, remedies, passages_total }) {
    this.#say(`${counted(passages_total, "passage")} translated`, [
      button("Download", () => this.#save("/result", filename), { className: "main", ariaLabel: `Download ${filename}` }),
      button("Remove", () => this.#remove(), { ariaLabel: `Remove ${this.file.name}` }),
    ]);
    const report = make("details", {}, make("summary", {}, "Review report"));
    report.ontoggle = () => report.children.length === 1 && this.#attempt(() => this.#review(report, filename));
    const items = warnings.map((warning) => make("li", {}, warning));
    this.details.replaceChildren(make("ul", { className: "warnings" }, ...items), report);
    this.#offerRemedies(remedies);
  }

  async #review(report, filename) {
    const { passages } = await (await this.#send("/report", { format: "json" })).json();
    const rows = passages.slice(0, Upload.#PASSAGES_SHOWN).map(({ place, source, translation, warnings, confidence }) => make(
      "li", {},
      make("span", { className: "note" }, place, confidence === null ? "" : `, confidence ${confidence.toFixed(2)}`),
      make("span", { dir: "auto" }, source), make("span", { dir: "auto" }, translation),
      ...warnings.map((warning) => make("span", { className: "failed" }, warning)),
    ));
    report.replaceChildren(
      report.firstChild,
      make("p", { className: "note" }, `${rows.length} of ${counted(passages.length, "passage")}, the most doubtful first. `,
        button("Download the whole report", () => this.#save("/report", `${filename}.report.html`))),
      make("ol", { className: "passages", translate: false }, ...rows),
    );
  }

  /** Fetched here and not by a link, so that a file that has expired is explained. */
  #save(path, name) {
    return this.#attempt(async () => {
      const content = await (await this.#send(path)).blob();
      const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
      make("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
    });
  }

  #stop() {
    this.#controller?.abort();
    if (this.#document) this.#send("", {}, { method: "DELETE" }).catch(() => {});
    this.#document = null;
  }

  #remove() {
    this.#stop();
    this.row.remove();
    ui.files.focus({ preventScroll: true });
  }
}

function watchFiles(upload) {
  ui.files.addEventListener("change", () => {
    for (const file of ui.files.files) upload(file);
    ui.files.value = "";
  });
  // The whole window takes a drop: a near miss would otherwise open the file in place of the page.
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      ui.drop.classList.toggle("awaiting", name === "dragover");
      if (name === "drop") for (const file of event.dataTransfer.files) upload(file);
    });
  }
}

