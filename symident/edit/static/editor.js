// The model's text: its history, and the mark on a mistake.

import { $, element } from "./common.js";

const PAUSE = 700; // Typing with no pause of this many milliseconds is one step of Undo.
const area = $("text");

export class Editor {
  #past = [];
  #future = [];
  #lastTyped = -Infinity;
  #mistake = null;
  text = "";

  constructor(onChange) {
    this.onChange = onChange;
    area.oninput = ({ timeStamp }) => {
      if (timeStamp - this.#lastTyped > PAUSE) this.#past.push(this.text);
      this.#future = [];
      this.#show(area.value, true);
      this.#lastTyped = timeStamp;
    };
    area.onbeforeinput = (event) => {
      if (!event.inputType.startsWith("history")) return;
      event.preventDefault();
      if (event.inputType === "historyUndo") this.undo();
      else this.redo();
    };
    area.onscroll = () => ($("marks").scrollTop = area.scrollTop);
    $("undo").onclick = () => this.undo();
    $("redo").onclick = () => this.redo();
    $("error").onclick = () => {
      if (this.#mistake) area.setSelectionRange(...this.#mistake);
      area.focus();
      const top = $("marks").querySelector("mark")?.offsetTop;
      if (top !== undefined) area.scrollTop = top - area.clientHeight / 2;
    };
  }

  open(text) {
    area.disabled = false;
    this.#show(text);
    area.setSelectionRange(0, 0);
  }

  replace(text) {
    if (text === this.text) return;
    this.#past.push(this.text);
    this.#future = [];
    this.#show(text);
  }

  undo() {
    this.#step(this.#past, this.#future);
  }

  redo() {
    this.#step(this.#future, this.#past);
  }

  // `place` is a start and a length in code points, which is how Python counts.
  mark(message, place) {
    let where = "";
    if (place) {
      const points = [...this.text];
      const before = points.slice(0, place[0]).join("");
      const wrong = points.slice(place[0], place[0] + Math.max(1, place[1])).join("");
      const after = this.text.slice(before.length + wrong.length);
      this.#mistake = [before.length, before.length + wrong.length];
      const marked = wrong.trim() ? [wrong, ""] : [" ", wrong.startsWith("\n") ? wrong : ""];
      $("marks").replaceChildren(before, element("mark", {}, marked[0]), marked[1], after, "\n");
      where = `Line ${before.split("\n").length}: `;
    }
    $("error").textContent = where + message;
    $("error").hidden = false;
    $("marks").scrollTop = area.scrollTop;
    area.ariaInvalid = "true";
  }

  unmark() {
    $("error").textContent = "";
    $("error").hidden = true;
    area.ariaInvalid = "false";
  }

  #step(from, to) {
    if (!from.length) return;
    to.push(this.text);
    this.#show(from.pop());
  }

  #show(text, isTyped = false) {
    if (!isTyped) {
      let kept = 0; // The caret goes to the end of what changed.
      while (kept < text.length && text.at(-1 - kept) === this.text.at(-1 - kept)) kept++;
      const top = area.scrollTop;
      area.value = text;
      area.setSelectionRange(text.length - kept, text.length - kept);
      area.scrollTop = top;
    }
    this.text = area.value;
    this.#lastTyped = -Infinity;
    this.#mistake = null;
    $("marks").replaceChildren();
    $("undo").ariaDisabled = !this.#past.length;
    $("redo").ariaDisabled = !this.#future.length;
    this.onChange(isTyped);
  }
}
