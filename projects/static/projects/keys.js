// Names for key presses, whatever the keyboard's layout.

const NOT_TYPED_INTO = ["checkbox", "radio", "range", "button", "submit"];

/** Whether the key belongs to a text box or a menu. */
export function isTyping({ target, isComposing }) {
  return isComposing || (target.matches("input, textarea, select") && !NOT_TYPED_INTO.includes(target.type));
}

const SIGNS = { BracketLeft: "[", BracketRight: "]", Comma: ",", Period: "." };

/** The character that a US keyboard has in this key's place, unless the layout has put another Latin letter there. */
function byPlace({ key, code, shiftKey }) {
  if (/^[a-z0-9]$/i.test(key)) return null;
  if (shiftKey) return code === "Slash" ? "?" : key > "~" && /^Key(.)$/.exec(code)?.[1];
  return SIGNS[code] ?? /^(?:Key|Digit)(.)$/.exec(code)?.[1];
}

/**
 * The names that a press may have, such as "a", "?", "Enter" or "Ctrl+z": what it types, and then what its place
 * means. So "&" on a French keyboard is also "1", and "ض" on an Arabic one "q". Command counts as Ctrl.
 */
export function keyNames(event) {
  const { key = "", altKey, ctrlKey, metaKey } = event;
  const held = (ctrlKey || metaKey ? "Ctrl+" : "") + (altKey ? "Alt+" : "");
  const named = (name) => held + (name.length === 1 ? name.toLowerCase() : name);
  // Option and AltGr only serve to type some signs, such as "[" on a German keyboard.
  const typedSign = altKey && !metaKey && /^[[\]{}@\\|~#]$/.test(key);
  const place = !(event.getModifierState?.("AltGraph") && !altKey) && byPlace(event);
  return [typedSign ? key : named(key), ...(place ? [named(place)] : [])];
}
