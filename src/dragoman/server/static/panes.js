// The two panes: draws a translation, and links each word with its counterpart.
// Text from users and models only ever enters the document as text nodes.

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

class Panes {
  /** Each has the server's fields, and `nodes`: its elements in the mirror and in the output. */
  sentences = [];
  current = null;
  #partners = new Map();
  #lit = [];
  #cursor = -1;
  #last = { source: null, start: 0 };

  /** `onSelect` hears of the sentence that the user turns to. */
  constructor({ source, mirror, output, counterpart }, onSelect) {
    Object.assign(this, { source, mirror, output, counterpart, onSelect });
    source.addEventListener("pointermove", ({ clientX, clientY }) => (
      this.#light(document.elementsFromPoint(clientX, clientY).find((node) => this.#partners.has(node)))
    ));
    for (const name of ["click", "keyup"]) source.addEventListener(name, () => this.#followCaret());
    output.addEventListener("pointerover", ({ target }) => this.#light(target));
    output.addEventListener("click", ({ target }) => this.#turnTo(target));
    output.addEventListener("keydown", (event) => this.#press(event));
    for (const pane of [source, output]) {
      pane.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#light());
      pane.addEventListener("blur", () => this.#light());
    }
  }

  /** The source has changed, so its links no longer hold. The old translation stays until the new one comes. */
  edited() {
    this.#light();
    this.#partners.clear();
    this.sentences = [];
    this.current = null;
    this.mirror.replaceChildren(this.source.value);
  }

  show(result) {
    this.edited();
    this.#cursor = -1;
    this.sentences = result.sentences.map((sentence) => ({ ...sentence, nodes: this.#drawSentence(sentence) }));
    [[this.mirror, "source"], [this.output, "translation"]].forEach(([pane, side], index) => {
      const spans = this.sentences.map((sentence) => {
        const start = sentence[`${side}_start`];
        return [start, start + Array.from(sentence[side]).length, sentence.nodes[index]];
      });
      pane.replaceChildren(...Panes.#weave(result[side], spans, (span) => span[2]));
    });
    const caret = Array.from(this.source.value.slice(0, this.source.selectionStart)).length;
    // A change of language keeps the sentence; typing moves to the one at the caret.
    const place = this.source.value === this.#last.source ? this.#last.start : caret;
    this.#select(this.sentences.findLast((sentence) => sentence.source_start <= place) ?? this.sentences[0]);
  }

  /** Put another wording in a sentence's place. Only the model's first choice has links. */
  reword(sentence, wording) {
    const first = wording === sentence.translation;
    const nodes = this.#drawSentence(first ? sentence : { ...sentence, translation: wording, alignments: [] });
    nodes.forEach((node, index) => sentence.nodes[index].replaceChildren(...node.childNodes));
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

  #drawSentence(sentence) {
    const words = { source: new Map(), translation: new Map() };
    const nodes = Object.keys(words).map((side) => {
      const word = ([start], text) => words[side].set(start, make("span", { className: "word" }, text)).get(start);
      const spans = sentence.alignments.map((link) => link[side]);
      return make("span", { className: "sentence" }, ...Panes.#weave(sentence[side], spans, word));
    });
    for (const link of sentence.alignments) {
      const ends = [words.source.get(link.source[0]), words.translation.get(link.translation[0])];
      if (!ends.every(Boolean)) continue;
      ends.forEach((end, index) => this.#partners.set(end, [...this.#partners.get(end) ?? [], ends[1 - index]]));
    }
    nodes[1].classList.toggle("doubtful", sentence.warnings.length > 0);
    return nodes;
  }

  #light(word) {
    for (const node of this.#lit) node.classList.remove("lit");
    this.#lit = this.#partners.has(word) ? [word, ...this.#partners.get(word)] : [];
    for (const node of this.#lit) node.classList.add("lit");
  }

  #turnTo(node) {
    this.#light(node);
    const sentence = this.sentences.find(({ nodes }) => nodes.some((each) => each.contains(node)));
    if (sentence && sentence !== this.current) this.#select(sentence);
  }

  #select(sentence) {
    this.current?.nodes.forEach((node) => node.classList.remove("current"));
    this.current = sentence ?? null;
    this.current?.nodes.forEach((node) => node.classList.add("current"));
    this.#last = { source: this.source.value, start: sentence?.source_start ?? 0 };
    this.onSelect(this.current);
  }

  #followCaret() {
    const walker = document.createTreeWalker(this.mirror, NodeFilter.SHOW_TEXT);
    let left = this.source.selectionStart;
    while (walker.nextNode() && left >= walker.currentNode.length) left -= walker.currentNode.length;
    this.#turnTo(walker.currentNode.parentElement);
  }

  #press(event) {
    const forward = getComputedStyle(this.output).direction === "rtl" ? -1 : 1;
    const step = { ArrowRight: forward, ArrowLeft: -forward, Home: -Infinity, End: Infinity }[event.key];
    // A sentence without links is one stop, so that its other wordings can still be reached.
    const stops = this.output.querySelectorAll(".word, .sentence:not(:has(.word))");
    if (!step || !stops.length || event.shiftKey || event.altKey) return;
    event.preventDefault();
    this.#cursor = Math.max(0, Math.min(stops.length - 1, this.#cursor + step));
    this.#turnTo(stops[this.#cursor]);
    stops[this.#cursor].scrollIntoView({ block: "nearest" });
    const [word, ...partners] = this.#lit.map((node) => node.textContent);
    this.counterpart.textContent = word ? `${word}: ${partners.join(" ")}` : "";
  }
}
