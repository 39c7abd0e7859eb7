// The page. Each change of the text or of the query starts a round. That aborts every request of
// the last round and takes down what it showed, so no answer outlives the text that it is about.

import { $, ask, askOnce, element, notify, request } from "./common.js";
import { Controls } from "./controls.js";
import { ModelFile, offerCatalog, offerExports } from "./dialogs.js";
import { Editor } from "./editor.js";
import { Grid } from "./grid.js";

const SETTLED = ["identified", "generic", "conditional"];
const LEAST_SCALE = 0.45; // A picture scrolls, where it would otherwise be too small to read.
const TYPING_DELAY = 15; // Milliseconds, as are these.
const ADVICE_DELAY = 250;
const PATIENCE = 400;

let round = new AbortController();
let position = 0; // Which of the model's queries is asked.
let outline = null;
let edits = Promise.resolve();
let waitingEdits = 0;
let file;

const editor = new Editor(startRound);
const grid = new Grid((tail, head, is_wanted) => edit({ job: "edge", tail, head, is_wanted }));
const controls = new Controls({
  onQuery: (wanted) => edit({ job: "query", wanted }),
  onLevels: (name, levels) => edit({ job: "levels", name, levels }),
  onPosition: (chosen) => {
    position = chosen;
    startRound();
  },
});

const current = () => ({ question: { text: editor.text, position }, signal: round.signal });

function later(delay, signal, action) {
  setTimeout(() => signal.aborted || action(), delay);
}

function startRound(isTyped = false) {
  round.abort();
  round = new AbortController();
  const { question, signal } = current();
  file.showState();
  notify("");
  grid.expire();
  if ($("advice").contains(document.activeElement)) $("answer").focus();
  $("suggestions").replaceChildren();
  $("advice-state").textContent = "";
  $("state").textContent = "checking…";
  $("spoken").textContent = "";
  $("picture").classList.add("stale");
  // The old verdict is all but blanked at once, and holds its room for a moment against flicker.
  const verdict = $("verdict");
  verdict.classList.add("stale");
  verdict.inert = true;
  delete verdict.dataset.verdict;
  const glance = new AbortController();
  signal.onabort = () => glance.abort();
  later(PATIENCE, glance.signal, () => {
    showVerdict({ verdict: "timed-out", html: "", is_last: false });
    $("advice").hidden = true;
  });
  const askForGlance = () => {
    const receive = (part) => part.error || show(part, question, signal);
    ask({ ...question, job: "glance" }, receive, glance.signal);
  };
  const receive = (part) => {
    if (part.outline) later(PATIENCE, glance.signal, askForGlance);
    if (part.verdict || part.error) glance.abort();
    show(part, question, signal);
  };
  const check = () => ask({ ...question, job: "check" }, receive, signal);
  if (isTyped) later(TYPING_DELAY, signal, check);
  else check();
}

function show(part, question, signal) {
  if (part.outline) {
    ({ outline } = part);
    position %= outline.queries.length;
    editor.unmark();
    grid.show(outline);
    if (!waitingEdits) controls.show(outline, position);
  } else if (part.stage) {
    $("state").textContent = `checking: ${part.stage[0].toLowerCase()}${part.stage.slice(1)}…`;
  } else if (part.verdict) {
    showVerdict(part);
    grid.preview(question, part.verdict);
    $("advice").hidden = !part.is_last || SETTLED.includes(part.verdict);
    if (!$("advice").hidden) {
      $("advice-state").textContent = "searching…";
      later(ADVICE_DELAY, signal, () => advise(question, signal));
    }
  } else if (part.picture) {
    $("picture").innerHTML = part.picture;
    const svg = $("picture").querySelector("svg");
    svg?.style.setProperty("min-width", `${LEAST_SCALE * svg.getAttribute("width")}px`);
    svg?.style.setProperty("min-height", `${LEAST_SCALE * svg.getAttribute("height")}px`);
    $("picture").classList.remove("stale");
    $("graph-state").textContent = "";
  } else if (part.error) {
    showError(part);
  }
}

// The HTML comes from the document model, which escapes users' text.
function showVerdict({ verdict, html, is_last: isLast }) {
  const isPartial = verdict === "timed-out";
  const panel = $("verdict");
  panel.innerHTML = html;
  if (isPartial) {
    const state = isLast
      ? "Time ran out. The command symident check --timeout can allow more."
      : "Still checking.";
    const found = html ? "At least this much holds:" : "";
    panel.prepend(element("p", { className: "quiet" }, `${state} ${found}`));
  }
  panel.className = isPartial ? "symident partial" : "symident";
  panel.inert = false;
  panel.dataset.verdict = verdict;
  $("state").textContent = !isLast ? "checking…" : isPartial ? "time ran out" : "";
  const label = isPartial ? "" : panel.querySelector(".tag").textContent.replace(/:$/, "");
  $("spoken").textContent = label;
}

function showError({ error, place }) {
  const isUnread = $("grid").classList.contains("stale");
  editor.mark(error, place);
  if (isUnread) {
    grid.disable();
    $("controls").disabled = true;
  } else {
    grid.giveUp(error);
  }
  const isOld = $("picture").classList.contains("stale") && $("picture").hasChildNodes();
  $("graph-state").textContent = isOld ? "the last good picture" : "";
  $("state").textContent = "";
  $("spoken").textContent = error;
  $("advice").hidden = true;
  const panel = $("verdict");
  panel.replaceChildren(element("p", { className: "quiet" }, "None yet: see the message under the text."));
  panel.className = "symident";
  panel.inert = false;
  panel.dataset.verdict = "none";
}

function advise(question, signal) {
  const item = ({ change, caveats, verdict, text, remark }) => {
    const onclick = () => {
      if (signal.aborted) return;
      editor.replace(text);
      notify(`Applied: ${change}. ${remark}`);
    };
    const tag = element("span", { className: `tag ${verdict}` }, verdict);
    return element(
      "li",
      {},
      element("b", {}, `${change}.`),
      element("button", { onclick, ariaLabel: `Apply: ${change}` }, "Apply"),
      element("p", { className: "quiet" }, "Gives ", tag, `. ${caveats}`),
    );
  };
  // A suggestion keeps its place once it is listed, so that none moves from under the pointer.
  const listed = new Set();
  const receive = ({ suggestions = [], error, is_last: isLast, timed_out: isCut }) => {
    for (const suggestion of suggestions.filter(({ change }) => !listed.has(change))) {
      listed.add(suggestion.change);
      $("suggestions").append(item(suggestion));
    }
    const ending = isCut ? "time ran out; there may be more" : listed.size ? "" : "none found";
    $("advice-state").textContent = error ?? (isLast ? ending : "searching…");
  };
  ask({ ...question, job: "suggest" }, receive, signal);
}

// Edits take turns. Each is made to the text as it then is, and is dropped if that changes.
function edit(job) {
  waitingEdits++;
  edits = edits.then(async () => {
    const { question, signal } = current();
    const answer = await askOnce({ ...question, ...job }, signal);
    waitingEdits--;
    if (signal.aborted) return notify("The text changed first, so that edit was not made.");
    if (answer.error || answer.text === editor.text) controls.show(outline, position);
    if (answer.error) return notify(`Not changed. ${answer.error}`, true);
    editor.replace(answer.text);
    notify(answer.remark);
  });
}

function onKey(event) {
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") document.querySelector(".large .enlarge")?.click();
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return;
  const key = event.key.toLowerCase();
  if (!["s", "z", "y"].includes(key) || (key !== "s" && event.target === $("filter"))) return;
  event.preventDefault();
  if (key === "s") file.save();
  else if (key === "y" || event.shiftKey) editor.redo();
  else editor.undo();
}

try {
  const opened = await (await request("file")).json();
  file = new ModelFile(editor, opened);
  editor.open(opened.text);
  offerExports(file, current);
  offerCatalog(({ name, text }) => {
    position = 0;
    editor.replace(text);
    notify(`Started from ${name}. Undo goes back.`);
  });
  addEventListener("keydown", onKey);
  for (const button of document.querySelectorAll(".enlarge")) {
    button.onclick = () => {
      const isLarge = button.closest("section").classList.toggle("large");
      button.textContent = isLarge ? "Shrink" : "Enlarge";
    };
  }
} catch (error) {
  notify(error.message, true);
}
