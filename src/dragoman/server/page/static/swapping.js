// Swaps the languages and the texts, in a way that can be undone: by a button, or as any edit of the text is.

class Swaps {
  /** Each has the text and the languages `before` and `after` it. */
  #done = [];

  constructor(languages) {
    this.languages = languages;
    ui.source.addEventListener("input", ({ inputType }) => {
      const side = { historyUndo: "before", historyRedo: "after" }[inputType];
      const state = side && this.#done.findLast((swap) => swap[side].text === ui.source.value)?.[side];
      if (state) languages.choose(state.source, state.target);
    });
  }

  swap() {
    if (ui.swap.disabled) return;
    const { from, source, target } = this.languages;
    const before = { text: ui.source.value, source: from.value, target };
    const after = { text: ui.output.textContent || before.text, source: target, target: source };
    if (before.text) this.#done.push({ before, after });
    this.#goTo(after);
  }

  /** The button is there while the text and its languages are as a swap left them. */
  offerUndo() {
    const isNow = ({ text, target }) => text === ui.source.value && target === this.languages.target;
    const swap = this.#done.findLast(({ after }) => isNow(after));
    const undo = () => this.#goTo(swap.before);
    ui["swap-undo"].replaceChildren(swap ? button("Undo", undo, { ariaLabel: "Undo the swap" }) : "");
  }

  #goTo({ text, source, target }) {
    if (text !== ui.source.value) {
      // Setting the value would empty the browser's own history of the text.
      ui.source.focus({ preventScroll: true });
      ui.source.select();
      document.execCommand("insertText", false, text);
      ui.source.setSelectionRange(0, 0);
    }
    this.languages.choose(source, target);
    (ui.swap.disabled ? ui.output : ui.swap).focus();
  }
}
