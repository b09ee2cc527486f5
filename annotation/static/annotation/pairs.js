// An item's two sides, in the order that the server drew. Values stay in the item's own order: only the page turns.
import { h } from "./dom.js";

/** A pairwise question for a page whose sides have changed places. Each label keeps its place, words and key. */
export function turned(question) {
  const labels = question.labels.map((label) => (label.mirror ? { ...label, name: label.mirror } : label));
  return { ...question, labels, swapped: labels.some((label) => label.mirror) };
}

/** `surface(key)` gives the text of a span scheme on that field, which takes the place of a side that has its own. */
export function showPair({ keys, captions, sides }, swapped, surface) {
  const body = (own) => (keys.length > 1 && surface(keys[own])) || Object.assign(h("div"), { innerHTML: sides[own] }); // sanitised by the server
  return showSides(captions, swapped, body);
}

/** `body(own)` makes the side that has that place in the item's own order. */
export function showSides(captions, swapped, body) {
  const side = (own, place) => h("div", { class: "side" }, captions[place] && h("p", { class: "field-label", dir: "auto" }, captions[place]), body(own));
  return h("div", { class: "pair" }, (swapped ? [1, 0] : [0, 1]).map(side));
}
