// The steps that show the model's own numbers. Each function gives the content of one figure.

const MODEL = DATA.model;
const READ = ["<start>", ...DATA.written.slice(0, -1)];
const sourceColumn = (heading) => [heading, (key) => piece(DATA.source[key])];
const strongest = (weights) => weights.indexOf(Math.max(...weights));

function embeddingsFigure({ place }) {
  const row = at("embedding", place), position = at("position", place);
  const parts = [];
  if (MODEL.scale_embeddings) {
    const factor = Math.sqrt(MODEL.d_model);
    parts.push(["scaled", `× √${MODEL.d_model} = ${fixed(factor, 1)}`, row.map((value) => value * factor)]);
  }
  if (position) parts.push(["position", `+ PE(${place}), its position`, position]);
  return [
    title(piece(DATA.source[place]), ` at position ${place}`),
    vector("embedding", "Its row of E", row),
    ...vectors(...parts, ["input", "x, which the first layer reads", at("layer_input", 0, place)]),
  ];
}

function positionMap(name, place) {
  const rows = DATA.source.map((_, position) => at(name, position));
  const map = html("div", { class: "position-map" }, stripes(rows, scaleOf(...rows)), html("span", {}));
  map.style.height = `${Math.min(260, 12 * rows.length)}px`;
  Object.assign(map.lastChild.style, { top: `${100 * place / rows.length}%`, height: `${100 / rows.length}%` });
  return [map, vector(name, `The framed row, position ${place}`, rows[place], scaleOf(...rows))];
}

function positionsFigure({ place, head }) {
  const parts = [title("The paper's sinusoids, with a row for each piece"), ...positionMap("sinusoids", place)];
  if (at("position", 0) && MODEL.positions !== "sinusoidal") {
    parts.push(title("What this model adds in their place"), ...positionMap("position", place));
  }
  const bias = at("bias", head, place);
  if (bias) {
    const scale = largest(bias) || 1;
    const cells = bias.map((value, key) => {
      const cell = html(
        "span", { class: key === place ? "own" : "" }, piece(DATA.source[key]), html("small", {}, fixed(value, 1)),
      );
      cell.style.background = `color-mix(in srgb, var(--${value < 0 ? "negative" : "positive"}) ${50 * Math.abs(value) / scale}%, var(--well))`;
      return cell;
    });
    parts.push(
      title(`What head ${head + 1} of this model adds to the scores of `, piece(DATA.source[place])),
      html("div", { class: "chips biases" }, ...cells),
      note("Every layer adds the same, but each head has its own."),
    );
  }
  return parts;
}

function keysFigure({ place, layer, head }) {
  const query = at("query", layer, place, head), keys = DATA.source.map((_, key) => at("key", layer, key, head));
  const weights = at("encoder", layer, head, place), bias = at("bias", head, place);
  const allowed = at("encoder_allowed", place), scale = scaleOf(...keys);
  const products = keys.map((key) => dot(query, key)), divisor = MODEL.scale_attention ? Math.sqrt(MODEL.d_k) : 1;
  const score = (key) => (allowed[key] ? products[key] / divisor + (bias ? bias[key] : 0) : -Infinity);
  const steps = ["q · k", MODEL.scale_attention ? ` ÷ √${MODEL.d_k}` : "", bias ? " + B" : ""].join("");
  const own = (name) => at(name, layer, place).slice(head * MODEL.d_v, (head + 1) * MODEL.d_v);
  const most = strongest(weights);
  return [
    title(piece(DATA.source[place]), ` in layer ${layer + 1}, head ${head + 1}`),
    vector("query", "Its query, q", query),
    table(keys.length, [
      sourceColumn("Piece"),
      ["Its key, k", (key) => stripes([keys[key]], scale), "wide"],
      ["q · k", (key) => fixed(products[key])],
      ["Score", (key) => fixed(score(key))],
      ["Weight", (key) => bar(weights[key]), "bars"],
    ], most),
    note(`Each score is ${steps}, and the weights are the softmax of the scores.`),
    ...vectors(
      ["value", ["The value of ", piece(DATA.source[most]), ", which has most weight"], at("value", layer, most, head)],
      ["answer", "The head's answer: all values, by their weights", own("heads")],
    ),
  ];
}

function headsFigure({ place, layer, head }) {
  const weights = range(MODEL.heads).map((each) => at("encoder", layer, each, place));
  const joined = at("heads", layer, place), scale = scaleOf(joined);
  return [
    title(piece(DATA.source[place]), ` in layer ${layer + 1}`),
    table(MODEL.heads, [
      ["Head", (each) => String(each + 1)],
      ["Its answer", (each) => stripes([joined.slice(each * MODEL.d_v, (each + 1) * MODEL.d_v)], scale), "wide"],
      ["Looks most at", (each) => piece(DATA.source[strongest(weights[each])])],
      ["Weight", (each) => bar(Math.max(...weights[each])), "bars"],
    ], head),
    vector("heads", "The answers, end to end", joined),
    vector("attended", ["Mixed by W", html("sup", {}, "O")], at("attended", layer, place)),
  ];
}

function residualFigure({ place, layer }) {
  const [before, found, after] = ["layer_input", "attended", "after_attention"].map((name) => at(name, layer, place));
  const rows = [["before", "x, the state", before], ["found", "What attention found", found]];
  if (MODEL.norm_place === "post") {
    rows.push(["sum", "Their sum", before.map((value, index) => value + found[index])], ["after", "After the norm", after]);
  } else rows.push(["after", "Their sum", after]);
  const sizes = range(MODEL.encoder_layers).map((each) => rootMeanSquare(at("layer_output", each, place)));
  return [
    title(piece(DATA.source[place]), ` in layer ${layer + 1}`),
    ...vectors(...rows),
    note(`The state's typical size (its root mean square) after each layer: ${sizes.map((size) => fixed(size)).join(", ")}.`),
  ];
}

function feedForwardFigure({ place, layer }) {
  const own = (name) => at(name, layer, place), hidden = own("hidden");
  const active = hidden.filter((value) => value !== 0).length;
  return [
    title(piece(DATA.source[place]), ` in layer ${layer + 1}`),
    vector("feed_forward_input", MODEL.norm_place === "pre" ? "x, after its norm" : "x", own("feed_forward_input")),
    vector("hidden", "Widened and bent", hidden),
    vector("fed_forward", "FFN(x), narrowed again", own("fed_forward")),
    vector("layer_output", "The layer's output, with that added in", own("layer_output")),
    active < hidden.length ? note(`Only ${active} of the ${hidden.length} wide numbers are not zero for this piece.`) : "",
  ];
}

/** Each row is the writing of one piece, and each column a piece that has been read. */
function maskPicture({ place, layer, head }, room) {
  const count = READ.length, margin = labelRoom([...READ, ...DATA.written].map((text) => ({ text })));
  const size = Math.max(15, Math.min(28, Math.floor((room - margin - 2) / count)));
  const side = margin + count * size + 2, picture = svg("svg", { width: side, height: side });
  range(count).forEach((row) => {
    const allowed = at("decoder_allowed", row), weights = MODEL.ssru ? null : at("decoder", layer, head, row);
    const middle = margin + (row + 0.5) * size;
    picture.append(
      svg("text", { x: margin - 6, y: middle, "text-anchor": "end" }, shorten(DATA.written[row])),
      svg("text", { transform: `translate(${middle} ${margin - 6}) rotate(-90)` }, shorten(READ[row])),
    );
    range(count).forEach((column) => {
      const box = { x: margin + column * size + 0.5, y: margin + row * size + 0.5, width: size - 1, height: size - 1, rx: 2 };
      if (allowed[column]) {
        picture.append(svg("rect", { class: "seen", ...box, "fill-opacity": weights ? 0.08 + 0.92 * weights[column] : 0.4 }));
      } else picture.append(svg("path", { class: "masked", d: `M${box.x + 4} ${box.y + size - 5} l${size - 9} ${9 - size}` }));
    });
  });
  picture.append(svg("rect", { class: "frame", x: margin, y: margin + place * size, width: count * size, height: size, rx: 2 }));
  return picture;
}

function masksFigure(chosen, room) {
  const { place, layer, head } = chosen, writing = ["To write ", piece(DATA.written[place])];
  const picture = saveable(maskPicture(chosen, room), "mask", "A triangle: each piece sees only those before it.");
  const key = "Each row writes the piece on its left, and may read the pieces above. Struck cells are masked.";
  if (MODEL.ssru) {
    const gate = at("forget", layer, place);
    return [
      title(...writing, `, in layer ${layer + 1}`),
      vector("forget", `The gate f, which keeps ${fixed(sum(gate) / gate.length)} of c on average`, gate, 1),
      vector("remembered", "max(0, c): what is remembered", at("remembered", layer, place)),
      title("The paper's mask"), note(key), ...picture,
    ];
  }
  const weights = at("decoder", layer, head, place), most = strongest(weights);
  return [
    title(`The decoder's self-attention in layer ${layer + 1}, head ${head + 1}`), note(key), picture[0],
    note(...writing, ", it looks most at ", piece(READ[most]), `, with a weight of ${fixed(weights[most])}.`), picture[1],
  ];
}

function crossFigure({ place, layer, head }) {
  const weights = at("cross", layer, head, place), heads = range(MODEL.heads).map((each) => at("cross", layer, each, place));
  return [
    title("To write ", piece(DATA.written[place]), `, in layer ${layer + 1}`),
    table(weights.length, [
      sourceColumn("Source"),
      [`Head ${head + 1}`, (key) => bar(weights[key]), "bars"],
      ["Mean of all heads", (key) => bar(sum(heads.map((each) => each[key])) / MODEL.heads), "bars"],
    ], strongest(weights)),
  ];
}

function outputFigure({ place }) {
  const { pieces, count } = DATA.outputs[place], shares = pieces.map(({ log_prob }) => Math.exp(log_prob));
  const chosen = pieces.findIndex((each) => each.chosen);
  return [
    title("After ", ...READ.slice(0, place + 1).flatMap((text) => [piece(text), " "])),
    vector("state", MODEL.scale_output ? `y ÷ √${MODEL.d_model}` : "y", at("state", place)),
    table(pieces.length, [
      ["Next piece", (row) => piece(pieces[row].piece)],
      ["Logit", (row) => fixed(pieces[row].logit)],
      ["Probability", (row) => bar(shares[row], fixed(shares[row], 3)), "bars"],
    ], chosen),
    note(
      `The other ${(count - pieces.length).toLocaleString("en")} pieces that may be written share ${fixed(1 - sum(shares), 3)}. `,
      chosen > 0 ? "The marked piece was written, although it is not the likeliest." : "The marked piece was written.",
    ),
  ];
}

/** The search runs down the page, with the likeliest hypothesis of each step on the left. */
function beamFigure({ place }, room) {
  const across = Math.max(...DATA.beam.map((step) => step.length)), width = Math.min(170, Math.floor(room / across));
  const [tall, gap] = [40, 16], top = (step) => 2 + step * (tall + gap), centre = (column) => (column + 0.5) * width;
  const links = svg("g", {}), picture = svg("svg", { width: across * width, height: top(DATA.beam.length) - gap + 2 }, links);
  DATA.beam.forEach((step, index) => step.forEach(({ piece: text, parent, log_prob, best }, column) => {
    const x = centre(column), y = top(index), kind = best ? "best" : "";
    const from = `${centre(parent)} ${y - gap}`, bend = `${centre(parent)} ${y - gap / 2} ${x} ${y - gap / 2}`;
    if (index) links.append(svg("path", { class: `link ${kind}`, d: `M${from} C${bend} ${x} ${y}` }));
    const squeezed = 7.2 * shorten(text).length > width - 10 ? { textLength: width - 10, lengthAdjust: "spacingAndGlyphs" } : {};
    picture.append(
      svg("rect", { class: `node ${kind} ${best && index === place ? "now" : ""}`, x: x - width / 2 + 3, y, width: width - 6, height: tall, rx: 6 }),
      svg("text", { x, y: y + 12, "text-anchor": "middle", ...squeezed }, shorten(text)),
      svg("text", { class: "faint", x, y: y + 30, "text-anchor": "middle" }, fixed(log_prob)),
    );
  }));
  return [
    title("Every hypothesis that was kept, with its log P so far"),
    note("Each row is one step. A box with no line below it has ended, or has fallen out of the beam. The coloured path won."),
    ...saveable(picture, "beam", "The beam search as a tree. The table below gives the finished translations."),
  ];
}

/** Fill a stack's chooser, and keep its figures drawn for what is chosen. */
function follow(stack, pieces, start, figures) {
  const form = byId(`${stack}-chooser`), { piece: place, layer, head } = form.elements;
  offer(place, pieces.map((text, index) => `${shorten(text)} (${index})`), start.place);
  offer(layer, range(MODEL[`${stack}_layers`]).map((index) => index + 1), start.layer);
  offer(head, range(MODEL.heads).map((index) => index + 1), 0);
  keepDrawn(form, () => {
    const chosen = { place: Number(place.value), layer: Number(layer.value), head: Number(head.value) };
    for (const [step, figure] of Object.entries(figures)) {
      const panel = byId(`${step}-figure`);
      panel.replaceChildren(...figure(chosen, roomIn(panel)));
    }
  });
  return place;
}

{
  const followed = follow("encoder", DATA.source, { place: longestPiece(DATA.source, DATA.prompt), layer: 0 }, {
    embeddings: embeddingsFigure, positions: positionsFigure, keys: keysFigure, heads: headsFigure,
    residual: residualFigure, "feed-forward": feedForwardFigure,
  });
  const chips = byId("pieces-figure"), tick = () => { chips.querySelectorAll("input")[followed.value].checked = true; };
  followed.addEventListener("input", tick);
  addEventListener("pageshow", tick);
  chips.addEventListener("input", ({ target }) => {
    followed.value = target.value;
    followed.dispatchEvent(new Event("input", { bubbles: true }));
  });

  // The last layer but one usually aligns words best.
  follow("decoder", DATA.written, { place: longestPiece(DATA.written), layer: Math.max(0, MODEL.decoder_layers - 2) }, {
    masks: masksFigure, cross: crossFigure, output: outputFigure, beam: beamFigure,
  });

  const view = new AttentionView(byId("view"));
  Object.assign(view.state, { kind: "encoder", layer: 0 });
  view.show(JSON.parse(byId("view-data").textContent));
}
