// The corrections that this browser keeps. Each request carries those that may bear on its text.

/** The server's: how many corrections a request may carry, of how many characters in all, and in each text. */
const LIMITS = JSON.parse(ui.corrections.dataset.limits);

class Remembered {
  static #PLACE = "dragoman.corrections";
  static #VERSION = 1;
  static #MOST_KEPT = 1000;
  static #MOST_SHOWN = 50;
  static #MOST_SIMILAR = 50;
  /** Each has its `target`, `source` and `translation`, and the `machine`'s translation. The newest is first. */
  #kept = [];
  #mayStore = true;
  #isStored = true;
  #stems = new WeakMap();
  #forgotten = [];

  /** `onChange` hears of corrections that came or went otherwise than by `set`. */
  constructor(onChange) {
    this.onChange = onChange;
    this.#load();
    addEventListener("storage", ({ key }) => {
      if (key !== null && key !== Remembered.#PLACE) return;
      const before = this.#kept;
      this.#load();
      this.draw();
      onChange(before.filter((old) => this.#find(old.target, old.source)?.translation !== old.translation));
    });
    ui.corrections.addEventListener("toggle", () => this.draw());
    ui["correction-search"].addEventListener("input", () => this.draw());
    ui["forget-all"].addEventListener("click", () => this.#forget(this.#kept));
    this.draw();
  }

  /** `original` and `version` are a sentence as the server gave it, before and after. With no version, it is forgotten. */
  set(target, original, version) {
    const [source, before] = original.pair, translation = version?.pair[1];
    const old = this.#find(target, source), machine = original.origin === "person" ? old?.machine : before;
    const isOwn = translation && translation !== machine && Math.max(source.length, translation.length) <= LIMITS.text;
    this.#store([...isOwn ? [{ target, source, translation, machine }] : [], ...this.#kept.filter((each) => each !== old)]);
  }

  /** For a request: the corrections of the text's own sentences, and the few that share most words with it. */
  bearingOn(text, target) {
    const own = this.#kept.filter((each) => each.target === target);
    if (!own.length) return [];
    const solid = (text) => text.normalize().replace(/\s/g, ""), whole = solid(text), present = Remembered.#stemsOf(text);
    const exact = own.filter(({ source }) => whole.includes(solid(source)));
    const similar = own.filter((each) => !exact.includes(each)).map((each) => {
      if (!this.#stems.has(each)) this.#stems.set(each, Array.from(Remembered.#stemsOf(each.source)));
      const stems = this.#stems.get(each);
      return [stems.filter((stem) => present.has(stem)).length / stems.length, each];
    }).filter(([share]) => share > 0).sort(([a], [b]) => b - a).slice(0, Remembered.#MOST_SIMILAR);
    let room = LIMITS.characters;
    const chosen = [...exact, ...similar.map(([, each]) => each)].slice(0, LIMITS.count)
      .filter(({ source, translation }) => (room -= source.length + translation.length) >= 0);
    // The server lets a later pair win.
    return own.filter((each) => chosen.includes(each)).map(({ source, translation }) => [source, translation]).reverse();
  }

  draw() {
    const count = this.#kept.length, wanted = folded(ui["correction-search"].value);
    const where = this.#isStored ? "kept only in this browser" : "kept until you leave, as this browser will not store them";
    ui["corrections-note"].textContent = count ? `${count.toLocaleString("en")}, ${where}` : "None yet.";
    ui["correction-fields"].hidden = !count;
    const found = ui.corrections.open
      ? this.#kept.filter(({ source, translation }) => folded(`${source}\n${translation}`).includes(wanted))
      : [];
    ui["correction-list"].replaceChildren(...found.slice(0, Remembered.#MOST_SHOWN).map((each) => make(
      "li", {}, make("bdi", {}, each.source),
      make("span", {}, make("bdi", { lang: each.target }, each.translation), " ", make("span", { className: "note" }, each.target)),
      button("Forget", () => this.#forget([each]), { ariaLabel: `Forget the correction of ${each.source}` }),
    )));
    const more = found.length - Remembered.#MOST_SHOWN, { length } = this.#forgotten;
    ui["more-corrections"].textContent = more > 0 ? `${counted(more, "more correction")}. Search to find one.` : "";
    const back = button("Bring back", () => this.#bringBack());
    ui["forget-undo"].replaceChildren(...length ? [`Forgot ${counted(length, "correction")}.`, back] : []);
  }

  /** The beginnings of its words, but for the short ones that any two sentences share. */
  static #stemsOf(text) {
    const words = Array.from(new Intl.Segmenter(undefined, { granularity: "word" }).segment(folded(text)))
      .filter(({ isWordLike, segment }) => isWordLike && new TextEncoder().encode(segment).length > 3);
    return new Set(words.map(({ segment }) => segment.slice(0, 5).replace(/s$/, "")));
  }

  #find(target, source) {
    return this.#kept.find((each) => each.target === target && each.source === source);
  }

  #forget(gone) {
    this.#forgotten = gone;
    this.#store(this.#kept.filter((each) => !gone.includes(each)));
    ui["forget-undo"].lastChild.focus({ preventScroll: true });
    this.onChange(gone);
  }

  #bringBack() {
    const back = this.#forgotten.filter(({ target, source }) => !this.#find(target, source));
    this.#forgotten = [];
    this.#store([...back, ...this.#kept]);
    ui.corrections.firstElementChild.focus({ preventScroll: true });
    this.onChange(back);
  }

  /** What a later release has stored is left untouched. */
  #load() {
    const isText = (text) => typeof text === "string" && text.length <= LIMITS.text && text.isWellFormed();
    const isSound = (each) => [each?.target, each?.source, each?.translation].every(isText);
    try {
      const { version, corrections } = JSON.parse(localStorage.getItem(Remembered.#PLACE)) ?? {};
      this.#isStored = this.#mayStore = !(version > Remembered.#VERSION);
      this.#kept = this.#isStored && Array.isArray(corrections) ? corrections.filter(isSound) : [];
    } catch (error) {
      this.#isStored = this.#mayStore = error instanceof SyntaxError;
    }
  }

  #store(corrections) {
    this.#kept = corrections.slice(0, Remembered.#MOST_KEPT);
    const stored = JSON.stringify({ version: Remembered.#VERSION, corrections: this.#kept });
    try {
      if (!this.#mayStore) return;
      if (this.#kept.length) localStorage.setItem(Remembered.#PLACE, stored);
      else localStorage.removeItem(Remembered.#PLACE);
      this.#isStored = true;
    } catch {
      this.#isStored = false;
    } finally {
      this.draw();
    }
  }
}
