// Files, by DeepL's document routes: each has a row with its progress, warnings, download and review report.

class Upload {
  static #PASSAGES_SHOWN = 20;
  static #GONE = "The server no longer has this translation: it has expired, or the server was restarted.";
  #controller;
  #document = null;
  #remedies = {};

  /** Each translation of the file takes the `languages` as they are chosen then. */
  constructor(file, languages) {
    Object.assign(this, { file, languages, fields: { page_terms: true } });
    this.direction = make("span", { className: "note" });
    this.forms = make("div", {});
    this.state = make("span", { className: "note", role: "status" });
    this.actions = make("span", { className: "actions" });
    this.details = make("div", {});
    const head = make("div", { className: "head" }, make("bdi", {}, file.name), this.direction, this.state, this.actions);
    this.row = ui.uploads.appendChild(make("li", { tabIndex: -1 }, head, this.details, this.forms));
    this.#translate();
    this.row.scrollIntoView({ block: "nearest" });
  }

  /** A form for each of the server's `remedies` that the page has controls for. */
  #offerRemedies(remedies = {}) {
    // Once a setting has been given, it can be changed, though no message asks for it any more.
    for (const field of ["columns", "encoding"]) if (this.fields[field]) remedies[field] ??= this.#remedies[field];
    this.#remedies = remedies;
    const forms = Object.keys(remedies).filter((field) => field in REMEDIES).map((field) => {
      const { controls, action, value } = REMEDIES[field](remedies[field], this.fields[field]);
      const onsubmit = (event) => {
        event.preventDefault();
        this.fields[field] = value();
        this.#translate();
      };
      return make("form", { className: "fields", onsubmit }, ...controls, make("button", {}, action));
    });
    this.forms.replaceChildren(...forms);
  }

  #say(text, actions, failed = false) {
    const focused = [this.actions, this.forms].some((part) => part.contains(document.activeElement));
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
      if (error.remedies?.columns?.length && !this.fields.columns) {
        this.#say("Which columns should be translated?", [this.#removeButton()]);
      } else {
        this.#say(error.status === 404 ? Upload.#GONE : error.message, [this.#againButton(), this.#removeButton()], true);
      }
      this.#offerRemedies(error.remedies);
    }
  }

  #againButton() {
    return button("Translate again", () => this.#translate(), { title: "With the languages that are chosen now" });
  }

  #removeButton() {
    return button("Remove", () => this.#remove(), { ariaLabel: `Remove ${this.file.name}` });
  }

  /** The source is left out until it is known. */
  #showDirection(source) {
    const [from, to] = [source, this.fields.target_lang].map((code) => this.languages.nameOf(code));
    this.direction.textContent = source && source !== AUTO && from !== to ? `${from} to ${to}` : `into ${to}`;
  }

  #translate() {
    this.#stop();
    const { signal } = this.#controller = new AbortController();
    const progress = make("progress", { ariaLabel: `Progress of ${this.file.name}` });
    const passages = make("span", { className: "note" });
    this.#say("Uploading…", [passages, progress, button("Cancel", () => this.#remove())]);
    this.details.replaceChildren();
    this.forms.replaceChildren();
    Object.assign(this.fields, { source_lang: this.languages.from.value, target_lang: this.languages.target });
    this.#showDirection(this.fields.source_lang);
    const options = { signal, onLocked: () => { this.state.textContent = "Waiting for the API key…"; } };
    return this.#attempt(async () => {
      await checkReadable(this.file);
      this.#document = await server.call("v2/document", { ...this.fields, file: this.file }, options);
      for (let pause = 0.1; ; pause = Math.min(1.5 * pause, 1)) {
        const status = await (await this.#send("", {}, options)).json();
        this.#showDirection(status.source_lang ?? this.fields.source_lang);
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

  #finish({ filename, warnings, remedies, passages_done, passages_copied, passages_total }) {
    const save = () => this.#save("/result", filename);
    const translated = passages_done - passages_copied;
    // A file that is in the target language already has passages, of which none was done.
    const download = passages_total && !passages_done
      ? "" : button("Download", save, { className: translated ? "main" : "", ariaLabel: `Download ${filename}` });
    const left = passages_copied ? `, and ${passages_copied.toLocaleString("en")} left as in the source` : "";
    const outcome = translated ? `${counted(translated, "passage")} translated${left}` : "Nothing was translated";
    this.#say(outcome, [download, this.#againButton(), this.#removeButton()]);
    const report = make("details", {}, make("summary", {}, "Review report"));
    report.ontoggle = () => report.children.length === 1 && this.#attempt(() => this.#review(report, filename));
    const items = warnings.map((warning) => make("li", {}, warning));
    this.details.replaceChildren(make("ul", { className: "warnings" }, ...items), passages_done ? report : "");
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
    return this.#attempt(async () => saveAs(name, await (await this.#send(path)).blob()));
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

/** A folder, or a file that has changed since it was chosen, would fail as if the server were away. */
function checkReadable(file) {
  return file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error("This cannot be read. Choose a file, or choose it again if it has changed.");
  });
}

function saveAs(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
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

