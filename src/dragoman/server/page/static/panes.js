// The two panes: draws a translation, and links each word with its counterpart.

class Panes {
  /** Each has its `source`, the model's `original`, the version `shown`, and `nodes` in the mirror and the output. */
  sentences = [];
  current = null;
  #partners = new WeakMap();
  #places = new WeakMap();
  #lit = [];
  #cursor = null;
  #last = { source: null, start: 0 };

  /** `onSelect` hears of the sentence that the user turns to, and `onWord` of a word that they want to change. */
  constructor({ source, mirror, output, counterpart }, onSelect, onWord) {
    Object.assign(this, { source, mirror, output, counterpart, onSelect, onWord });
    source.addEventListener("pointermove", ({ clientX, clientY }) => (
      this.#light(document.elementsFromPoint(clientX, clientY).find((node) => this.#partners.has(node)))
    ));
    for (const name of ["click", "keyup"]) source.addEventListener(name, () => this.#followCaret());
    output.addEventListener("pointerover", ({ target }) => this.#light(target));
    output.addEventListener("click", ({ target }) => {
      this.#moveTo(target);
      if (getSelection().isCollapsed) this.#change(target);
    });
    output.addEventListener("keydown", (event) => this.#press(event));
    for (const pane of [source, output]) {
      pane.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#light());
      pane.addEventListener("blur", () => this.#light());
    }
  }

  /** The source has changed, so its links no longer hold. The old translation stays until the new one comes. */
  edited() {
    this.#light();
    this.#partners = new WeakMap();
    this.sentences = [];
    this.current = this.#cursor = null;
    this.mirror.replaceChildren(this.source.value);
  }

  /** `versionOf` gives what to show for each of the model's sentences. */
  show(result, versionOf) {
    this.edited();
    this.sentences = result.sentences.map((original) => (
      { source: original.source, original, nodes: [make("span", {}), make("span", {})] }
    ));
    [[this.mirror, "source"], [this.output, "translation"]].forEach(([pane, side], index) => {
      const spans = this.sentences.map(({ original, nodes }) => {
        const start = original[`${side}_start`];
        return [start, start + Array.from(original[side]).length, nodes[index]];
      });
      pane.replaceChildren(...Panes.#weave(result[side], spans, (span) => span[2]));
    });
    this.redraw(versionOf);
    const caret = Array.from(this.source.value.slice(0, this.source.selectionStart)).length;
    // A change of language keeps the sentence; typing moves to the one at the caret.
    const place = this.source.value === this.#last.source ? this.#last.start : caret;
    this.select(this.sentences.findLast(({ original }) => original.source_start <= place) ?? this.sentences[0]);
  }

  /** Draw the sentences whose version has changed. The arrow keys go on from the same place. */
  redraw(versionOf) {
    for (const sentence of this.sentences) {
      const version = versionOf(sentence.original);
      if (version === sentence.shown) continue;
      const place = sentence.nodes[1].contains(this.#cursor) ? this.#places.get(this.#cursor) : null;
      sentence.shown = version;
      this.#draw(sentence);
      if (!place) continue;
      const words = Array.from(sentence.nodes[1].children);
      this.#cursor = words.findLast((word) => this.#places.get(word)[0] <= place[0]) ?? null;
      this.#cursor?.classList.add("cursor");
    }
  }

  select(sentence) {
    this.current?.nodes.forEach((node) => node.classList.remove("current"));
    this.current = sentence ?? null;
    this.current?.nodes.forEach((node) => node.classList.add("current"));
    this.#last = { source: this.source.value, start: sentence?.original.source_start ?? 0 };
    this.onSelect(this.current);
  }

  /** Turn to the next doubtful sentence, or from the last one to the first. */
  nextDoubt() {
    const after = this.sentences.indexOf(this.current) + 1;
    const next = [...this.sentences.slice(after), ...this.sentences].find(({ shown }) => shown.warnings.length);
    this.#moveTo(next.nodes[1].firstElementChild ?? next.nodes[1]);
    this.#cursor.scrollIntoView({ block: "center" });
  }

  /** `text`, with a node for each span. The server counts code points, where JavaScript counts UTF-16 units. */
  static #weave(text, spans, nodeOf) {
    const characters = Array.from(text), parts = [];
    let done = 0;
    for (const span of [...spans].sort((a, b) => a[0] - b[0])) {
      const [start, end] = span;
      if (start < done) continue;
      parts.push(characters.slice(done, start).join(""), nodeOf(span, characters.slice(start, end).join("")));
      done = end;
    }
    return [...parts, characters.slice(done).join("")];
  }

  #draw({ shown, nodes }) {
    const words = { source: new Map(), translation: new Map() };
    Object.keys(words).forEach((side, index) => {
      const word = (span, text) => {
        const node = make("span", { className: "word" }, text);
        this.#places.set(node, span);
        words[side].set(span[0], node);
        return node;
      };
      nodes[index].classList.add("sentence");
      nodes[index].replaceChildren(...Panes.#weave(shown[side], shown.alignments.map((link) => link[side]), word));
    });
    for (const link of shown.alignments) {
      const ends = [words.source.get(link.source[0]), words.translation.get(link.translation[0])];
      if (!ends.every(Boolean)) continue;
      ends.forEach((end, index) => this.#partners.set(end, [...this.#partners.get(end) ?? [], ends[1 - index]]));
    }
    nodes[1].title = shown.warnings.map(({ message }) => message).join(" ");
    nodes[1].classList.toggle("doubtful", shown.warnings.length > 0);
    nodes[1].classList.toggle("corrected", shown.origin === "person");
  }

  #light(word) {
    for (const node of this.#lit) node.classList.remove("lit");
    this.#lit = this.#partners.has(word) ? [word, ...this.#partners.get(word)] : [];
    for (const node of this.#lit) node.classList.add("lit");
  }

  #turnTo(node) {
    this.#light(node);
    const sentence = this.sentences.find(({ nodes }) => nodes.some((each) => each.contains(node)));
    if (sentence && sentence !== this.current) this.select(sentence);
  }

  #moveTo(node) {
    this.#turnTo(node);
    if (node === this.output) return;
    this.#cursor?.classList.remove("cursor");
    this.#cursor = node.matches(".sentence") ? node.firstElementChild ?? node : node;
    this.#cursor.classList.add("cursor");
  }

  /** A sentence without links is changed as if it were one word. */
  #change(node) {
    if (!this.current?.nodes[1].contains(node) || node.firstElementChild) return;
    const characters = Array.from(this.current.shown.translation);
    const [start, end] = this.#places.get(node) ?? [0, characters.length];
    const [before, word, after] = [[0, start], [start, end], [end]].map((cut) => characters.slice(...cut).join(""));
    const sources = (this.#partners.get(node) ?? []).map((each) => each.textContent);
    const isFixed = this.current.shown.fixed.some((place) => place[0] === start);
    this.onWord({
      sentence: this.current, node, before, word, after, source: sources.join(" "), linked: this.#places.has(node), isFixed,
    });
  }

  /** The caret touches a character on each side. A word counts before a punctuation mark, and that before a gap. */
  #followCaret() {
    const caret = this.source.selectionStart, sides = [caret, Math.max(0, caret - 1)].map((at) => this.#inMirror(at));
    const words = sides.filter((node) => this.#partners.has(node));
    const word = words.find((node) => /[\p{L}\p{N}]/u.test(node.textContent)) ?? words[0];
    this.#turnTo(word ?? sides.find((node) => node.closest(".sentence")) ?? this.mirror);
  }

  /** The element that holds the source's character at `offset`. */
  #inMirror(offset) {
    const walker = document.createTreeWalker(this.mirror, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      if (offset < walker.currentNode.length) return walker.currentNode.parentElement;
      offset -= walker.currentNode.length;
    }
    return this.mirror;
  }

  #press(event) {
    // A layout without Latin letters has the shortcut on the same key.
    const letter = /^[a-z]$/i.test(event.key) ? event.key.toUpperCase() : event.code.replace("Key", "");
    if ((event.ctrlKey || event.metaKey) && letter === "A") {
      event.preventDefault();
      return getSelection().selectAllChildren(this.output);
    }
    const forward = getComputedStyle(this.output).direction === "rtl" ? -1 : 1;
    const step = { ArrowRight: forward, ArrowLeft: -forward, Home: -Infinity, End: Infinity, Enter: 0 }[event.key];
    // A sentence without links is one stop, so that its alternatives can still be reached.
    const stops = Array.from(this.output.querySelectorAll(".word, .sentence:not(:has(.word))"));
    if (step === undefined || !stops.length || event.shiftKey || event.altKey) return;
    event.preventDefault();
    this.#moveTo(stops[Math.max(0, Math.min(stops.length - 1, stops.indexOf(this.#cursor) + step))]);
    this.#cursor.scrollIntoView({ block: "nearest" });
    const [word, ...partners] = this.#lit.map((node) => node.textContent);
    this.counterpart.textContent = word ? `${word}: ${partners.join(" ")}` : "";
    if (event.key === "Enter") this.#change(this.#cursor);
  }
}

