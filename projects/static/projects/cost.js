// Keeps the cost on a start's page in step with its fields. Without this script, a button asks for the new cost.
const PAUSE_MS = 300;
const button = document.querySelector("button[name=recount]");
const { form } = button;
let timer, latest;

async function recount() {
  const body = (latest = new FormData(form, button));
  const reply = await fetch(location.href, { method: "POST", body, redirect: "error" });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("cost");
  if (body === latest) document.getElementById("cost").replaceChildren(...fresh.childNodes);
}

function recountSoon() {
  clearTimeout(timer);
  timer = setTimeout(() => recount().catch(() => (button.hidden = false)), PAUSE_MS);
}

button.hidden = true;
// Other fields depend on the question and the model, so those two bring the whole page anew.
form.addEventListener("input", ({ target }) => (["scheme", "model"].includes(target.name) ? button.click() : recountSoon()));
recountSoon(); // a field may have changed before this ran, or the browser may have restored it
