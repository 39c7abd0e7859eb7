// Menus for the query and the levels, for those who do not know the syntax.

import { $, element, sorted } from "./common.js";

// Each kind: its words, how it is written, and the word before its second variable.
const KINDS = {
  target: ["Joint law of the variables", () => "target"],
  full: ["Joint law with the indicators", () => "full"],
  parameters: ["Every parameter", () => "parameters"],
  law: ["Law of", (y) => `P(${y})`],
  mean: ["Mean of", (y) => `E[${y}]`],
  conditional: ["Conditional law of", (y, x) => `P(${y} | ${x})`, "given"],
  odds: ["Odds ratio of", (y, x) => `OR(${y}, ${x})`, "and"],
  effect: ["Causal effect on", (y, x) => `P(${y} | do(${x}))`, "of"],
};
const COUNTS = [2, 3, 4, 5, 6, 7, 8, 9, 10];

const quoted = (name) => (/^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) ? name : `\`${name}\``);
const unspaced = (text) => text.replace(/\s/g, "");

// A menu is refilled only if its options differ, so that an open one stays open.
function fill(menu, options, value) {
  const listed = JSON.stringify(options);
  if (menu.dataset.options !== listed) {
    menu.replaceChildren(...options.map(([key, label]) => new Option(label, key)));
  }
  menu.dataset.options = listed;
  menu.value = value;
}

export class Controls {
  #variables = [];
  #menus = new Map();

  constructor({ onQuery, onPosition, onLevels }) {
    this.onLevels = onLevels;
    $("position").onchange = ({ target }) => onPosition(target.selectedIndex);
    for (const id of ["kind", "outcome", "other"]) {
      $(id).onchange = () => {
        const [kind, y] = [KINDS[$("kind").value], $("outcome").value];
        const x = $("other").value === y ? this.#variables.find((v) => v !== y) : $("other").value;
        if (kind) onQuery(kind[1](quoted(y), quoted(x ?? "")));
      };
    }
  }

  show(outline, position) {
    $("controls").disabled = false;
    this.#variables = sorted(outline.variables);
    fill($("position"), outline.queries.map((query, k) => [k, `${k + 1}. ${query}`]), position);
    $("position").hidden = outline.queries.length < 2;
    this.#showQuery(outline, outline.queries[position]);
    this.#showLevels(outline.levels);
  }

  #showQuery(outline, query) {
    const names = this.#variables;
    const hidden = Object.values(outline.indicators).flat();
    const usual = names.findLast((name) => hidden.includes(name)) ?? names[0];
    const [kind, y = usual, x = names.find((name) => name !== y)] = this.#recognise(query);
    const kinds = Object.entries(KINDS)
      .filter(([key]) => key !== "parameters" || outline.has_parameters || key === kind)
      .filter(([, [, write]]) => write.length <= names.length)
      .map(([key, [label]]) => [key, label]);
    fill($("kind"), kind ? kinds : [["", query], ...kinds], kind);
    fill($("outcome"), names.map((name) => [name, name]), y);
    fill($("other"), names.filter((name) => name !== y).map((name) => [name, name]), x);
    const needed = KINDS[kind]?.[1].length ?? 0;
    $("outcome").hidden = needed < 1;
    $("other").hidden = $("joiner").hidden = needed < 2;
    $("joiner").textContent = KINDS[kind]?.[2] ?? "";
  }

  #recognise(query) {
    const names = this.#variables.filter((name) => query.includes(name));
    const choices = [[], ...names.flatMap((y) => [[y], ...names.map((x) => [y, x])])];
    for (const [kind, [, write]] of Object.entries(KINDS)) {
      const isMeant = (chosen) =>
        chosen.length === write.length && unspaced(write(...chosen.map(quoted))) === unspaced(query);
      const chosen = choices.find(isMeant);
      if (chosen) return [kind, ...chosen];
    }
    return [""];
  }

  #showLevels(levels) {
    const names = sorted(Object.keys(levels));
    if (JSON.stringify(names) !== JSON.stringify([...this.#menus.keys()])) {
      this.#menus = new Map(names.map((name) => [name, this.#menu(name)]));
      const labels = [...this.#menus].map(([name, menu]) =>
        element("label", { title: name }, element("span", {}, name), menu));
      $("levels").replaceChildren(...labels);
    }
    for (const [name, menu] of this.#menus) {
      const spaces = [...new Set([null, ...COUNTS, "continuous", levels[name]])];
      const options = spaces.map((space) => [JSON.stringify(space), String(space ?? "any")]);
      fill(menu, options, JSON.stringify(levels[name]));
    }
  }

  #menu(name) {
    const onchange = ({ target }) => this.onLevels(name, JSON.parse(target.value));
    return element("select", { onchange, ariaLabel: `Levels of ${name}` });
  }
}
