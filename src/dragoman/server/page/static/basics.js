// What all parts of the page share: its elements, and the way to the server.
// Text from users and models only ever enters the document as text nodes.
// Addresses are relative, so the page also works under a proxy's prefix.

const ui = Object.fromEntries(Array.from(document.querySelectorAll("[id]"), (node) => [node.id, node]));

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const button = (text, onclick, properties = {}) => make("button", { type: "button", onclick, ...properties }, text);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sleep = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));
/** For searching: without case and accents. */
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();

// The first click on a control often puts something else in its place, which a double click would hit too.
{
  let clicked = null;
  const isRepeat = ({ detail, target }) => detail > 1 && clicked && !(clicked.contains(target) && clicked.dataset.repeats);
  addEventListener("mousedown", (event) => isRepeat(event) && event.preventDefault(), true);
  addEventListener("click", (event) => {
    if (isRepeat(event)) {
      event.preventDefault();
      event.stopPropagation();
    } else if (event.detail) {
      clicked = event.target.closest("button, [role=option]");
    }
  }, true);
}

/** A proxy's word for it, or the server's own as it stops. Its other refusals with 503 have a reason to show. */
async function saysAway(response) {
  if (response.status !== 503) return [502, 504].includes(response.status);
  return response.headers.has("Retry-After") || !(await Refusal.from(response.clone())).hasReason;
}

class Refusal extends Error {
  constructor(status, message, remedies = {}) {
    super(message);
    Object.assign(this, { status, remedies });
  }

  static async from(response) {
    const answer = await response.json().catch(() => null), reason = answer?.error ?? answer?.message;
    const otherwise = response.status === 413 ? "This is larger than the server takes." : "The server refused this.";
    const message = reason ?? `${otherwise} Its operator can tell more.`;
    return Object.assign(new Refusal(response.status, message, answer?.remedies), { hasReason: Boolean(reason) });
  }
}

/** Its events: "away" and "back" for the server itself, "locked" when it wants a key, and "unlocked". */
const server = new class extends EventTarget {
  key = "";
  #away = false;
  #latest = new Map();

  /** The response, however long the server is away, busy or locked. A refusal is thrown. */
  async send(address, parameters, { signal, onLocked, streams, method = parameters ? "POST" : "GET" } = {}) {
    for (let pause = 0.25; ; pause = Math.min(2 * pause, 3)) {
      const { key } = this;
      const response = await this.#receive(address, { method, signal, ...this.#body(parameters) }, streams);
      signal?.throwIfAborted();
      // A server may hang up on a file that is too large, and the browser then shows no answer.
      if (!response && parameters?.file && (await this.#receive("health"))?.ok) {
        throw new Error("The upload was broken off. The file may be larger than this server takes.");
      }
      const away = !response || await saysAway(response);
      if (away !== this.#away) this.dispatchEvent(new Event(away ? "away" : "back"));
      this.#away = away;
      if (response?.ok) {
        if (parameters) this.dispatchEvent(new Event("unlocked"));
        return response;
      }
      if (response?.status === 403 && response.headers.has("WWW-Authenticate")) {
        const { message } = await Refusal.from(response);
        if (key === this.key) await this.#untilUnlocked(message, onLocked);
        continue;
      }
      if (!away && response.status !== 429) throw await Refusal.from(response);
      await sleep(Number(response?.headers.get("Retry-After")) || pause);
    }
  }

  async call(address, parameters, options) {
    return (await this.send(address, parameters, options)).json();
  }

  /** Only the latest question to an address is answered. */
  async ask(address, parameters, onAnswer, onRefusal) {
    this.abandon(address);
    const { signal } = this.#latest.set(address, new AbortController()).get(address);
    const [handle, outcome] = await this.call(address, parameters, { signal })
      .then((answer) => [onAnswer, answer], (error) => [onRefusal, error]);
    if (!signal.aborted) handle(outcome);
  }

  /** The key is checked at once. If it is right, all that was waiting for it goes on. */
  useKey(key, onRefusal) {
    this.key = key;
    this.ask("v2/usage", {}, () => {}, onRefusal);
  }

  /** Hanging up on a request that is out of date frees the server's slots. */
  abandon(...addresses) {
    for (const address of addresses) this.#latest.get(address)?.abort();
  }

  /** Null unless the response arrives to its end, or is one that `streams`. */
  async #receive(address, options, streams = false) {
    try {
      const response = await fetch(address, options);
      if (!(streams && response.ok)) await response.clone().blob();
      return response;
    } catch {
      return null;
    }
  }

  // The key is a parameter, which leaves the Authorization header to a proxy that asks for a password.
  #body(parameters) {
    if (!parameters) return {};
    const fields = { ...parameters, api_key: this.key };
    if (!fields.file) return { body: JSON.stringify(fields), headers: { "Content-Type": "application/json" } };
    const body = new FormData();
    for (const [name, values] of Object.entries(fields)) for (const value of [values].flat()) body.append(name, value);
    // A recording is let in before its body is read. A header takes only ASCII, as a right key is.
    return { body, headers: { "X-API-Key": this.key.replace(/[^!-~]/g, "") } };
  }

  /** That is, until another request is let in. */
  #untilUnlocked(reason, onLocked) {
    onLocked?.();
    this.dispatchEvent(new CustomEvent("locked", { detail: reason }));
    return new Promise((resume) => this.addEventListener("unlocked", resume, { once: true }));
  }
}();

/** Make `option` the one that Enter takes in the list that `input` controls. With none, Enter takes the text. */
function activate(input, option) {
  for (const each of ui[input.getAttribute("aria-controls")].children) each.ariaSelected = each === option;
  input.setAttribute("aria-activedescendant", option?.id ?? "");
  option?.scrollIntoView({ block: "nearest" });
}

const activeOption = (input) => document.getElementById(input.getAttribute("aria-activedescendant"));

/** Fill the list that `input` controls. The focus stays in `input`, also when an option is clicked. */
function offer(input, items, contentOf, onChoose) {
  const list = ui[input.getAttribute("aria-controls")];
  list.onmousedown = (event) => event.preventDefault();
  list.replaceChildren(...items.map((item, index) => (
    make("li", { id: `${list.id}-${index}`, role: "option", onclick: () => onChoose(item) }, ...contentOf(item))
  )));
  activate(input, null);
}

/** The up and down arrows go round the list that `input` controls. */
function stepThrough(input, event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const options = Array.from(ui[input.getAttribute("aria-controls")].children);
  const place = options.indexOf(activeOption(input));
  activate(input, options.at(place < 0 && step < 0 ? -1 : (place + step) % options.length));
}

