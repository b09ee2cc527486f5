// Makes part of the page like a fresh copy of it, touching only what differs. So the focus, a selection, each
// scroll position and each open fold stay as they are.

// Attributes that the person or a script sets, and the server knows nothing of.
const OWN_ATTRIBUTES = ["open", "tabindex", "data-stacked", "data-heading", "data-size"];
const KEPT = "[data-kept], noscript, [name=csrfmiddlewaretoken]";
const FIELD = "input, textarea, select";

const typedInto = new Set();
document.addEventListener("input", ({ target }) => typedInto.add(target));

/** The forms in use, with their cards: text that is typed must stay beside the item that it is about. */
function blocksInUse() {
  const fields = [...typedInto, document.activeElement].filter((each) => each?.isConnected && each.matches(FIELD));
  return fields.flatMap((field) => [field.closest(".card, tr") ?? field, field.form ?? field]);
}

const kindOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;

/** What tells a node from its siblings. A row or a card goes by its heading or its first link. */
function keyOf(node) {
  if (!(node instanceof Element) || node.getAttribute("id")) return kindOf(node);
  const name = node.matches("tr, li, .card, details") && node.querySelector("h2, h3, summary, a[href]");
  return [kindOf(node), node.classList[0], name ? (name.getAttribute("href") ?? name.textContent) : ""].join(" ");
}

function copyAttributes(element, fresh) {
  for (const name of new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

function morphChildren(parent, fresh, inUse) {
  const holdsWork = (node) => inUse.some((block) => node.contains(block));
  const drop = (nodes) => nodes.filter((node) => !holdsWork(node)).forEach((node) => node.remove());
  // Text has no key, and takes the place of whatever text comes next.
  const keys = (node) => [...node.childNodes].map((child) => ({ child, key: child instanceof Element && keyOf(child) }));
  const [waiting, wanted] = [keys(parent), keys(fresh)];
  const wantedKeys = new Set(wanted.map(({ key }) => key));
  for (const { child, key } of wanted) {
    let place = key ? waiting.findIndex((old) => old.key === key) : -1;
    const [next] = waiting;
    const spare = next && !(next.key && wantedKeys.has(next.key)) && !inUse.includes(next.child);
    if (place < 0 && spare && kindOf(next.child) === kindOf(child) && !next.child.matches?.(KEPT)) place = 0;
    if (place < 0) {
      parent.insertBefore(child, next?.child ?? null);
      continue;
    }
    drop(waiting.splice(0, place).map((old) => old.child));
    morphNode(waiting.shift().child, child, inUse);
  }
  drop(waiting.map((old) => old.child));
}

function morphNode(node, fresh, inUse) {
  if (inUse.includes(node) || node.matches?.(KEPT)) return;
  if (!(node instanceof Element)) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
  } else if (node.becomeLike) {
    node.becomeLike(fresh);
  } else {
    copyAttributes(node, fresh);
    morphChildren(node, fresh, inUse);
  }
}

export function morph(part, fresh) {
  morphNode(part, fresh, blocksInUse());
}
