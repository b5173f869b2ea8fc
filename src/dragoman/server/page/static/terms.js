// The glossary of the current pair, which all users of this server's page share.

class Terms {
  static #MOST_SHOWN = 50;
  #pair = null;
  #terms = [];

  constructor(languages, onChange) {
    Object.assign(this, { languages, onChange });
    ui.glossary.addEventListener("toggle", () => this.refresh());
    ui.term.addEventListener("input", () => {
      this.#complain("");
      this.#draw();
    });
    ui["term-form"].addEventListener("submit", (event) => {
      event.preventDefault();
      const [term, translation] = [ui.term, ui["term-translation"]].map(({ value }) => value.toWellFormed().trim());
      this.#change({ add: { [term]: translation || term } }, () => ui["term-form"].reset());
    });
  }

  /** Take up the current pair. Before a language is detected, the target's only source will do. */
  follow() {
    const { target } = this.languages, sources = this.languages.sourcesOf(target);
    const source = this.languages.source ?? (sources.length === 1 ? sources[0] : null);
    const pair = sources.includes(source) ? { source, target } : null;
    if (JSON.stringify(pair) !== JSON.stringify(this.#pair)) this.#terms = [];
    this.#pair = pair;
    ui["term-fields"].disabled = !pair;
    this.#draw();
    this.refresh();
  }

  refresh() {
    server.abandon("page/terms");
    if (!this.#pair || !ui.glossary.open) return;
    const onRefusal = ({ status, message }) => this.#complain(status === 403 ? "" : message); // The key has its own field.
    server.ask("page/terms", this.#pair, (terms) => this.#show(terms), onRefusal);
  }

  propose(term, translation) {
    ui.glossary.open = true;
    ui.term.value = term;
    ui["term-translation"].value = translation;
    ui["term-translation"].focus();
  }

  async #change(change, onDone) {
    server.abandon("page/terms");
    try {
      const terms = await server.call("page/terms", { ...this.#pair, ...change });
      onDone?.();
      this.#complain("");
      this.#show(terms);
      ui.term.focus({ preventScroll: true });
      this.onChange();
    } catch ({ message }) {
      this.#complain(message);
    }
  }

  #complain(message) {
    ui["term-problem"].textContent = message;
    ui["term-problem"].hidden = !message;
  }

  #show(terms) {
    this.#terms = Object.entries(terms).sort(([a], [b]) => a.localeCompare(b));
    this.#draw();
  }

  /** What is typed as a term also searches the list. */
  #draw() {
    const names = Object.values(this.#pair ?? {}).map((code) => this.languages.nameOf(code));
    ui["glossary-note"].textContent = this.#pair
      ? `${names.join(" to ")}, shared by all who use this page`
      : "Type some text, or choose its language, to see its terms.";
    const wanted = folded(ui.term.value);
    const found = this.#terms.filter((entry) => entry.some((text) => folded(text).includes(wanted)));
    ui.terms.replaceChildren(...found.slice(0, Terms.#MOST_SHOWN).map(([term, translation]) => make(
      "li", {}, make("bdi", {}, term), make("bdi", {}, translation),
      button("Remove", () => this.#change({ remove: [term] }), { ariaLabel: `Remove ${term}` }),
    )));
    const more = found.length - Terms.#MOST_SHOWN;
    ui["more-terms"].textContent = more > 0 ? `${counted(more, "more term")}. Type a term to find it.` : "";
  }
}

