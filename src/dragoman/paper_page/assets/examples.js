// The three examples that the reader can change. Tests hold their sums to the functions that they illustrate.

function drawExample() {
  const form = byId("example"), fields = (name) => [...form.querySelectorAll(`[name=${name}]`)];
  const read = (name) => fields(name).map((field) => field.valueAsNumber);
  const query = read("query"), rows = range(3), scaled = form.elements.scaled.checked;
  const keys = rows.map((row) => read(`key${row}`)), values = rows.map((row) => read(`value${row}`));
  const products = keys.map((key) => dot(query, key));
  if (![...products, ...values.flat()].every(Number.isFinite)) {
    byId("example-answer").textContent = "Give a number in every box.";
    byId("example-figure").classList.add("stale");
    return;
  }
  const scores = products.map((product, row) => (
    form.elements[`masked${row}`].checked ? -Infinity : product / (scaled ? Math.sqrt(query.length) : 1)
  ));
  // Less the highest score, no power can overflow. As in the model, a query with no key left gets zeros.
  const powers = scores.map((score) => (score === -Infinity ? 0 : Math.exp(score - Math.max(...scores))));
  const weights = powers.map((power) => power / (sum(powers) || 1));
  const answer = values[0].map((_, column) => dot(weights, values.map((value) => value[column])));
  const tuple = (numbers) => `(${numbers.map((number) => fixed(number)).join(", ")})`;
  byId("example-figure").classList.remove("stale");
  byId("example-figure").replaceChildren(table(rows.length, [
    ["Key", (row) => String(row + 1)],
    ["q · k", (row) => fixed(products[row])],
    ["Score", (row) => fixed(scores[row])],
    ["Weight", (row) => bar(weights[row]), "bars"],
    ["Weight × value", (row) => tuple(values[row].map((value) => weights[row] * value)), "wide"],
  ]));
  byId("example-answer").textContent = `The weighted values add up to ${tuple(answer)}.`;
}

/** Equation 3. */
const learningRate = (step, warmup, width) => width ** -0.5 * Math.min(step ** -0.5, step * warmup ** -1.5);

function drawSchedule() {
  const { warmup, width, warmupShown, widthShown } = byId("schedule").elements, figure = byId("schedule-figure");
  const own = [warmup.valueAsNumber, width.valueAsNumber], paper = [warmup, width].map((field) => Number(field.defaultValue));
  const peak = (settings) => learningRate(settings[0], ...settings), steps = Number(figure.dataset.steps);
  const room = roomIn(figure), [left, right, top, bottom] = [54, room - 26, 24, 214];
  // The axis moves only when the curve would leave it, so that a change shows as a change.
  const highest = Math.max(0.002, Math.ceil(peak(own) / 0.002) * 0.002);
  const x = (step) => left + (right - left) * step / steps, y = (rate) => bottom - (bottom - top) * rate / highest;
  const curve = (settings, kind) => svg("polyline", {
    class: kind, points: range(401).map((index) => Math.max(1, index * steps / 400))
      .map((step) => `${x(step)},${y(learningRate(step, ...settings))}`).join(" "),
  });
  const picture = svg("svg", { width: room, height: 254, role: "img", "aria-label": "The learning rate against the step." });
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    const level = y(share * highest);
    picture.append(
      svg("path", { class: "grid", d: `M${left} ${level} H${right}` }),
      svg("text", { class: "faint", x: left - 6, y: level, "text-anchor": "end" }, fixed(share * highest, 4)),
      svg("text", { class: "faint", x: x(share * steps), y: bottom + 14, "text-anchor": "middle" }, share ? `${share * steps / 1000}k` : "0"),
    );
  }
  picture.append(
    svg("text", { class: "faint", x: 4, y: 8 }, "learning rate"),
    svg("text", { class: "faint", x: (left + right) / 2, y: bottom + 32, "text-anchor": "middle" }, "step"),
    curve(paper, "curve paper"), curve(own, "curve"), svg("circle", { class: "seen", cx: x(own[0]), cy: y(peak(own)), r: 4 }),
  );
  figure.replaceChildren(html("div", { class: "picture" }, picture));
  warmupShown.value = own[0].toLocaleString("en");
  widthShown.value = own[1];
  byId("schedule-answer").textContent = `The rate peaks at ${fixed(peak(own), 5)}, ` + (
    String(own) === String(paper) ? "as in the paper." : `which is ${fixed(peak(own) / peak(paper))} times the paper's (dashed).`
  );
}

function drawSmoothing() {
  const { smoothing: slider, shown, piece: place } = byId("smoother").elements, smoothing = slider.valueAsNumber;
  const { pieces, log_total, mean_log_prob } = DATA.outputs[place.value], count = MODEL.vocab_size;
  const listed = pieces.filter(({ chosen }, rank) => chosen || rank < 4), others = count - listed.length;
  const right = listed.findIndex(({ chosen }) => chosen), each = smoothing / count;
  const wanted = [...listed.map(({ chosen }) => each + (chosen ? 1 - smoothing : 0)), each * others];
  const given = listed.map(({ logit }) => Math.exp(logit - log_total));
  given.push(Math.max(0, 1 - sum(given)));
  const loss = -(1 - smoothing) * (listed[right].logit - log_total) - smoothing * mean_log_prob;
  const least = -wanted[right] * Math.log(wanted[right]) - (each ? (count - 1) * each * Math.log(each) : 0);
  shown.value = fixed(smoothing);
  byId("smoothing-figure").replaceChildren(table(wanted.length, [
    ["Piece", (row) => (row < listed.length ? piece(listed[row].piece) : `${others.toLocaleString("en")} others`)],
    ["Wanted", (row) => bar(wanted[row], fixed(wanted[row], 3)), "bars"],
    ["The model's P", (row) => bar(given[row], fixed(given[row], 3)), "bars"],
  ], right), note(each ? `Each wrong piece is wanted once in ${Math.round(1 / each).toLocaleString("en")} times.` : "No wrong piece is ever wanted."));
  byId("smoothing-answer").textContent = (
    `The loss is ${fixed(loss, 3)}. A model that gave exactly what is wanted would have ${fixed(least, 3)}.`
  );
}

offer(byId("smoother").elements.piece, DATA.written.map((text, index) => `${shorten(text)} (${index})`), longestPiece(DATA.written));
keepDrawn(byId("example"), drawExample);
keepDrawn(byId("schedule"), drawSchedule);
keepDrawn(byId("smoother"), drawSmoothing);
