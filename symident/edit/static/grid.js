// Causes against indicators. A cell's box shows the edge, and its sign what a click would give.

import { $, ask, element, sorted } from "./common.js";

const SIGNS = {
  identified: ["✓", "identified"],
  generic: ["gen", "generic"],
  conditional: ["if", "conditional"],
  local: ["loc", "local"],
  "not-identified": ["✗", "not identified"],
  undecided: ["?", "undecided"],
  invalid: ["⊘", "not allowed"],
  "timed-out": ["–", "no answer"],
  failed: ["–", "no answer"],
};
const HINT =
  "A click adds or drops the edge from a row to a column. Each cell shows what the verdict " +
  "would then be, in bold if that is a change.";
const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const MANY_ROWS = 10;
const table = $("grid");
const frame = $("grid-frame");

export class Grid {
  #cells = new Map(); // For each button: tail, head, isDrawn, and its preview once there is one.
  #shape = "";
  #question = null; // Set only while the grid is that of the current text.
  #work = null;
  #described = null;
  #verdict = null;
  #timer = 0;

  constructor(onToggle) {
    const buttonOf = (event) => event.target.closest("button");
    table.onclick = (event) => {
      const cell = this.#cells.get(buttonOf(event));
      if (cell && cell.preview?.verdict !== "invalid") onToggle(cell.tail, cell.head, !cell.isDrawn);
    };
    table.onkeydown = (event) => this.#move(event);
    table.onpointerover = (event) => this.#attend(buttonOf(event));
    table.onpointerleave = () => this.#describe(table.querySelector(":focus"));
    table.addEventListener("focusin", ({ target }) => {
      this.#makeTabStop(target);
      this.#attend(target);
    });
    frame.onscroll = () => this.#previewSoon();
    new ResizeObserver(() => {
      this.#fit();
      for (const [button, cell] of this.#cells) this.#paint(button, cell.preview);
      this.#previewSoon();
    }).observe(frame);
    $("filter").oninput = () => this.#filter();
    const signs = Object.entries(SIGNS).slice(0, -1).map(([name, [sign, word]]) =>
      element("span", {}, element("b", { className: name }, sign), ` ${word}`));
    $("legend").append(element("span", { className: "box" }, " edge"), ...signs);
    this.#describe(null);
  }

  // The text has changed, so no preview holds.
  expire() {
    this.#work?.abort();
    this.#question = this.#verdict = null;
    table.classList.add("stale");
    for (const [button, cell] of this.#cells) {
      if (cell.preview) this.#paint(button, null);
    }
    this.#describe(this.#described);
  }

  // The check has failed, so no cell is to wait for a preview.
  giveUp(text) {
    this.#work?.abort();
    this.#question = null;
    this.#fail(this.#cells, text);
  }

  disable() {
    table.inert = true;
    this.#describe(null);
  }

  show({ causes, indicators }) {
    const heads = sorted(Object.keys(indicators));
    const others = Object.keys(causes).filter((name) => !heads.includes(name));
    const tails = heads.length ? [...sorted(others), ...heads] : [];
    const shape = JSON.stringify([tails, heads]);
    if (shape !== this.#shape) this.#build(tails, heads);
    this.#shape = shape;
    for (const [button, cell] of this.#cells) {
      const isDrawn = causes[cell.tail].includes(cell.head);
      cell.isSelf = indicators[cell.head].includes(cell.tail);
      if (isDrawn === cell.isDrawn) continue;
      cell.isDrawn = isDrawn;
      this.#paint(button, null);
    }
    table.inert = false;
    table.classList.remove("stale");
    this.#describe(this.#described);
  }

  // Start the previews, or bring them up to date with a later verdict on the same text.
  preview(question, verdict) {
    this.#verdict = verdict;
    for (const [button, cell] of this.#cells) {
      if (cell.preview) this.#paint(button, cell.preview);
    }
    if (this.#question) return;
    this.#question = question;
    this.#previewSoon();
  }

  #build(tails, heads) {
    const focused = this.#cells.get(document.activeElement);
    this.#cells.clear();
    const heading = (name, scope) => element("th", { scope, title: name }, name);
    const rows = tails.map((tail) => {
      const cells = heads.map((head) => {
        if (tail === head) return element("td");
        const button = element("button", { tabIndex: -1 });
        this.#cells.set(button, { tail, head });
        return element("td", {}, button);
      });
      const className = tail === heads[0] ? "first-indicator" : "";
      return element("tr", { className }, heading(tail, "row"), ...cells);
    });
    if (heads.length === 1) rows.pop();
    const top = [heading("cause", "col"), ...heads.map((head) => heading(head, "col"))];
    table.replaceChildren(
      element("thead", {}, element("tr", {}, ...(heads.length ? top : []))),
      element("tbody", {}, ...rows),
    );
    this.#fit();
    $("filter").hidden = rows.length <= MANY_ROWS;
    if ($("filter").hidden) $("filter").value = "";
    this.#filter();
    if (focused) table.querySelector("[tabindex='0']")?.focus(); // Its own row may be gone.
    for (const [button, { tail, head }] of this.#cells) {
      if (tail === focused?.tail && head === focused.head) button.focus();
    }
  }

  // Words, if they fit, and otherwise signs.
  #fit() {
    table.classList.add("roomy");
    table.classList.toggle("roomy", table.offsetWidth <= frame.clientWidth);
  }

  #filter() {
    const wanted = $("filter").value.trim().toLowerCase();
    for (const row of table.tBodies[0].rows) {
      row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
    }
    this.#makeTabStop(table.querySelector("tr:not([hidden]) button"));
    this.#previewSoon();
  }

  #makeTabStop(button) {
    table.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    button?.setAttribute("tabindex", 0);
  }

  #move(event) {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    const [down, right] = STEPS[event.key];
    const rows = [...table.tBodies[0].rows].filter((row) => !row.hidden);
    let row = rows.indexOf(event.target.closest("tr"));
    let column = event.target.closest("td").cellIndex;
    for (let cell; (cell = rows[(row += down)]?.cells[(column += right)]); ) {
      const button = cell.querySelector("button");
      if (button) return button.focus();
    }
  }

  // A cell that one lingers on goes to the head of the queue.
  #attend(button) {
    const isWaiting = this.#cells.has(button) && !this.#cells.get(button).preview?.is_last;
    if (isWaiting && button !== this.#described) this.#previewSoon(400);
    this.#describe(button);
  }

  #previewSoon(milliseconds = 60) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#previewVisible(), milliseconds);
  }

  // Only the cells in view are worked out: the one in hand, then the edges, then the rest.
  #previewVisible() {
    if (!this.#question) return;
    this.#work?.abort();
    const view = frame.getBoundingClientRect();
    const isInView = (button) => {
      const { top, bottom, left, right } = button.getBoundingClientRect();
      return bottom > view.top && top < view.bottom && right > view.left && left < view.right;
    };
    const rank = ([button, cell]) => (button === this.#described ? 0 : cell.isDrawn ? 1 : 2);
    const waiting = [...this.#cells]
      .filter(([button, cell]) => !cell.preview?.is_last && isInView(button))
      .sort((a, b) => rank(a) - rank(b));
    if (!waiting.length) return;
    const edges = waiting.map(([, { tail, head, isDrawn }]) => [tail, head, !isDrawn]);
    const buttons = new Map(edges.map((edge, k) => [JSON.stringify(edge), waiting[k][0]]));
    const receive = (part) => {
      if (part.edge) this.#paint(buttons.get(JSON.stringify(part.edge)), part);
      if (part.error) this.#fail(waiting, part.error);
      this.#describe(this.#described);
    };
    this.#work = new AbortController();
    const job = { job: "previews", edges, is_first_urgent: waiting[0][0] === this.#described };
    ask({ ...this.#question, ...job }, receive, this.#work.signal);
  }

  #fail(cells, text) {
    for (const [button, cell] of cells) {
      if (!cell.preview?.is_last) this.#paint(button, { verdict: "failed", text, is_last: true });
    }
    this.#describe(this.#described);
  }

  #paint(button, preview) {
    const cell = this.#cells.get(button);
    cell.preview = preview;
    const verdict = preview?.is_last ? preview.verdict : null;
    const [sign, word] = SIGNS[verdict] ?? ["", "not yet checked"];
    const isVerdict = verdict && !["invalid", "timed-out", "failed"].includes(verdict);
    const action = cell.isDrawn ? "drop" : "add";
    const words = verdict === "invalid" ? `cannot ${action}` : `${action}: ${word}`;
    button.textContent = !verdict ? "…" : table.classList.contains("roomy") ? words : sign;
    const differs = isVerdict && ![verdict, "timed-out"].includes(this.#verdict);
    button.className = differs ? `differs ${verdict}` : "same";
    button.dataset.verdict = verdict ?? "";
    button.ariaPressed = cell.isDrawn;
    button.ariaDisabled = verdict === "invalid";
    button.ariaLabel = `${cell.tail} → ${cell.head}. If ${cell.isDrawn ? "dropped" : "added"}: ${word}`;
  }

  #describe(button) {
    const cell = this.#cells.get(button);
    this.#described = cell ? button : null;
    $("detail").className = cell ? "" : "quiet";
    if (!cell) {
      const isEmpty = this.#shape && !this.#cells.size;
      $("detail").textContent = isEmpty ? "The graph has no indicator, such as R_Y." : HINT;
      return;
    }
    const { preview } = cell;
    let outcome = preview?.is_last ? preview.text : "Checking…";
    if (preview?.verdict === "invalid") outcome = `Not allowed. ${preview.text}`;
    if (preview?.verdict === "timed-out" && preview.is_last) {
      outcome = "The preview ran out of time. A click checks for longer.";
    }
    const edge = `${cell.tail} → ${cell.head}${cell.isSelf ? " (self-censoring)" : ""}`;
    const action = element("b", {}, `${cell.isDrawn ? "Without" : "With"} ${edge}: `);
    $("detail").replaceChildren(action, outcome);
  }
}
