// The attention view, shared by the server's page, the self-contained file and notebooks.
// Text from users and models only ever enters the document as text nodes.
"use strict";

const AttentionView = (() => {
  const SVG = "http://www.w3.org/2000/svg";
  const FAINTEST_LINE = 0.03;
  const FAINTEST_CELL = 0.004;
  const LONGEST_LABEL = 18;
  const NARROW = 560;
  const KINDS = {
    encoder: { name: "Encoder", queries: "source", keys: "source", about: "Each source word looks at the source." },
    decoder: {
      name: "Decoder", queries: "written", keys: "read",
      about: "To write each word, the decoder looks at what it has written so far.",
    },
    cross: {
      name: "Cross", queries: "written", keys: "source",
      about: "To write each word, the decoder looks at the source.",
    },
  };
  const NO_DECODER = "This model's decoder has no self-attention: a recurrent unit (SSRU) remembers what it has written.";
  const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -Infinity, End: Infinity };
  const SHAPE_STYLE = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-linecap", "stroke-dasharray"];
  const TEXT_STYLE = ["fill", "font-family", "font-size", "font-style", "font-weight", "dominant-baseline", "text-anchor"];
  const NOT_IN_XML = /[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g;

  function fill(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }
  const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
  const svg = (tag, attributes, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);
  const range = (count) => Array.from({ length: count }, (_, index) => index);

  function shorten(text) {
    const characters = Array.from(text);
    return characters.length > LONGEST_LABEL ? characters.slice(0, LONGEST_LABEL - 1).join("") + "…" : text;
  }

  /** The rows or columns of a figure. Each is a label and the positions of the pieces that it stands for. */
  function axis(pieces, { words, special }) {
    const units = [];
    pieces.forEach((piece, position) => {
      if (piece.special && !special) return;
      if (words && piece.continues && units.length) {
        units.at(-1).text += piece.text;
        units.at(-1).positions.push(position);
      } else {
        const text = !words && piece.continues ? "·" + piece.text : piece.text;
        units.push({ text, special: piece.special, positions: [position] });
      }
    });
    return units;
  }

  /** A word receives the sum of its pieces' weights and gives their mean, so each row still adds up to one. */
  function pool(bytes, offset, width, queries, keys) {
    return queries.map((query) => keys.map((key) => {
      let sum = 0;
      for (const row of query.positions) {
        for (const column of key.positions) sum += (bytes[offset + row * width + column] / 255) ** 2;
      }
      return sum / query.positions.length;
    }));
  }

  function mean(matrices) {
    return matrices[0].map((row, q) => row.map((_, k) => (
      matrices.reduce((sum, matrix) => sum + matrix[q][k], 0) / matrices.length
    )));
  }

  function peak(matrix) {
    return matrix.reduce((most, row) => Math.max(most, ...row), 1e-6);
  }

  function label(unit, x, y, anchor, angle = 0) {
    return svg("text", {
      class: unit.special ? "special" : "", "text-anchor": anchor,
      transform: `translate(${x} ${y}) rotate(${angle})`, "pointer-events": "none",
    }, shorten(unit.text));
  }

  const ruler = document.createElement("canvas").getContext("2d");
  function labelRoom(units) {
    ruler.font = `14px ${getComputedStyle(document.body).fontFamily}`;
    return 16 + Math.ceil(Math.max(0, ...units.map((unit) => ruler.measureText(shorten(unit.text)).width)));
  }

  /** Two rows of words, as in the paper's appendix; two columns where rows do not fit. */
  function layOut(queries, keys, room) {
    const count = Math.max(queries.length, keys.length);
    const columns = room < NARROW || count * 19 > room;
    const length = columns ? count * 26 : Math.min(room, count * 96);
    // Words are turned on their side only if they would run into their neighbours.
    const crowded = (units) => units.some((unit, index) => {
      const neighbour = labelRoom(units.slice(index + 1, index + 2)), own = labelRoom([unit]);
      const edge = index === 0 || index === units.length - 1;
      return Math.max((own + neighbour) / 2 - 8, edge ? own - 16 : 0) > length / units.length;
    });
    const level = !columns && !crowded(queries) && !crowded(keys);
    const [near, far] = level ? [28, 40] : [labelRoom(queries), labelRoom(keys)];
    const gap = columns ? Math.max(60, Math.min(320, room - near - far)) : 140;
    const point = (along, across) => (columns ? [across, along] : [along, across]);
    const box = (along, across, thickness, depth) => {
      const [x, y] = point(along - thickness / 2, across), [width, height] = point(thickness, depth);
      return { x, y, width, height };
    };
    return {
      near, gap, far, point, box, size: point(length, near + gap + far),
      middle: (units, index) => (index + 0.5) * length / units.length,
      thickness: (units) => Math.min(level ? Infinity : 32, length / units.length),
      word(unit, along, first) {
        if (level) return label(unit, along, first ? near / 2 : near + gap + far / 2, "middle");
        const [x, y] = point(along, first ? near - 8 : near + gap + 8);
        return label(unit, x, y, first === columns ? "end" : "start", columns ? 0 : -90);
      },
    };
  }

  function drawLines({ queries, keys, shown }, room) {
    const { near, gap, far, point, box, size, middle, thickness, word } = layOut(queries, keys, room);
    const shares = svg("g", {}), lines = svg("g", {});
    const picture = svg("svg", { width: size[0], height: size[1] }, shares, lines);
    for (const [side, units, start, depth] of [["query", queries, 0, near], ["key", keys, near + gap, far]]) {
      units.forEach((unit, index) => {
        const area = box(middle(units, index), start, thickness(units), depth);
        picture.append(
          svg("rect", { class: "target", rx: 4, [`data-${side}`]: index, ...area }),
          word(unit, middle(units, index), side === "query"),
        );
      });
    }
    const paint = ({ query, key }) => {
      const links = [];
      shown.forEach(({ matrix, colour }, order) => matrix.forEach((row, q) => row.forEach((weight, k) => {
        if (weight >= FAINTEST_LINE && (query ?? q) === q && (key ?? k) === k) links.push({ q, k, weight, colour, order });
      })));
      const most = links.reduce((found, link) => Math.max(found, link.weight), 0.3);
      lines.replaceChildren();
      shares.replaceChildren();
      for (const { q, k, weight, colour, order } of links) {
        // Heads fan out a little, so that one does not hide another.
        const shift = (order - (shown.length - 1) / 2) * Math.min(2, 14 / shown.length);
        const [x1, y1] = point(middle(queries, q) + shift, near + 2);
        const [x2, y2] = point(middle(keys, k) + shift, near + gap - 2);
        const strength = weight / most;
        lines.append(svg("line", {
          x1, y1, x2, y2, stroke: colour, "stroke-width": 1 + 1.5 * strength, "stroke-opacity": 0.9 * strength,
        }));
        if (query === null) continue;
        const depth = far / shown.length;
        const area = box(middle(keys, k), near + gap + order * depth, thickness(keys) - 4, depth);
        shares.append(svg("rect", { class: "share", fill: colour, "fill-opacity": 0.5 * strength, ...area }));
      }
    };
    return { picture, paint };
  }

  /** The labels are pictures of their own, which stay in view while the cells scroll under them. */
  function drawHeatMap({ queries, keys, shown, matrix }, room) {
    const left = labelRoom(queries), top = labelRoom(keys);
    const size = Math.max(17, Math.min(30, Math.floor((room - left - 2) / keys.length)));
    const width = keys.length * size, height = queries.length * size;
    const above = svg("svg", { class: "above", width: width + 2, height: top });
    const beside = svg("svg", { class: "beside", width: left, height: height + 2 });
    const cells = svg("svg", { width: width + 2, height: height + 2 });
    const picture = html("div", { class: "map" }, html("div", { class: "corner" }), above, beside, cells);
    const colour = shown.length > 1 ? "var(--accent)" : shown[0].colour, most = peak(matrix);
    keys.forEach((unit, k) => above.append(
      svg("rect", { class: "target", rx: 4, "data-key": k, x: k * size, y: 0, width: size, height: top }),
      label(unit, (k + 0.5) * size, top - 8, "start", -90),
    ));
    queries.forEach((unit, q) => beside.append(
      svg("rect", { class: "target", rx: 4, "data-query": q, x: 0, y: q * size, width: left, height: size }),
      label(unit, left - 8, (q + 0.5) * size, "end"),
    ));
    cells.append(svg("rect", { class: "ground", "data-size": size, width, height }));
    matrix.forEach((row, q) => row.forEach((weight, k) => {
      if (weight < FAINTEST_CELL) return;
      cells.append(svg("rect", {
        class: "cell", x: k * size + 0.5, y: q * size + 0.5, width: size - 1, height: size - 1, rx: 2,
        fill: colour, "fill-opacity": weight / most,
      }));
    }));
    const frame = cells.appendChild(svg("rect", { class: "frame", rx: 2 }));
    const paint = ({ query, key }) => fill(frame, {
      x: (key ?? 0) * size + 0.5, y: (query ?? 0) * size + 0.5,
      width: query === null && key === null ? 0 : key === null ? width : size,
      height: query === null ? height : size,
    }, []);
    /** The least scrolling that brings a row or a column into the room that the labels leave. */
    const scrolled = (now, index, free) => Math.min(index * size, Math.max(now, (index + 1) * size + 2 - free));
    const scroll = ({ query, key }, figure) => {
      if (query !== null) figure.scrollTop = scrolled(figure.scrollTop, query, figure.clientHeight - top);
      if (key !== null) figure.scrollLeft = scrolled(figure.scrollLeft, key, figure.clientWidth - left);
    };
    return { picture, paint, scroll };
  }

  function drawThumbnail(canvas, matrix) {
    canvas.width = matrix[0]?.length || 1;
    canvas.height = matrix.length || 1;
    const context = canvas.getContext("2d"), most = peak(matrix);
    context.fillStyle = getComputedStyle(canvas).color;
    matrix.forEach((row, q) => row.forEach((weight, k) => {
      if (weight < FAINTEST_CELL) return;
      context.globalAlpha = weight / most;
      context.fillRect(k, q, 1, 1);
    }));
  }

  /** A copy that looks the same without the page's style. */
  function styledCopy(picture) {
    const copy = picture.cloneNode(true), copies = copy.querySelectorAll("*");
    picture.querySelectorAll("*").forEach((node, index) => {
      const style = getComputedStyle(node), own = copies[index];
      for (const name of node.tagName === "text" ? TEXT_STYLE : SHAPE_STYLE) own.setAttribute(name, style.getPropertyValue(name));
      if (style.fill === "rgba(0, 0, 0, 0)") own.setAttribute("fill", "none"); // SVG 1.1 draws this colour black.
      own.removeAttribute("style");
    });
    return svg("g", {}, ...copy.childNodes);
  }

  /** Download one SVG file that holds all of a figure's pictures, side by side as they are on the page. */
  function saveSvg(figure, name) {
    const parts = [...figure.querySelectorAll("svg")].map((picture) => {
      // Labels that stay in view have left their place by as much as the figure has scrolled.
      picture.style.position = "static";
      const box = picture.getBoundingClientRect();
      picture.style.position = "";
      return { box, copy: styledCopy(picture) };
    });
    const edge = (choose, side) => choose(...parts.map(({ box }) => box[side]));
    const left = edge(Math.min, "left"), top = edge(Math.min, "top");
    const width = Math.ceil(edge(Math.max, "right") - left), height = Math.ceil(edge(Math.max, "bottom") - top);
    const file = svg(
      "svg", { width, height, viewBox: `0 0 ${width} ${height}` },
      svg("rect", { width, height, fill: getComputedStyle(figure).getPropertyValue("--card").trim() }),
      ...parts.map(({ box, copy }) => fill(copy, { transform: `translate(${box.left - left} ${box.top - top})` }, [])),
    );
    const text = new XMLSerializer().serializeToString(file).replace(NOT_IN_XML, "\ufffd");
    const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
    html("a", { href, download: `${name}.svg` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }

  function choices(legend, name, type, options) {
    const labels = options.map(([value, ...content]) => (
      html("label", {}, html("input", { type, name, value }), html("span", {}, ...content))
    ));
    return html("fieldset", {}, html("legend", {}, legend), html("div", { class: "choices" }, ...labels));
  }

  return class {
    /** For pages that draw figures of their own around the view. */
    static drawing = { html, svg, range, shorten, labelRoom, saveSvg };

    /** The choices outlast `show`, so a head can be watched while the sentence changes. */
    state = { kind: "cross", layer: null, head: "all", figure: "lines", words: true, special: false };
    chosen = { query: null, key: null };
    /** What was last clicked or stepped to. The arrow keys go on from it, wherever the pointer is. */
    cursor = this.chosen;

    constructor(root) {
      this.form = html("form", {});
      this.figure = html("div", {
        class: "figure", tabindex: 0, role: "group",
        "aria-label": "Attention weights. The arrow keys move from word to word.",
      });
      this.readout = html("p", { class: "readout", "aria-live": "polite" });
      const save = html("button", { type: "button", class: "save-svg" }, "Save as SVG");
      save.addEventListener("click", () => this.#save());
      root.classList.add("attention");
      root.replaceChildren(this.form, html("div", {}, this.figure, this.readout), save);
      this.form.addEventListener("submit", (event) => event.preventDefault());
      this.form.addEventListener("change", ({ target }) => {
        if (target.type === "checkbox") this.state[target.value] = target.checked;
        else this.state[target.name] = target.value;
        if (target.name === "kind") this.#buildControls();
        this.#draw();
      });
      this.figure.addEventListener("pointermove", (event) => this.#point(event));
      this.figure.addEventListener("pointerdown", (event) => {
        this.#point(event);
        if ((this.chosen.query ?? this.chosen.key ?? null) !== null) this.cursor = this.chosen;
      });
      this.figure.addEventListener("pointerleave", (event) => event.pointerType === "touch" || this.#choose());
      this.figure.addEventListener("keydown", (event) => this.#press(event));
      new ResizeObserver(() => this.figure.clientWidth !== this.room && this.#draw()).observe(this.figure);
      matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
    }

    show(data) {
      this.data = data;
      if (!data[this.state.kind].layers) this.state.kind = "cross";
      this.bytes = Object.fromEntries(Object.keys(KINDS).map((kind) => (
        [kind, Uint8Array.from(atob(data[kind].weights), (character) => character.charCodeAt(0))]
      )));
      this.#buildControls();
      this.#draw();
    }

    #colour(head) {
      const hue = Math.round(205 + 360 * head / this.data[this.state.kind].heads) % 360;
      return `hsl(${hue} 70% var(--head-lightness))`;
    }

    #buildControls() {
      const { state } = this, { layers, heads } = this.data[state.kind];
      // The last layer but one usually aligns words best, unless it is the first.
      state.layer = Math.min(state.layer ?? Math.max(1, layers - 2), layers - 1);
      if (state.head >= heads) state.head = "all";
      const focused = this.form.contains(document.activeElement) && document.activeElement;
      const thumbnail = () => html("canvas", { "aria-hidden": true });
      const picker = choices("Head", "head", "radio", [
        ["all", thumbnail(), "All"], ...range(heads).map((head) => [head, thumbnail(), head + 1]),
      ]);
      picker.className = "heads";
      picker.querySelectorAll("label").forEach((node, index) => {
        node.style.setProperty("--head", index ? this.#colour(index - 1) : "var(--accent)");
        node.querySelector("canvas").style.color = "var(--head)";
      });
      this.form.replaceChildren(html(
        "div", { class: "controls" },
        choices("Kind", "kind", "radio", Object.entries(KINDS).map(([kind, { name }]) => [kind, name])),
        choices("Layer", "layer", "radio", range(layers).map((layer) => [layer, layer + 1])),
        choices("Figure", "figure", "radio", [["lines", "Lines"], ["map", "Heat map"]]),
        choices("Show", "show", "checkbox", [["words", "Whole words"], ["special", "Special tokens"]]),
      ), picker);
      if (!this.data.decoder.layers) {
        this.form.querySelector("input[value=decoder]").disabled = true;
        picker.before(html("p", { class: "lacking" }, NO_DECODER));
      }
      for (const input of this.form.querySelectorAll("input")) {
        input.checked = input.type === "checkbox" ? state[input.value] : String(state[input.name]) === input.value;
        if (input.name === focused.name && input.value === focused.value) input.focus();
      }
    }

    #draw() {
      this.room = this.figure.clientWidth;
      if (!this.data || !this.room) return;
      const { state, data } = this, kind = KINDS[state.kind], { heads } = data[state.kind];
      const queries = axis(data[kind.queries], state), keys = axis(data[kind.keys], state);
      const width = data[kind.keys].length, area = data[kind.queries].length * width;
      const all = range(heads).map((head) => ({
        matrix: pool(this.bytes[state.kind], (state.layer * heads + head) * area, width, queries, keys),
        colour: this.#colour(head),
      }));
      const matrices = all.map(({ matrix }) => matrix), average = mean(matrices);
      const canvases = this.form.querySelectorAll("canvas");
      [average, ...matrices].forEach((matrix, index) => drawThumbnail(canvases[index], matrix));
      const shown = state.head === "all" ? all : [all[state.head]];
      this.scene = { queries, keys, shown, matrix: state.head === "all" ? average : shown[0].matrix };
      const { picture, paint, scroll } = (state.figure === "lines" ? drawLines : drawHeatMap)(this.scene, this.room);
      Object.assign(this, { paint, scroll });
      this.figure.replaceChildren(picture);
      this.chosen = {};
      this.cursor = { query: null, key: null };
      this.#choose();
    }

    /** The pointer has had to leave the figure, so the word that was last clicked is chosen again. */
    #save() {
      if (!this.scene) return;
      const { kind, layer, head } = this.state;
      this.#choose(this.cursor.query, this.cursor.key);
      saveSvg(this.figure, `attention-${kind}-layer-${Number(layer) + 1}-${head === "all" ? "all-heads" : `head-${Number(head) + 1}`}`);
    }

    #point({ target, clientX, clientY }) {
      const { query, key, size } = target.dataset;
      if (!size) return this.#choose(query ? Number(query) : null, key ? Number(key) : null);
      const corner = target.getBoundingClientRect(), { queries, keys } = this.scene;
      const cell = (distance, units) => Math.max(0, Math.min(units.length - 1, Math.floor(distance / size)));
      this.#choose(cell(clientY - corner.top, queries), cell(clientX - corner.left, keys));
    }

    #press(event) {
      if (event.key === "Escape") {
        this.cursor = { query: null, key: null };
        return this.#choose();
      }
      if (!(event.key in STEPS) || !this.scene?.queries.length) return;
      event.preventDefault();
      const side = this.#sideFor(event.key), index = this.cursor[side] ?? -1;
      const units = side === "query" ? this.scene.queries : this.scene.keys;
      const next = Math.max(0, Math.min(units.length - 1, index + STEPS[event.key]));
      this.cursor = { ...this.cursor, [side]: next };
      this.#choose(this.cursor.query, this.cursor.key);
      this.scroll?.(this.cursor, this.figure);
      this.#reveal(this.figure.querySelector(`.chosen[data-${side}]`));
    }

    /** On the heat map, Up and Down go from row to row, and Left and Right from column to column. */
    #sideFor(pressed) {
      if (this.state.figure === "map" && pressed.startsWith("Arrow")) return /Left|Right/.test(pressed) ? "key" : "query";
      return this.cursor.key === null ? "query" : "key";
    }

    /** On a narrow screen the readout lies over the foot of the figure, where it would hide the word. */
    #reveal(word) {
      word.scrollIntoView({ block: "nearest", inline: "nearest" });
      const covered = word.getBoundingClientRect().bottom - this.readout.getBoundingClientRect().top;
      if (covered > 0) scrollBy(0, Math.ceil(covered));
    }

    #choose(query = null, key = null) {
      if (!this.scene || (query === this.chosen.query && key === this.chosen.key)) return;
      this.chosen = { query, key };
      for (const node of this.figure.querySelectorAll(".target")) {
        node.classList.toggle("chosen", node.dataset.query === String(query) || node.dataset.key === String(key));
      }
      this.paint(this.chosen);
      this.readout.textContent = this.#describe(query, key);
    }

    #describe(query, key) {
      const { queries, keys, matrix } = this.scene;
      if (query === null && key === null) return `${KINDS[this.state.kind].about} Point at a word to see its weights.`;
      const strongest = (units, weights) => units
        .map((unit, index) => [unit.text, weights[index]]).sort((a, b) => b[1] - a[1])
        .filter(([, weight], rank) => rank < 4 && (rank === 0 || weight >= 0.005))
        .map(([text, weight]) => `“${text}” ${weight.toFixed(2)}`).join(", ");
      if (query === null) return `“${keys[key].text}” is attended to by ${strongest(queries, matrix.map((row) => row[key]))}`;
      const found = key === null ? strongest(keys, matrix[query]) : strongest([keys[key]], [matrix[query][key]]);
      const rest = 1 - matrix[query].reduce((sum, weight) => sum + weight, 0);
      const hidden = !this.state.special && key === null && rest >= 0.02 ? `; special tokens ${rest.toFixed(2)}` : "";
      return `“${queries[query].text}” attends to ${found}${hidden}`;
    }
  };
})();

// The self-contained file carries its data beside the view.
for (const data of document.querySelectorAll("script[data-attention]")) {
  new AttentionView(document.getElementById(data.dataset.attention)).show(JSON.parse(data.textContent));
}
