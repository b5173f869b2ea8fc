// Talks to the server: languages, translating as you type, other wordings, attention and files.
// Addresses are relative, so the page also works under a proxy's prefix.

const LONGEST_TEXT = 10000;
const ALTERNATIVES = 3;
const ui = Object.fromEntries(Array.from(document.querySelectorAll("[id]"), (node) => [node.id, node]));
const panes = new Panes(ui, review);
const attentionView = new AttentionView(ui.attention);
const requests = new Map();
let languages = [], pause = 200, timer, detected = null;

async function call(address, body, signal) {
  const json = body && !(body instanceof FormData);
  const options = body ? { method: "POST", body: json ? JSON.stringify(body) : body } : {};
  const headers = json ? { "Content-Type": "application/json" } : {};
  const response = await fetch(address, { ...options, headers, signal }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Is it still running?");
  });
  if (response.status === 429 && signal) {
    await new Promise((resume) => setTimeout(resume, 1000 * (Number(response.headers.get("Retry-After")) || 1)));
    return call(address, body, signal);
  }
  const answer = await response.json().catch(() => null);
  if (!response.ok || !answer) throw new Error(answer?.error ?? `The server answered ${response.status}.`);
  return answer;
}

/** Hanging up on a request that is out of date frees the server's slots. */
function abandon(...addresses) {
  for (const address of addresses) requests.get(address)?.abort();
}

async function ask(address, parameters, onAnswer, onError) {
  abandon(address);
  const { signal } = requests.set(address, new AbortController()).get(address);
  try {
    const answer = await call(address, { target: ui.to.value, api_key: ui.key.value.trim(), ...parameters }, signal);
    if (!signal.aborted) onAnswer(answer);
  } catch (error) {
    if (!signal.aborted) onError(error.message);
  }
}

function complain(message = "") {
  ui.problem.textContent = message;
  ui.problem.hidden = !message;
}

// Languages

const nameOf = (code) => languages.find((language) => language.code === code)?.name ?? code;
const sourceLanguage = () => (ui.from.value === "auto" ? detected : ui.from.value);
const targetsOf = (code) => languages.filter((each) => code === "auto" || each.code === code).flatMap((each) => each.targets);

function offerTargets(wanted) {
  const codes = [...new Set(targetsOf(ui.from.value))].sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
  ui.to.replaceChildren(...codes.map((code) => new Option(nameOf(code), code, false, code === wanted)));
}

function swap() {
  const target = sourceLanguage();
  ui.from.value = ui.to.value;
  ui.source.value = ui.output.textContent;
  offerTargets(target);
  changed(0);
}

// Translating

function changed(delay) {
  clearTimeout(timer);
  abandon("page/sentences", "translate", "page/attention");
  panes.edited();
  ui.output.setAttribute("aria-busy", true);
  ui.review.inert = true;
  timer = setTimeout(translate, delay);
}

function translate() {
  const q = ui.source.value.toWellFormed(), length = Array.from(q).length;
  const nothing = (message) => {
    show({ language: null, source: q, translation: "", sentences: [] });
    complain(message);
  };
  ui.count.textContent = length > LONGEST_TEXT / 2 ? `${length} / ${LONGEST_TEXT}` : "";
  if (!q.trim()) return nothing();
  if (length > LONGEST_TEXT) return nothing(`The text is over ${LONGEST_TEXT} characters. Drop it below as a file.`);
  ui.status.textContent = "Translating…";
  ask("page/sentences", { q, source: ui.from.value }, show, nothing);
}

function show(result) {
  complain();
  detected = result.language;
  ui.from.options[0].text = ui.from.value === "auto" && detected ? `${nameOf(detected)} (detected)` : "Detect language";
  ui.source.lang = ui.mirror.lang = detected ?? "";
  ui.output.lang = ui.alternatives.lang = ui.to.value;
  ui.status.textContent = detected === ui.to.value && !result.sentences.length ? "Already in this language" : "";
  ui.swap.disabled = !targetsOf(ui.to.value).includes(sourceLanguage());
  ui.copy.disabled = !result.translation;
  ui.output.setAttribute("aria-busy", false);
  panes.show(result);
}

async function copy() {
  try {
    await navigator.clipboard.writeText(ui.output.textContent);
    ui.status.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that come by plain HTTP from another machine.
    getSelection().selectAllChildren(ui.output);
    ui.status.textContent = document.execCommand("copy") ? "Copied" : "Selected, ready to copy";
  }
}

// The current sentence: its warnings, other wordings and attention

function review(sentence) {
  ui.review.inert = true;
  study();
  if (!sentence) {
    ui.review.hidden = true;
    return;
  }
  const offer = (others) => {
    ui.warnings.replaceChildren(...sentence.warnings.map(({ message }) => make("li", {}, message)));
    offerWordings(sentence, [sentence.translation, ...others]);
    ui["alternatives-title"].hidden = !others.length;
    ui.review.hidden = !others.length && !sentence.warnings.length;
    ui.review.inert = false;
  };
  const parameters = { q: sentence.source, source: detected, alternatives: ALTERNATIVES };
  ask("translate", parameters, (answer) => offer(answer.alternatives), () => offer([]));
}

function offerWordings(sentence, wordings) {
  const shown = sentence.nodes[1].textContent, known = new Set(shown.split(/\s+/));
  ui.alternatives.replaceChildren(...wordings.filter((wording) => wording !== shown).map((wording, index) => {
    const words = wording.split(/(\s+)/).map((word) => (known.has(word) || !word.trim() ? word : make("b", {}, word)));
    const onclick = () => {
      panes.reword(sentence, wording);
      offerWordings(sentence, wordings);
      ui.alternatives.querySelectorAll("button")[index]?.focus();
    };
    return make("li", {}, make("button", { type: "button", dir: "auto", onclick }, ...words));
  }));
}

function study() {
  const say = (note, shown = false) => {
    ui["study-note"].textContent = note;
    ui.attention.hidden = !shown;
  };
  if (!panes.current) return say("Translate a sentence to see where the model looks.");
  if (!ui.study.open) return;
  ask("page/attention", { q: panes.current.source, source: detected }, (data) => {
    say(panes.sentences.length > 1 ? "for the marked sentence" : "", true);
    attentionView.show(data);
  }, say);
}

// Files

async function upload(file) {
  const form = new FormData(), controller = new AbortController();
  const fields = { source: ui.from.value, target: ui.to.value, api_key: ui.key.value.trim(), file };
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  const cancel = make("button", { type: "button", onclick: () => controller.abort() }, "Cancel");
  const row = make("li", {}, file.name, make("span", { className: "note" }, "Translating…"), cancel);
  ui.uploads.append(row);
  try {
    const address = (await call("translate_file", form, controller.signal)).translatedFileUrl.split("/").at(-1);
    const name = decodeURIComponent(address.slice(address.indexOf(".") + 1));
    row.replaceChildren(file.name, make("a", { href: `download_file/${address}`, download: name }, `Download ${name}`));
  } catch (error) {
    if (controller.signal.aborted) row.remove();
    else row.replaceChildren(file.name, make("span", { className: "failed" }, error.message));
  }
}

function watchFiles() {
  ui.files.addEventListener("change", () => {
    Array.from(ui.files.files, upload);
    ui.files.value = "";
  });
  // The whole window takes a drop: a near miss would otherwise open the file in place of the page.
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      ui.drop.classList.toggle("awaiting", name === "dragover");
      if (name === "drop") Array.from(event.dataTransfer.files, upload);
    });
  }
}

async function start() {
  let settings;
  [languages, settings] = await Promise.all([call("languages"), call("frontend/settings")]);
  const sources = languages.filter(({ targets }) => targets.length).sort((a, b) => a.name.localeCompare(b.name));
  ui.from.append(new Option("Detect language", "auto"), ...sources.map(({ name, code }) => new Option(name, code)));
  ui.from.value = sources.length > 1 ? "auto" : sources[0].code;
  offerTargets(settings.language.target.code);
  pause = settings.frontendTimeout;
  ui["key-field"].hidden = !settings.keyRequired;
  ui.files.accept = settings.supportedFilesFormat.join(",");
  ui.source.addEventListener("input", () => changed(pause));
  ui.key.addEventListener("change", () => changed(0));
  ui.to.addEventListener("change", () => changed(0));
  ui.from.addEventListener("change", () => {
    offerTargets(ui.to.value);
    changed(0);
  });
  ui.swap.addEventListener("click", swap);
  ui.copy.addEventListener("click", copy);
  ui.study.addEventListener("toggle", study);
  watchFiles();
  changed(0);
}

start().catch((error) => complain(error.message));
