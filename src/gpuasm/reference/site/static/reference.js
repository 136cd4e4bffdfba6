// Search, and the lighting of a field with its bits. The pages read without either.
"use strict";

const SHOWN_RESULTS = 40;

// Targets with one table share their pages, so only the folder tells which one the reader chose.
function nameTarget() {
  const link = document.getElementById("target");
  const folder = location.pathname.split("/").at(-2);
  if (link.dataset.targets.split(" ").includes(folder)) link.textContent = folder;
}

function light(element) {
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  const source = element?.closest?.("[data-f]");
  if (!source?.dataset.f) return;
  const fields = source.dataset.f.split(" ");
  for (const other of source.closest("section").querySelectorAll("[data-f]")) {
    if (other.dataset.f.split(" ").some((field) => fields.includes(field))) other.classList.add("lit");
  }
}

// How well a mnemonic's row fits one word: its rank (lower is better), why, and the form to go to.
function match([mnemonic, summary, keys, modifiers, opcodes], word) {
  const name = mnemonic.toLowerCase();
  const key = keys.findIndex((each) => each.toLowerCase() === word);
  const opcode = word.replace(/^(0x)?0*(?=.)/, "");
  const modifier = Object.keys(modifiers).find((each) => [word, `.${word}`].includes(each.toLowerCase()));
  if (name === word) return { rank: 0 };
  if (key >= 0) return { rank: 0, why: keys[key], form: key };
  if (name.startsWith(word)) return { rank: 1 };
  if (modifier) return { rank: 2, why: modifier, form: modifiers[modifier] };
  if (Object.hasOwn(opcodes, opcode) && /\d/.test(word)) return { rank: 2, why: `opcode 0x${opcode}`, form: opcodes[opcode] };
  if (name.includes(word)) return { rank: 3 };
  return word.length > 2 && summary.toLowerCase().includes(word) ? { rank: 4 } : null;
}

// Every word must fit. `IMAD.WIDE` is two words, unless it is a key.
function find(query) {
  const whole = query.trim().toLowerCase();
  const words = whole.split(/\s+|(?=\.)/).filter(Boolean);
  const found = [];
  for (const row of words.length ? window.MNEMONICS : []) {
    const exact = words.length > 1 && match(row, whole);
    const matches = exact ? [exact] : words.map((word) => match(row, word));
    if (matches.every(Boolean)) found.push({ row, matches, rank: matches.reduce((sum, each) => sum + each.rank, 0) });
  }
  return found.sort((a, b) => a.rank - b.rank || a.row[0].length - b.row[0].length);
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function option({ row: [mnemonic, summary, keys], matches }, position) {
  const reasons = matches.filter((each) => each.why);
  const link = element("a", "");
  link.href = `${mnemonic}.html${reasons.length ? `#${encodeURIComponent(keys[reasons.at(-1).form])}` : ""}`;
  link.id = `result-${position}`;
  link.tabIndex = -1;
  link.setAttribute("role", "option");
  link.append(element("code", mnemonic), " ", reasons.map((each) => each.why).join(" "), element("small", summary));
  return link;
}

function startSearch() {
  const box = document.getElementById("search");
  const input = box.querySelector("input");
  const results = document.getElementById("results");
  let options = [];
  let selected = 0;
  let loading = null;

  function open(isOpen) {
    results.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
  }

  function select(position) {
    selected = (position + options.length) % options.length;
    options.forEach((each, at) => each.setAttribute("aria-selected", at === selected));
    input.setAttribute("aria-activedescendant", options[selected]?.id ?? "");
    options[selected]?.scrollIntoView({ block: "nearest" });
  }

  async function update() {
    loading ??= new Promise((onload) => {
      document.head.append(Object.assign(document.createElement("script"), { src: "search.js", onload }));
    });
    await loading;
    const found = find(input.value);
    const more = found.length - SHOWN_RESULTS;
    options = found.slice(0, SHOWN_RESULTS).map(option);
    results.replaceChildren(...options);
    if (more > 0 || !found.length) results.append(element("p", more > 0 ? `${more} more; add a word` : "Nothing fits"));
    open(input.value.trim() !== "");
    select(0);
  }

  input.addEventListener("focus", update);
  input.addEventListener("input", update);
  input.addEventListener("keydown", async (event) => {
    if (event.key === "Escape" || event.key === "Tab") open(false);
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      select(selected + (event.key === "ArrowDown" ? 1 : -1));
    }
    if (event.key === "Enter") {
      await loading;
      options[selected]?.click();
    }
  });
  document.addEventListener("click", (event) => event.target === input || open(false));
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    input.select();
    input.focus();
  });
  box.hidden = false;
}

nameTarget();
startSearch();
document.addEventListener("pointerover", (event) => light(event.target));
document.addEventListener("focusin", (event) => light(event.target));
