// What a key press means, whatever the keyboard's layout.

const NOT_TYPED_INTO = ["checkbox", "radio", "range", "button", "submit"];

/** Whether the key belongs to a text box or a menu. */
export function isTyping({ target, isComposing }) {
  return isComposing || (target.matches("input, textarea, select") && !NOT_TYPED_INTO.includes(target.type));
}

/** "a", "1", "?", "Enter", "Ctrl+z" and so on. Command counts as Ctrl. */
export function keyName(event) {
  let key = event.key ?? "";
  // On an Arabic or Russian layout, the key in Q's place still means "q".
  const place = /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  if (place && /[^\x20-\x7e]/.test(key)) key = place;
  if (key.length === 1) key = key.toLowerCase();
  return (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + (event.altKey ? "Alt+" : "") + key;
}
