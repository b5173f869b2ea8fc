// A person's corrections, and the box in which a word is changed.

const IN_SPACED_WORD = /(?![\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff])[\p{L}\p{M}\p{N}]/u;

const OPENS = /(^|\s)\p{P}*$|[\p{Ps}¿¡]$/u, CLOSES = /^[.,;:!?…"'،؟।\p{Pe}\p{Pi}\p{Pf}]/u;

/** What stood `before` and `after` a deleted word, with no space left over and none lacking. */
function withoutWord(before, word, after) {
  if (/^\s/.test(after)) return [before, OPENS.test(before) ? after.trimStart() : after];
  const opened = /^\p{P}$/u.test(word);
  return [!opened && CLOSES.test(after) ? before.trimEnd() : before, after];
}

/** Corrections belong to a sentence's text and the target language, so edits elsewhere leave them alone. */
class Corrections {
  #histories = new Map();

  /** A sentence's versions as the server gave them, the latest last. */
  history(source, target) {
    const key = `${target} ${source}`;
    if (!this.#histories.has(key)) this.#histories.set(key, []);
    return this.#histories.get(key);
  }

  latest(source, target) {
    return this.#histories.get(`${target} ${source}`)?.at(-1);
  }

  /** Each is a remembered correction, whose source is on one line. */
  drop(gone) {
    for (const [key, [first]] of this.#histories) {
      const isGone = ({ target, source }) => key.startsWith(`${target} `) && source === first?.pair[0];
      if (gone.some(isGone)) this.#histories.delete(key);
    }
  }
}

class WordEditor {
  #place = null;

  /** `onCorrect` gets a sentence and the parameters of its correction. `onTerm` gets a term's two sides. */
  constructor(parametersOf, onCorrect, onTerm) {
    Object.assign(this, { parametersOf, onCorrect, box: ui["word-editor"], input: ui.word });
    this.box.addEventListener("submit", (event) => {
      event.preventDefault();
      const option = activeOption(this.input);
      // After an address or a number that a person has typed, the model would add the source's too.
      if (option) option.click();
      else this.#correct(this.input.value, this.#place.isFixed);
    });
    ui["word-only"].addEventListener("click", () => this.#correct(this.#chosen(), true));
    ui["word-term"].addEventListener("click", () => {
      const { source } = this.#place, word = this.#chosen();
      this.close();
      onTerm(source, word);
    });
    this.input.addEventListener("input", () => activate(this.input, null));
    this.input.addEventListener("keydown", (event) => event.isComposing || stepThrough(this.input, event));
    this.box.addEventListener("keydown", ({ key }) => key === "Escape" && this.close());
    for (const name of ["pointerdown", "focusin"]) {
      addEventListener(name, ({ target }) => this.box.contains(target) || this.close());
    }
  }

  /** The one in which a word is being changed, if any. */
  get sentence() {
    return this.#place?.sentence;
  }

  open(place) {
    const { sentence, node, before, word } = place;
    this.#place = place;
    this.box.hidden = false;
    this.#offer([]);
    this.input.value = word;
    this.#putBelow(node);
    // A finger most likely wants the list, which a keyboard on the screen would cover.
    (matchMedia("(pointer: coarse)").matches ? this.box : this.input).focus({ preventScroll: true });
    this.input.setSelectionRange(0, word.length);
    node.classList.add("open");
    const offerOthers = (found) => this.#offer(found.filter((each) => each.word !== word));
    server.ask("page/words", { ...this.parametersOf(sentence), prefix: before }, offerOthers, () => {});
  }

  close() {
    if (!this.#place) return;
    server.abandon("page/words");
    this.#place.node.classList.remove("open");
    this.#place = null;
    if (this.box.contains(document.activeElement)) ui.output.focus({ preventScroll: true });
    this.box.hidden = true;
  }

  #chosen() {
    return activeOption(this.input)?.firstChild.textContent ?? this.input.value;
  }

  #offer(words) {
    const content = ({ word, following }) => [make("b", {}, word), make("span", { className: "note" }, following)];
    offer(this.input, words, content, ({ word }) => this.#correct(word));
    ui.words.dir = getComputedStyle(ui.output).direction;
  }

  #putBelow(node) {
    const word = node.getBoundingClientRect(), pane = this.box.offsetParent.getBoundingClientRect();
    const left = Math.min(word.left - pane.left - 14, pane.width - this.box.offsetWidth - 4);
    Object.assign(this.box.style, { top: `${word.bottom - pane.top + 6}px`, left: `${Math.max(4, left)}px` });
    this.box.scrollIntoView({ block: "nearest" });
  }

  #correct(typed, keepRest = false) {
    const { sentence, before, word, after, linked } = this.#place;
    const text = typed.toWellFormed().replace(/\s+/g, " ").trim();
    this.close();
    if (text === word) return;
    // After a deletion the rest is kept, or the model would write the same word again.
    const whole = keepRest || !text || !linked;
    // A word in place of a comma needs the space that the comma lacked.
    const joins = (next) => IN_SPACED_WORD.test(before.slice(-1)) && IN_SPACED_WORD.test(next.slice(0, 1));
    const gap = joins(text) && !joins(word) ? " " : "";
    const [prefix, rest] = text ? [before + gap + text, after] : withoutWord(before, word, after);
    if ((prefix + rest).trim()) this.onCorrect(sentence, { prefix, rest, whole });
  }
}

