// Calls that must get through, and the banner that says how they are doing.
import { gettext } from "../projects/language.js";
import { button, byId, h } from "./dom.js";

const SLOW_MS = 1500;
const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 8000;

export function tell(kind, ...content) {
  byId("banner").replaceChildren(...(kind ? [h("div", { class: `notice row ${kind}` }, ...content)] : []));
}

/** Repeat a call until the server takes or refuses it. `meanwhile` tells the person what is at stake. */
export async function persist(call, meanwhile = "") {
  let told = false;
  const slow = setTimeout(() => {
    told = true;
    tell("warn", `${gettext("The server is slow to answer.")} ${meanwhile}`);
  }, SLOW_MS);
  for (let wait = FIRST_WAIT_MS; ; wait = Math.min(wait * 2, LONGEST_WAIT_MS)) {
    try {
      const reply = await call().finally(() => clearTimeout(slow));
      if (told) tell();
      return reply;
    } catch (error) {
      told = true;
      if (!error.retryable || !(await waitOut(error, meanwhile, wait))) throw error;
    }
  }
}

/** Resolves to whether to try again. */
function waitOut(error, meanwhile, ms) {
  return new Promise((resolve) => {
    const again = () => resolve(true);
    const remedy = error.signedOut ? h("a", { class: "button small", href: location.href }, gettext("Sign in")) : button(gettext("Try now"), again, "small");
    tell("warn", h("span", {}, `${error.message} ${meanwhile} ${gettext("Trying again…")}`), remedy, button(gettext("Stop trying"), () => resolve(false), "small quiet"));
    setTimeout(again, ms);
    addEventListener("online", again, { once: true });
  });
}
