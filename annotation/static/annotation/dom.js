/** Make an element. Strings among the children are always text, never markup. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
export const keyHint = (key) => key && h("kbd", { "aria-hidden": "true" }, key.replace(/\b[a-z]$/, (letter) => letter.toUpperCase()));
export const button = (title, onclick, kind = "", key = "") => h("button", { type: "button", class: kind, onclick }, title, keyHint(key));

/** The direction of most letters, as in annotation/display.py. */
export function direction(text) {
  const letters = text.slice(0, 2000).match(/\p{L}/gu) ?? [];
  const rightToLeft = letters.filter((letter) => /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]/.test(letter));
  return rightToLeft.length * 2 > letters.length ? "rtl" : "ltr";
}

export const hashOf = (text) => [...text].reduce((hash, letter) => Math.imul(hash ^ (hash >>> 15) ^ letter.codePointAt(0), 0x9e3779b1), 1);
