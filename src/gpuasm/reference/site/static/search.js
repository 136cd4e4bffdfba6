// Finds forms for what a reader types or pastes. `search.py` writes the index.
"use strict";

// How a word fits a form, best first.
const [EXACT, PTX, STARTS, MODIFIER, INSIDE, SUMMARY] = [0, 1, 2, 3, 4, 5];
const ENCODING = /(_e32|_e64)?(_dpp|_sdwa)?$/;
// What listings put around an instruction: comments, an address with bytes, a label, scheduling and a guard.
const AROUND = [/\/\*.*?(\*\/|$)/g, /(;|\/\/).*/, /^\s*[\w.$]+:(\s+([\da-f]{2}|[\da-f]{8})\b)*\s+(?=[[@]|[sv]_|\w+\s)/, /^\s*\[[^\]]*\]/, /^\s*@!?%?\w+/];
const OPERAND = /^[-!|~%`[{]|^(u?[rp](\d+|z|t)|s?b\d+|[vsa]\d+|\d[\w.]*)\b|^(cx?|desc|[vsa])\[/;

function readIndex({ lists, rows }) {
  const words = lists.map((list) => list.split(" ").filter(Boolean));
  const sets = words.map((list) => new Set(list));
  return rows.map(([mnemonic, summary, ptx, forms]) => ({
    mnemonic,
    summary,
    ptx,
    name: mnemonic.toLowerCase(),
    stem: mnemonic.toLowerCase().replace(ENCODING, ""),
    meaning: summary.toLowerCase(),
    forms: forms.map(([on, key, opcode, classes, constant, all]) => (
      { on, key: mnemonic + key, opcode, classes: words[classes], constant: words[constant], words: sets[all] }
    )),
  }));
}

// The PTX name of a row that a word starts with, or that starts with the word. Longer ones fit better.
function fitPtx(row, word) {
  const parts = word.split(/\.|::/);
  let best = null;
  for (const name of row.ptx) {
    const own = name.split(".");
    const shared = own.filter((part) => parts.includes(part)).length;
    const fits = own[0] === parts[0] && (shared === own.length || shared === parts.length);
    const rank = PTX + (1 + own.length - shared) / (10 * shared * shared);
    if (fits && !(best?.rank < rank)) best = { rank, why: `PTX ${name}` };
  }
  return best;
}

function fitName(row, word) {
  if (row.name === word || row.stem === word) return { rank: EXACT };
  return fitPtx(row, word) ?? (row.name.startsWith(word) ? { rank: STARTS } : null);
}

function fitModifier(form, word) {
  const name = word.replace(/^\.|[:(].*/g, "");
  if (form.words.has(name)) return { rank: MODIFIER, why: word, name };
  if (!name.startsWith("sr_")) return null;
  const register = [...form.words].find((each) => each.startsWith(name));
  return register ? { rank: MODIFIER, why: register } : null;
}

function fitOpcode(form, word) {
  const number = /^(0x)?[\da-f]+$/.test(word) && /\d/.test(word) ? parseInt(word, 16) : NaN;
  const fits = form.opcode !== null && [form.opcode, form.opcode & 0xfff].includes(number);
  return fits ? { rank: MODIFIER, why: `opcode 0x${number.toString(16)}` } : null;
}

function fitLoosely(row, word) {
  if (row.name.includes(word)) return { rank: INSIDE };
  return word.length > 2 && row.meaning.includes(word) ? { rank: SUMMARY } : null;
}

// A list of fits, or null. `IMAD.WIDE.U32` is three words, unless it fits as a whole.
function fitWord(row, form, word) {
  if (word.length > row.name.length && form.key.toLowerCase() === word) return [{ rank: EXACT, why: form.key }];
  const [head, ...modifiers] = word.replace(/\.$/, "").split(/(?=\.)/);
  const parts = [fitName(row, head) ?? fitModifier(form, head), ...modifiers.map((each) => fitModifier(form, each))];
  const apart = head !== word && parts.every(Boolean) ? parts : null;
  if (apart && head === row.name) return apart; // `SHFL.BFLY` is SASS, though PTX has it too
  const whole = fitName(row, word) ?? fitModifier(form, word) ?? fitOpcode(form, word) ?? fitLoosely(row, word);
  return whole ? [whole] : apart;
}

// The class of a SASS operand, as a key spells it.
function sassClass(text) {
  const bare = text.replace(/^[-!|~]+|\s/g, "");
  if (/^`|^(0x[\da-f]+)$/.test(bare)) return "I";
  if (/^(\+|\d+(\.\d*)?(e[-+]?\d+)?$|inf|[qs]nan)/.test(bare)) return "F";
  if (bare.includes("[")) {
    return bare.replace(/\.\w+/g, "").replace(/-?0x[\da-f]+/g, "I").replace(/\b(u?r)(\d+|z)/g, (_, file) => file.toUpperCase());
  }
  if (bare.startsWith("{")) return "SET";
  return bare.match(/^(sr(?=[_z\d])|u?pr\b|u?[rp](?=\d|z|t)|s?b(?=\d))/)?.[0].toUpperCase() ?? "NAME";
}

// Addresses are of one form whichever of their register and offset print.
function mode(operandClass) {
  return operandClass.replace(/\[[^\]]*\]$/, (sum) => (sum.includes("UR") ? "[UR]" : "[]"));
}

// How far the operands of a pasted line are from those of a form.
function distance(row, form, rest) {
  const operands = rest.replace(/\{.*?\}|\[[^\]]*,[^\]]*\]|\(.*?\)/g, (list) => list.replaceAll(",", " ")).split(",");
  const isSass = row.name !== row.mnemonic;
  const differs = (own, at) => {
    const given = (operands[at] ?? "").trim();
    return isSass ? mode(own) !== mode(sassClass(given)) : (own === "off") !== /^off\b/.test(given);
  };
  const names = isSass ? [] : rest.match(/[a-z]\w+/g) ?? [];
  const known = names.filter((name) => form.words.has(name)).length;
  const second = rest.includes("::") ? 1 : 0;
  return form.classes.filter(differs).length + Math.abs(operands.length + second - form.classes.length) - 2 * known;
}

// An instruction with operands is split into its first word and the rest. All else is a list of words.
function readQuery(rows, query) {
  const line = AROUND.reduce((text, pattern) => text.replace(pattern, " "), query.toLowerCase()).trim();
  const [, head = "", rest = ""] = line.match(/^(\S+)\s+(.*)/s) ?? [];
  const stem = head.split(".")[0];
  const isLine = rest.includes(",") || OPERAND.test(rest);
  if (isLine && rows.some((row) => row.name === stem || row.stem === stem || fitPtx(row, head))) return { words: [head], rest };
  return { words: line.split(/\s+/).filter(Boolean), rest: "" };
}

function fitForm(row, form, { words, rest }) {
  const fits = [];
  for (const word of words) {
    const own = fitWord(row, form, word);
    if (!own || (rest && own[0].rank >= STARTS)) return null;
    fits.push(...own);
  }
  const untyped = form.constant.filter((name) => !fits.some((fit) => fit.name === name)).length;
  const reasons = fits.filter((fit) => fit.why).map((fit) => fit.why);
  const isPtx = reasons[0]?.startsWith("PTX");
  const misfit = untyped + (rest && !isPtx ? distance(row, form, rest) : 0);
  const rank = fits.reduce((sum, fit) => sum + fit.rank, 0);
  return { row, form, rank, misfit, reasons, isPrecise: !isPtx && Boolean(rest || reasons.length) };
}

// For each mnemonic that fits, its best form and the families that have a form that fits. Those that the
// family `here` has come first.
function search(rows, query, here) {
  const typed = readQuery(rows, query);
  const found = [];
  for (const row of typed.words.length ? rows : []) {
    const fitting = row.forms.map((form) => fitForm(row, form, typed)).filter(Boolean);
    for (const each of fitting) each.isAway = Boolean(here) && !each.form.on.includes(here);
    const best = fitting.sort((a, b) => a.isAway - b.isAway || a.rank - b.rank || a.misfit - b.misfit)[0];
    if (!best) continue;
    const alike = fitting.filter((each) => !best.isPrecise || each.form.key === best.form.key);
    found.push({ ...best, on: alike.map((each) => each.form.on).join("") });
  }
  const closeness = (each) => (typed.rest ? each.misfit : 0);
  // Short names are the common ones, apart from AMD's `v_nop`, its hundreds of comparisons and its usual encoding.
  const length = ({ row: { name } }) => name.length + (/^v_(cmp|nop)/.test(name) ? 12 : 0) - (name.endsWith("_e32") ? 3.5 : 0);
  return found.sort((a, b) => a.isAway - b.isAway || a.rank - b.rank || closeness(a) - closeness(b) || length(a) - length(b));
}
