// The search box, the switch between targets, and the lighting of a field. The pages read without these.
"use strict";

const SHOWN_RESULTS = 40;
const NAMED_TARGETS = 6;
const root = new URL(".", document.getElementById("home").href);
const query = new URLSearchParams(location.search);
const isTarget = (name) => Object.hasOwn(TARGETS, name);
// Targets with one table share their pages, so only the address tells which one the reader chose.
const here = [query.get("target"), location.pathname.split("/").at(-2)].find(isTarget);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function address(target, page, key) {
  return `${root}${target}/${encodeURIComponent(page)}.html${key ? `#${encodeURIComponent(key)}` : ""}`;
}

function targetsOf(letters) {
  return Object.keys(TARGETS).filter((name) => letters.includes(TARGETS[name]));
}

function light(source) {
  for (const lit of document.querySelectorAll(".lit")) lit.classList.remove("lit");
  const marked = source?.closest?.("[data-f]");
  if (!marked?.dataset.f) return;
  const fields = marked.dataset.f.split(" ");
  for (const other of marked.closest("section").querySelectorAll("[data-f]")) {
    if (other.dataset.f.split(" ").some((field) => fields.includes(field))) other.classList.add("lit");
  }
}

// Switching targets.

// The form that is linked to or, once the reader has scrolled on, the one at the top of the window.
function formInView() {
  const isInView = (each) => each.getBoundingClientRect().bottom > 150 && each.getBoundingClientRect().top < innerHeight;
  const linked = document.querySelector("[data-on]:target");
  if (linked && (scrollY === 0 || isInView(linked))) return linked;
  return scrollY > 0 ? [...document.querySelectorAll("section[data-on]")].find(isInView) : null;
}

function fillSwitcher(switcher) {
  const { page, on, key, formOn } = { key: formInView()?.id, formOn: formInView()?.dataset.on, ...switcher.dataset };
  const vendor = (name) => name.startsWith("sm_");
  const links = Object.keys(TARGETS).filter((name) => vendor(name) === vendor(here)).map((name) => {
    const link = element("a", { href: address(name, page, key) }, name);
    if (name === here) link.setAttribute("aria-current", "page");
    if (!on.includes(TARGETS[name])) {
      const from = new URLSearchParams({ absent: page, from: here });
      Object.assign(link, { href: `${address(name, "index")}?${from}`, className: "absent", title: `has no ${page}` });
    } else if (formOn && !formOn.includes(TARGETS[name])) {
      Object.assign(link, { className: "partial", title: `has ${page}, but not ${key}` });
    }
    return link;
  });
  const legend = [["absent", `Struck out: no ${page}.`], ["partial", `Dashed: not the form ${key}.`]]
    .filter(([kind]) => links.some((link) => link.className === kind))
    .map(([, text]) => element("small", {}, text));
  switcher.querySelector("p").replaceChildren(...links.flatMap((link) => [link, " "]), ...legend);
}

function startSwitcher() {
  const switcher = document.getElementById("switcher");
  Object.assign(document.getElementById("target"), { textContent: here, href: address(here, "index") });
  fillSwitcher(switcher);
  switcher.querySelector("summary").addEventListener("click", () => fillSwitcher(switcher));
  document.addEventListener("click", (event) => switcher.contains(event.target) || (switcher.open = false));
  addEventListener("pagehide", () => (switcher.open = false));
}

function tellOfAbsence() {
  const [page, from] = [query.get("absent"), query.get("from")];
  if (!page || !isTarget(from)) return;
  const back = element("a", { href: address(from, page) }, `Back to it on ${from}`);
  document.querySelector("h1").after(element("p", { className: "notice" }, `${here} has no `, element("code", {}, page), ". ", back));
}

// A page of values serves many instructions, so the link to it names the one that it is opened for.

function markValueLinks() {
  const { page, on } = document.getElementById("switcher").dataset;
  for (const link of document.querySelectorAll("a[data-field]")) {
    const form = link.closest("section");
    link.search = new URLSearchParams({ target: here, page, key: form.id, field: link.dataset.field, on, formOn: form.dataset.on });
  }
}

function nameValues() {
  const [page, key, field, on, formOn] = ["page", "key", "field", "on", "formOn"].map((name) => query.get(name) ?? "");
  document.title = document.getElementById("subject").textContent = `${field} of ${page}`;
  Object.assign(document.getElementById("back"), { href: address(here, page, key), textContent: `Back to ${key}`, hidden: false });
  Object.assign(document.getElementById("switcher").dataset, { page, key, on, formOn });
  document.getElementById("crumbs").hidden = document.getElementById("switcher").hidden = false;
}

// Searching.

// It leads to this target if it can, and else to the newest that has the form.
function option({ row, form, reasons, isPrecise, isAway, on }, position) {
  const targets = targetsOf(on);
  const target = here && !isAway ? here : targets.findLast((name) => !name.includes("generic")) ?? targets.at(-1);
  const named = targets.length > NAMED_TARGETS ? [targets[0], "\u2026", target] : targets;
  const where = target === here ? "" : `${here ? "only " : ""}on ${named.join(" ")}`;
  const why = reasons.map((each) => (row.name === row.mnemonic || /^(PTX|opcode) |_.*[A-Z]/.test(each) ? each : each.toUpperCase().replace(/(?<=\d)X(?=\d)/g, "x")));
  const href = address(target, row.mnemonic, isPrecise ? form.key : "");
  const parts = [element("code", {}, row.mnemonic), ` ${why.join(" ")} `, element("em", {}, where), element("small", {}, row.summary)];
  const link = element("a", { href, id: `result-${position}`, tabIndex: -1 }, ...parts);
  link.setAttribute("role", "option");
  return link;
}

function loadIndex() {
  return new Promise((resolve) => {
    document.head.append(element("script", { src: `${root}index.js`, onload: () => resolve(readIndex(window.INDEX)) }));
  });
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
    loading ??= loadIndex();
    const rows = await loading;
    const found = search(rows, input.value, TARGETS[here]);
    const more = found.length - SHOWN_RESULTS;
    options = found.slice(0, SHOWN_RESULTS).map(option);
    results.replaceChildren(...options);
    if (more > 0 || !found.length) results.append(element("p", {}, more > 0 ? `${more} more; add a word` : "Nothing fits"));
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

startSearch();
if (here) {
  if (document.getElementById("back")) nameValues();
  startSwitcher();
  markValueLinks();
  tellOfAbsence();
}
document.addEventListener("pointerover", (event) => light(event.target));
document.addEventListener("focusin", (event) => light(event.target));
