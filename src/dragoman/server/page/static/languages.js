// The two languages, each chosen from a list that can be searched.

const AUTO = "auto";

/** A language's name in that language, where the browser knows it. */
function ownName(code) {
  try {
    if (!Intl.DisplayNames.supportedLocalesOf(code).length) return "";
    return new Intl.DisplayNames(code, { type: "language", fallback: "none" }).of(code) ?? "";
  } catch {
    return ""; // A model may have a code of its own.
  }
}

/** For `dir`. Arabic runs from the right even where a sentence begins with a Latin name. */
function directionOf(code) {
  try {
    const locale = new Intl.Locale(code);
    return (locale.getTextInfo?.() ?? locale.textInfo)?.direction === "rtl" ? "rtl" : "auto";
  } catch {
    return "auto";
  }
}

class LanguagePicker {
  value = null;
  #languages = [];
  #label = "";
  #isSearching = false;

  constructor(input, onChoose) {
    Object.assign(this, { input, onChoose, list: ui[input.getAttribute("aria-controls")] });
    input.addEventListener("focus", () => input.select());
    input.addEventListener("click", () => (this.list.hidden ? this.#open("") : this.#close()));
    // Wherever the caret is, the first letter of a search replaces the chosen language's name.
    for (const name of ["beforeinput", "compositionstart"]) {
      input.addEventListener(name, () => {
        if (!this.#isSearching) input.select();
        this.#isSearching = true;
      });
    }
    input.addEventListener("input", () => this.#open(input.value));
    input.addEventListener("blur", () => this.#close());
    input.addEventListener("keydown", (event) => this.#press(event));
  }

  /** Keeps `wanted` if it is among the `languages`. */
  offer(languages, wanted) {
    this.#languages = languages;
    const chosen = languages.find(({ code }) => code === wanted) ?? languages[0];
    this.value = chosen.code;
    this.label(chosen.name);
  }

  label(text) {
    this.#label = text;
    if (this.list.hidden) this.#close();
  }

  #open(search) {
    const wanted = folded(search);
    const rank = ({ code, name, own }) => {
      const names = [name, own].map(folded);
      if (folded(code) === wanted) return 0;
      if (names.some((each) => each.startsWith(wanted))) return 1;
      return names.some((each) => each.includes(wanted)) ? 2 : 3;
    };
    const found = this.#languages.filter((each) => rank(each) < 3).sort((a, b) => rank(a) - rank(b));
    const content = ({ name, own }) => [name, make("bdi", { className: "note" }, own === name ? "" : own)];
    offer(this.input, found, content, ({ code }) => {
      this.list.hidden = true;
      this.onChoose(code);
      this.#close();
    });
    this.list.hidden = false;
    this.input.ariaExpanded = true;
    if (!search) this.input.select();
    activate(this.input, this.list.children[search ? 0 : found.findIndex(({ code }) => code === this.value)]);
  }

  #close() {
    this.list.hidden = true;
    this.input.ariaExpanded = this.#isSearching = false;
    if (this.input.value !== this.#label) this.input.value = this.#label;
    if (document.activeElement === this.input) this.input.select();
  }

  #press(event) {
    if (event.isComposing) return;
    if (event.key === "Escape") this.#close();
    else if (!this.list.hidden && ["Enter", "Tab"].includes(event.key)) activeOption(this.input)?.click();
    else if (!this.list.hidden) stepThrough(this.input, event);
    else if (["ArrowDown", "ArrowUp", "Enter"].includes(event.key)) {
      event.preventDefault();
      this.#open("");
    }
  }
}

class Languages {
  #all = [];
  #detected = null;

  constructor(onChange) {
    this.onChange = onChange;
    this.from = new LanguagePicker(ui.from, (code) => this.choose(code, this.target));
    this.to = new LanguagePicker(ui.to, (code) => this.choose(this.from.value, code));
    addEventListener("hashchange", () => this.target && this.choose(...this.#inAddress(this.target)));
  }

  /** The text's language, once it is known. */
  get source() { return this.from.value === AUTO ? this.#detected : this.from.value; }
  get target() { return this.to.value; }

  nameOf(code) {
    return this.#all.find((language) => language.code === code)?.name ?? code;
  }

  targetsOf(code) {
    return this.#all.filter((each) => code === AUTO || each.code === code).flatMap((each) => each.targets);
  }

  sourcesOf(code) {
    return this.#all.filter(({ targets }) => targets.includes(code)).map((each) => each.code);
  }

  /** The server's list. An address that ends in `#en/de` opens with those languages. */
  load(languages, defaultTarget) {
    this.#all = languages.map((each) => ({ ...each, own: ownName(each.code) }));
    this.#all.sort((a, b) => a.name.localeCompare(b.name));
    this.#offer(...this.#inAddress(defaultTarget));
  }

  #inAddress(defaultTarget) {
    const [source, target] = location.hash.slice(1).split("/");
    return [source, target ?? defaultTarget];
  }

  choose(source, target) {
    // Translating from what was the target language most likely means the way back.
    this.#offer(source, source === target ? this.source : target);
    history.replaceState(null, "", `#${this.from.value}/${this.target}`);
    this.onChange();
  }

  detect(code) {
    this.#detected = code;
    if (this.from.value === AUTO) this.from.label(code ? `${this.nameOf(code)} (detected)` : "Detect language");
    ui.swap.disabled = !this.targetsOf(this.target).includes(this.source);
  }

  #offer(source, target) {
    const sources = this.#all.filter(({ targets }) => targets.length);
    this.from.offer([{ code: AUTO, name: "Detect language", own: "" }, ...sources], source);
    const targets = new Set(this.targetsOf(this.from.value));
    this.to.offer(this.#all.filter(({ code }) => targets.has(code)), target);
    this.detect(this.#detected);
  }
}

