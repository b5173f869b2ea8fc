// The glossary of the current pair, which all users of this server's page share.

class Terms {
  static #MOST_SHOWN = 50;
  #pair = null;
  #terms = [];
  /** For each removal or replacement: its `pair`, what to say of it, and the change that undoes it. */
  #undoable = [];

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
      this.#set(term, translation || term, () => ui["term-form"].reset());
    });
  }

  /** Take up the current pair. Before a language is detected, the target's only source will do. */
  follow() {
    const { target } = this.languages, sources = this.languages.sourcesOf(target);
    const source = this.languages.source ?? (sources.length === 1 ? sources[0] : null);
    const pair = sources.includes(source) ? { source, target } : null;
    if (!this.#isCurrent(pair)) {
      this.#terms = [];
      this.#complain("");
    }
    this.#pair = pair;
    ui["term-fields"].disabled = !pair;
    this.#draw();
    this.refresh();
  }

  refresh() {
    server.abandon("page/terms");
    if (!this.#pair || !ui.glossary.open) return;
    server.ask("page/terms", this.#pair, (terms) => this.#show(terms), ({ message }) => this.#complain(message));
  }

  propose(term, translation) {
    ui.glossary.open = true;
    ui.term.value = term;
    ui["term-translation"].value = translation;
    ui["term-translation"].focus();
  }

  /** With no `translation`, the term is removed. */
  #set(term, translation, onDone) {
    const pair = this.#pair;
    return this.#attempt(async () => {
      // Asked for anew, since someone else may have given the term a translation meanwhile.
      const old = new Map(Object.entries(await server.call("page/terms", pair))).get(term);
      await this.#send(pair, translation ? { add: { [term]: translation } } : { remove: [term] });
      onDone?.();
      if (old === undefined || old === translation) return;
      const text = translation ? `“${term}” was “${old}”.` : `Removed “${term}”.`;
      this.#undoable.push({ pair, text, change: { add: { [term]: old } } });
    });
  }

  #undo(step) {
    return this.#attempt(async () => {
      await this.#send(step.pair, step.change);
      this.#undoable = this.#undoable.filter((each) => each !== step);
    });
  }

  async #send(pair, change) {
    server.abandon("page/terms");
    const terms = await server.call("page/terms", { ...pair, ...change });
    if (this.#isCurrent(pair)) this.#show(terms);
  }

  async #attempt(work) {
    try {
      await work();
      this.#complain("");
      this.#draw();
      ui.term.focus({ preventScroll: true });
      this.onChange();
    } catch ({ message }) {
      this.#complain(message);
    }
  }

  #isCurrent(pair) {
    return JSON.stringify(pair) === JSON.stringify(this.#pair);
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
      button("Remove", () => this.#set(term), { ariaLabel: `Remove ${term}` }),
    )));
    const more = found.length - Terms.#MOST_SHOWN;
    ui["more-terms"].textContent = more > 0 ? `${counted(more, "more term")}. Type a term to find it.` : "";
    const step = this.#undoable.findLast(({ pair }) => this.#isCurrent(pair));
    const undo = step && button("Undo", () => this.#undo(step), { ariaLabel: "Undo the change to the glossary" });
    ui["term-undo"].replaceChildren(...(step ? [make("bdi", {}, step.text), undo] : []));
  }
}

