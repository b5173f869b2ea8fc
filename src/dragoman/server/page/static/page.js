// Ties the parts together: translating as you type, and what is shown for the current sentence.

const LONGEST_TEXT = 10000;
const ORIGINS = { model: "Click a word to change it.", memory: "From an approved translation.", person: "Corrected by you." };
const languages = new Languages(() => changed(0));
const swaps = new Swaps(languages);
const corrections = new Corrections();
const remembered = new Remembered((gone) => {
  corrections.drop(gone);
  showCorrections();
  follow();
});
const terms = new Terms(languages, () => changed(0));
const editor = new WordEditor(parametersOf, correct, (term, translation) => terms.propose(term, translation));
const panes = new Panes(ui, review, (place) => editor.open(place));
const attentionView = new AttentionView(ui.attention);
let pause = 200, timer, documentSuffixes = [];
/** The work that will still change the translation. */
const tasks = new Set();
/** What the user asked to do with a translation that has not come yet. */
let waiting = null;

function parametersOf(sentence) {
  return { q: sentence.source, source: languages.source, target: languages.target };
}

const steered = (parameters) => ({ ...parameters, corrections: remembered.bearingOn(parameters.q, parameters.target) });
const wholeText = (q) => steered({ q, source: languages.from.value, target: languages.target });
const versionOf = (original) => corrections.latest(original.source, languages.target) ?? original;
const upload = (file) => new (Recording.is(file, documentSuffixes) ? Recording : Upload)(file, languages);

/** Say something where it stays in sight, perhaps with a button that puts it right. */
function notify(message = "", ...remedy) {
  ui.problem.replaceChildren(make("span", {}, message), ...remedy);
  ui.problem.hidden = !message;
}

function complainOfCorrection(message = "") {
  Object.assign(ui["correction-problem"], { textContent: message, hidden: !message });
}

// Translating

function begin(task) {
  tasks.add(task);
  ui.output.ariaBusy = ui.alternatives.inert = true;
}

function end(task) {
  tasks.delete(task);
  if (tasks.size) return;
  ui.output.ariaBusy = ui.alternatives.inert = false;
  const action = waiting;
  waiting = null;
  if (ui.output.textContent) action?.();
}

function whenTranslated(action) {
  if (tasks.size) waiting = action;
  else action();
}

function changed(delay) {
  clearTimeout(timer);
  server.abandon("page/sentences", "page/alternatives", "page/attention");
  editor.close();
  panes.edited();
  swaps.offerUndo();
  complainOfCorrection();
  waiting = null;
  ui.status.textContent = "";
  ui.doubts.hidden = true;
  begin("translation");
  timer = setTimeout(translate, delay);
}

function translate() {
  if (!languages.target) return; // The list of languages is still to come.
  const q = ui.source.value.toWellFormed(), length = Array.from(q).length;
  const nothing = (...notice) => {
    show({ language: null, source: q, translation: "", sentences: [] });
    notify(...notice);
  };
  ui.count.textContent = length > LONGEST_TEXT / 2 ? `${length} / ${LONGEST_TEXT}` : "";
  if (!q.trim()) return nothing();
  if (length > LONGEST_TEXT) {
    const asFile = button("Translate it as a file", () => upload(new File([q], "text.txt")));
    return nothing(`The text is over ${counted(LONGEST_TEXT, "character")}.`, asFile);
  }
  ui.status.textContent = "Translating…";
  server.ask("page/sentences", wholeText(q), (result) => {
    show(result);
    questionLanguage(result);
  }, ({ message }) => nothing(message));
}

/** The corrections have changed, and the other sentences follow. The person's place in them is kept. */
function follow() {
  const { sentences } = panes;
  if (!sentences.length) return tasks.has("translation") && changed(0);
  begin("translation");
  server.ask("page/sentences", wholeText(ui.source.value.toWellFormed()), (result) => {
    const sources = (list) => JSON.stringify(list.map(({ source }) => source));
    if (sources(result.sentences) !== sources(sentences)) return show(result);
    const { shown } = panes.current, before = sentences.map((each) => each.shown.translation);
    result.sentences.forEach((original, index) => {
      const sentence = sentences[index];
      if (sentence !== editor.sentence) Object.assign(sentence, { original, offered: null });
    });
    panes.redraw(versionOf);
    countDoubts();
    if (panes.current.shown !== shown) review(panes.current);
    const count = sentences.filter((each, index) => each.shown.translation !== before[index]).length;
    ui.status.textContent = count ? `${counted(count, "sentence")} changed` : "";
    end("translation");
  }, ({ message }) => {
    notify(message);
    end("translation");
  });
}

function show(result) {
  languages.detect(result.language);
  terms.follow();
  ui.source.lang = ui.mirror.lang = result.language ?? "";
  ui.output.lang = ui.alternatives.lang = ui.words.lang = languages.target;
  ui.output.dir = directionOf(languages.target);
  ui.status.textContent = "";
  ui.copy.disabled = !result.translation;
  panes.show(result, versionOf);
  countDoubts();
  end("translation");
}

function questionLanguage({ language, seems, sentences }) {
  const { target } = languages;
  if (seems) {
    const detect = button("Detect the language", () => languages.choose(AUTO, target));
    notify(`This looks like ${seems.name}, not ${languages.nameOf(language)}.`, detect);
  } else if (language === target && !sentences.length) {
    const others = languages.targetsOf(language), other = others.includes("en") ? "en" : others[0];
    const into = other && button(`Translate it into ${languages.nameOf(other)}`, () => languages.choose(AUTO, other));
    notify(`The text is in ${languages.nameOf(target)} already.`, into ?? "");
  } else {
    notify();
  }
}

function countDoubts() {
  const count = panes.sentences.filter(({ shown }) => shown.warnings.length).length;
  ui.doubts.textContent = `${count} to check`;
  ui.doubts.hidden = !count;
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

// The current sentence: its corrections, doubts, alternatives and attention

/** It is seen through even if the user types on, or turns to another language. */
async function correct(sentence, change) {
  const { target } = languages, history = corrections.history(sentence.source, target), task = Symbol("correction");
  begin(task);
  try {
    const version = await server.call("page/correction", { ...steered(parametersOf(sentence)), ...change });
    // The model's own words keep the warnings that only their search could give.
    if (version.translation === sentence.original.translation) version.warnings = sentence.original.warnings;
    // Undo leads back to a correction from an earlier visit.
    if (!history.length && sentence.original.origin === "person") history.push(sentence.original);
    history.push({ ...version, origin: "person" });
    remember(sentence, target);
  } catch ({ message }) {
    waiting = null;
    complainOfCorrection(message);
  }
  end(task);
}

function undo() {
  if (!panes.current) return;
  corrections.history(panes.current.source, languages.target).pop();
  ui.output.focus({ preventScroll: true });
  remember(panes.current, languages.target);
}

function remember({ source, original }, target) {
  const latest = corrections.latest(source, target);
  remembered.set(target, original, latest);
  showCorrections();
  if (panes.sentences.length !== 1 || (original.origin === "person" && !latest)) follow();
}

function showCorrections() {
  editor.close();
  complainOfCorrection();
  panes.redraw(versionOf);
  ui.status.textContent = "";
  countDoubts();
  review(panes.current);
}

function review(sentence) {
  study();
  ui.review.hidden = !sentence;
  if (!sentence) return;
  const { shown } = sentence;
  ui.warnings.replaceChildren(...shown.warnings.map(({ message }) => make("li", {}, message)));
  const steeredBy = shown.origin === "model" ? shown.steered_by : [];
  const isServers = shown.origin === "model" && shown.is_steered && !steeredBy.length;
  ui.origin.textContent = `${isServers ? "Steered by the server's translation memory. " : ""}${ORIGINS[shown.origin]}`;
  ui["steered-by"].replaceChildren(...steeredBy.slice(0, 2).map(({ translation }) => (
    make("li", {}, "Steered by your correction: ", make("bdi", { lang: languages.target }, translation))
  )));
  ui.undo.hidden = shown.origin !== "person";
  offerAlternatives(sentence);
  if (sentence.offered) return;
  server.ask("page/alternatives", steered(parametersOf(sentence)), (offered) => {
    sentence.offered = offered;
    offerAlternatives(sentence);
  }, () => {});
}

function offerAlternatives(sentence) {
  const shown = sentence.shown.translation, known = new Set(shown.split(/\s+/));
  const others = (sentence.offered ?? []).filter(({ translation }) => translation !== shown);
  ui.alternatives.replaceChildren(...others.map(({ translation, warnings }) => {
    const words = translation.split(/(\s+)/).map((word) => (known.has(word) || !word.trim() ? word : make("b", {}, word)));
    const onclick = () => {
      ui.output.focus({ preventScroll: true });
      correct(sentence, { prefix: translation, whole: true });
    };
    const reasons = warnings.map(({ message }) => make("p", { className: "failed", lang: "en" }, message));
    return make("li", {}, make("button", { type: "button", dir: ui.output.dir, onclick }, ...words), ...reasons);
  }));
}

function study() {
  const say = (note, shown = false) => {
    ui["study-note"].textContent = note;
    ui.attention.hidden = !shown;
  };
  if (!panes.current) return say("Translate a sentence to see where the model looks.");
  if (!ui.study.open) return say("");
  const { shown } = panes.current, translation = shown.origin === "model" && !shown.is_steered ? "" : shown.translation;
  server.ask("page/attention", { ...parametersOf(panes.current), translation }, (data) => {
    say(panes.sentences.length > 1 ? "for the marked sentence" : "", true);
    attentionView.show(data);
  }, ({ message }) => say(message));
}

// Opening, and a server that comes and goes

/** A server that has been restarted may have other languages and settings. */
async function connect() {
  const [list, settings] = await Promise.all([server.call("languages"), server.call("frontend/settings")]);
  const pair = () => `${languages.from.value} ${languages.target}`, before = pair();
  const first = !languages.target;
  languages.load(list, languages.target ?? settings.language.target.code);
  pause = settings.frontendTimeout;
  documentSuffixes = settings.supportedFilesFormat;
  ui.files.accept = [...documentSuffixes, ...Recording.SUFFIXES, "audio/*", "video/*"].join(",");
  if (settings.keyRequired && !server.key) askForKey("This server needs an API key.");
  if (first) watchFiles(upload);
  if (pair() !== before) changed(0);
}

function askForKey(reason) {
  ui["key-reason"].textContent = reason;
  ui["key-form"].hidden = false;
  ui.status.textContent = "";
}

const reconnect = () => connect().catch(({ message }) => notify(message));
server.addEventListener("away", () => { ui.away.hidden = false; });
server.addEventListener("back", () => {
  ui.away.hidden = true;
  reconnect();
});
server.addEventListener("locked", ({ detail }) => askForKey(detail));
server.addEventListener("unlocked", () => {
  if (ui["key-form"].contains(document.activeElement)) ui.source.focus({ preventScroll: true });
  ui["key-form"].hidden = true;
});
ui["key-form"].addEventListener("submit", (event) => {
  event.preventDefault();
  ui["key-reason"].textContent = "Checking the key…";
  server.useKey(ui.key.value.trim(), ({ message }) => askForKey(message));
});
// The panes' bars keep to the top of the window too, below whatever the notices take up.
new ResizeObserver(() => {
  const { offsetHeight } = ui.notices;
  document.body.style.setProperty("--below-notices", `${offsetHeight && offsetHeight + 10}px`);
}).observe(ui.notices);
ui.source.addEventListener("input", () => changed(pause));
ui.swap.addEventListener("click", () => whenTranslated(() => swaps.swap()));
ui.copy.addEventListener("click", () => whenTranslated(copy));
ui.undo.addEventListener("click", undo);
ui.doubts.addEventListener("click", () => panes.nextDoubt());
ui.study.addEventListener("toggle", study);
reconnect();
