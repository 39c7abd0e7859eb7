// The catalog, the exports, and saving.

import { $, askOnce, download, element, notify, request } from "./common.js";

for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}

export function offerCatalog(onChoose) {
  let entries = null;
  const words = (entry) => [entry.name, entry.title, entry.about, entry.source, entry.group];
  const item = (entry) => {
    const onclick = () => {
      $("catalog").close();
      onChoose(entry);
    };
    const lines = [entry.about, [entry.name, entry.source].filter(Boolean).join(" · ")];
    const quiet = lines.map((line) => element("span", { className: "quiet" }, line));
    return element("li", {}, element("button", { onclick }, element("b", {}, entry.title), ...quiet));
  };
  const list = () => {
    if (!entries) return;
    const wanted = $("search").value.toLowerCase().split(/\s+/);
    const has = (text) => wanted.every((word) => text.toLowerCase().includes(word));
    const found = entries.filter((entry) => has(words(entry).join(" ")));
    found.sort((a, b) => has(`${b.name} ${b.title}`) - has(`${a.name} ${a.title}`));
    $("entries").replaceChildren(...found.map(item));
    $("entries").scrollTop = 0;
    $("found").textContent = `${found.length} of ${entries.length} models`;
  };
  $("search").oninput = list;
  $("catalog").onkeydown = (event) => {
    const stops = [$("search"), ...$("entries").querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chooses = event.key === "Enter" && event.target === $("search");
    if (step || chooses) event.preventDefault();
    if (step) stops[stops.indexOf(event.target) + step]?.focus();
    if (chooses) stops[1]?.click();
  };
  $("open-catalog").onclick = async () => {
    $("catalog").showModal();
    $("search").select();
    if (entries) return;
    $("found").textContent = "Reading the catalog…";
    const answer = await askOnce({ job: "catalog" });
    if (answer.error) $("found").textContent = answer.error;
    entries = answer.entries;
    list();
  };
}

// `current` returns the question in hand, and a signal that aborts when it changes.
export function offerExports(file, current) {
  $("open-export").onclick = () => $("export").showModal();
  for (const button of $("export").querySelectorAll("button[value]")) {
    button.onclick = async () => {
      const { question, signal } = current();
      const name = `${file.name.replace(/\.\w+$/, "")}-${button.value}`;
      $("export").close();
      notify(`Writing ${name}…`);
      const answer = await askOnce({ ...question, job: "export", file: button.value }, signal);
      if (signal.aborted) return notify(`${name} was not written, since the model changed.`);
      if (answer.error) return notify(`${name} was not written. ${answer.error}`, true);
      download(name, answer.content);
      notify(`Downloaded ${name}.`);
    };
  }
}

const isToml = (text) => /^[ \t]*(graph[ \t]*=|\[variables\])/im.test(text);

export class ModelFile {
  #saving = Promise.resolve();

  constructor(editor, { name, has_file: hasFile, text, version }) {
    Object.assign(this, { editor, name, hasFile, version, savedText: text });
    $("name").textContent = hasFile ? name : "";
    $("save").textContent = hasFile ? "Save" : "Download";
    $("save").onclick = () => this.save();
    for (const button of document.querySelectorAll(".download")) {
      button.onclick = () => this.#download();
    }
    addEventListener("beforeunload", (event) => this.isChanged && event.preventDefault());
    if (hasFile) addEventListener("focus", () => this.#inTurn(() => this.#follow(), ""));
  }

  get isChanged() {
    return this.editor.text !== this.savedText;
  }

  showState() {
    const kept = this.hasFile ? (this.version ? "saved" : "a new file") : "no file";
    const isConverted = /\.(dag|dot|gv)$/i.test(this.name) && isToml(this.editor.text);
    const changed = isConverted ? "unsaved changes, which make it a TOML file" : "unsaved changes";
    $("saved").textContent = this.isChanged ? changed : kept;
    document.title = `${this.isChanged ? "• " : ""}${this.hasFile ? `${this.name} – ` : ""}symident`;
  }

  save() {
    if (!this.hasFile) return this.#download();
    this.#inTurn(() => this.#write(this.editor.text), "Not saved. ");
  }

  #inTurn(action, failure) {
    this.#saving = this.#saving
      .then(action)
      .catch((error) => notify(failure + error.message, true))
      .then(() => this.showState());
  }

  // On coming back to the page: the verdict must not pass for that of a file that has changed.
  async #follow() {
    const { text, version } = await (await request("file")).json();
    if (version === this.version) return;
    if (version && !this.isChanged) return this.#load(text, version);
    this.savedText = null; // No text of the page is on disk now, not even one that Undo brings back.
    if (!version) this.version = "";
    const news = version
      ? "was changed elsewhere. Save shows what it holds."
      : "was moved or deleted. Save writes it anew.";
    notify(`${this.name} ${news}`, true);
  }

  #load(text, version) {
    Object.assign(this, { version, savedText: text });
    this.editor.replace(text);
    this.showState();
    notify(`Loaded ${this.name} as it now is. Undo brings your text back.`);
  }

  async #write(text) {
    try {
      const response = await request("save", { text, version: this.version });
      this.version = (await response.json()).version;
      this.savedText = text;
      notify(`Saved ${this.name}.`);
    } catch (error) {
      if (error.status !== 409) throw error;
      this.#offerTheirs(await (await request("file")).json());
    }
  }

  #offerTheirs({ text, version }) {
    this.savedText = null;
    if (!version) {
      this.version = "";
      throw new Error(`${this.name} was moved or deleted. Save again to write it anew.`);
    }
    $("theirs").textContent = text;
    $("load-theirs").onclick = () => {
      $("conflict").close();
      this.#load(text, version);
    };
    $("conflict").showModal();
    notify(`Not saved. ${this.name} was changed elsewhere.`, true);
  }

  #download() {
    const name = this.hasFile || isToml(this.editor.text) ? this.name : "model.txt";
    download(name, this.editor.text);
    if (!this.hasFile) this.savedText = this.editor.text;
    this.showState();
    notify(`Downloaded ${name}.`);
  }
}
