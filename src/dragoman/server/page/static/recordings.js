// Recordings: each has a row among the files, with its progress, and then a player and its subtitles.

class Recording {
  static SUFFIXES = ".aac .flac .m4a .mka .mkv .mov .mp3 .mp4 .oga .ogg .opus .wav .webm .wma .wmv".split(" ");
  static #FORMATS = { srt: "SubRip", vtt: "WebVTT", ass: "ASS", txt: "Text", json: "JSON" };
  #controller;
  #addresses = [];

  /** `documents` are the suffixes that the server translates. A browser takes Qt's .ts for video. */
  static is(file, documents) {
    const suffix = file.name.toLowerCase().match(/\.\w+$/)?.[0];
    return !documents.includes(suffix) && (Recording.SUFFIXES.includes(suffix) || /^(audio|video)\//.test(file.type));
  }

  constructor(file, languages) {
    Object.assign(this, { file, languages });
    this.state = make("span", { className: "note", role: "status" });
    this.actions = make("span", { className: "actions" });
    this.details = make("div", { className: "recording" });
    const head = make("div", { className: "head" }, make("bdi", {}, file.name), this.state, this.actions);
    this.row = ui.uploads.appendChild(make("li", { tabIndex: -1 }, head, this.details));
    this.#transcribe();
    this.row.scrollIntoView({ block: "nearest" });
  }

  #say(text, actions, failed = false) {
    const focused = this.actions.contains(document.activeElement);
    Object.assign(this.state, { textContent: text, className: failed ? "failed" : "note" });
    this.actions.replaceChildren(...actions);
    if (focused) this.row.focus({ preventScroll: true });
  }

  #conclude(text, failed) {
    const again = button("Transcribe again", () => this.#transcribe(), { title: "With the languages that are chosen now" });
    this.#say(text, [again, button("Remove", () => this.#remove(), { ariaLabel: `Remove ${this.file.name}` })], failed);
  }

  async #transcribe() {
    this.#stop();
    const { signal } = this.#controller = new AbortController();
    const progress = make("progress", { ariaLabel: `Progress of ${this.file.name}` });
    this.#say("Uploading…", [progress, button("Cancel", () => this.#remove())]);
    const options = { signal, onLocked: () => { this.state.textContent = "Waiting for the API key…"; } };
    try {
      await checkReadable(this.file);
      const limit = await server.call("page/recording-limit", {}, options);
      if (this.file.size > limit.bytes) throw new Error(`The recording is over this server's limit of ${limit.in_words}.`);
      const fields = { file: this.file, language: this.languages.from.value, target: this.languages.target };
      for await (const event of eventsOf(await server.send("page/recording", fields, { ...options, streams: true }))) {
        if (event.error) throw new Error(event.error.message);
        if (event.versions) return this.#finish(event);
        if (this.state.textContent !== "Listening…") this.state.textContent = "Listening…";
        if (event.total) Object.assign(progress, { max: event.total, value: event.done });
      }
      throw new Error("The server broke off before the end.");
    } catch (error) {
      if (!signal.aborted) this.#conclude(error.message, true);
    }
  }

  /** The last of the `versions` is the translation, if there is one. */
  #finish({ versions, warnings }) {
    if (!versions[0].cues) return this.#conclude("No speech was heard");
    const names = versions.map(({ name }, index) => (index ? `${name} (translated)` : `${name} (as spoken)`));
    const player = make("video", { controls: true, playsInline: true, ariaLabel: `Player of ${this.file.name}` });
    const text = make("p", { dir: "auto", translate: false, tabIndex: 0, role: "region", ariaLabel: "Transcript" });
    const transcript = make("details", {}, make("summary", {}, "Transcript"), text);
    // With no picture, a browser has nowhere to show the cues.
    const caption = make("p", { className: "caption", dir: "auto", translate: false, hidden: true });
    player.onloadedmetadata = () => {
      caption.hidden = player.videoHeight > 0;
      player.classList.toggle("sound", !caption.hidden);
    };
    player.onerror = () => {
      player.replaceWith(make("p", { className: "note" }, "This browser cannot play the file. Open it in a player with the subtitles."));
      transcript.open = true;
    };
    player.src = this.#address(this.file);

    const choice = make("select", {}, ...names.map((name) => make("option", {}, name)));
    const show = () => {
      const { language, files, cues } = versions[choice.selectedIndex];
      // Given several tracks, a browser would choose among them by its own language.
      const src = this.#address(new Blob([files.vtt], { type: "text/vtt" }));
      player.replaceChildren(make("track", { kind: "subtitles", label: choice.value, srclang: language, src, default: true }));
      const { track } = player.firstChild;
      track.mode = "showing";
      track.oncuechange = () => { caption.textContent = track.activeCues?.[0]?.getCueAsHTML().textContent ?? ""; };
      Object.assign(caption, { textContent: "", lang: language });
      Object.assign(text, { textContent: files.txt, lang: language });
      this.state.textContent = counted(cues, "subtitle");
    };
    Object.assign(choice, { selectedIndex: versions.length - 1, onchange: show });
    const format = make("select", {}, ...Object.entries(Recording.#FORMATS).map(([value, name]) => make("option", { value }, name)));
    const onsubmit = (event) => {
      event.preventDefault();
      const { language, files } = versions[choice.selectedIndex];
      saveAs(`${this.file.name.replace(/\.\w+$/, "")}.${language}.${format.value}`, files[format.value]);
    };
    const form = make("form", { className: "fields", onsubmit },
      make("label", {}, "Subtitles", choice), make("label", {}, "Format", format), make("button", {}, "Download"));
    const doubts = make("ul", { className: "warnings" }, ...warnings.map((warning) => make("li", {}, warning)));
    this.details.replaceChildren(caption, player, form, doubts, transcript);
    this.#conclude("");
    show();
  }

  #address(content) {
    this.#addresses.push(URL.createObjectURL(content));
    return this.#addresses.at(-1);
  }

  #stop() {
    this.#controller?.abort();
    this.details.replaceChildren();
    for (const address of this.#addresses.splice(0)) URL.revokeObjectURL(address);
  }

  #remove() {
    this.#stop();
    this.row.remove();
    ui.files.focus({ preventScroll: true });
  }
}

/** The data of a response's server-sent events. They end early if the connection is lost. */
async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const events = (rest + value).split("\n\n");
    rest = events.pop();
    for (const event of events) yield JSON.parse(event.slice("data:".length));
  }
}
