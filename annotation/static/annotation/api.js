// The page's calls to the project's API.
import { gettext } from "../projects/language.js";

const TIMEOUT_MS = 15000;

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status; // 0 when no reply came
  }

  /** Nobody is signed in now, or somebody else is. */
  get signedOut() {
    return this.status === 401;
  }

  /** Whether the same call may succeed later. */
  get retryable() {
    return this.status === 0 || this.signedOut || this.status === 429 || this.status >= 500;
  }
}

// Read for each call, since signing in again in another tab changes it.
// Under a path the cookie has a prefix, and comes before any that another program set for the whole host.
const csrfToken = () => /(?:^|; )(?:potato_)?csrftoken=([^;]*)/.exec(document.cookie)?.[1] ?? "";

async function call(url, options) {
  let reply, text;
  try {
    const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken(), "X-Page-User": document.body.dataset.user, "X-Page-Language": document.documentElement.lang };
    reply = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    text = await reply.text();
  } catch {
    throw new ApiError(0, gettext("The server cannot be reached."));
  }
  if (reply.status === 204) return null;
  // Anything but JSON comes from a proxy or a network's log-in page, so the server may never have seen the call.
  if (!reply.headers.get("Content-Type")?.includes("json")) throw new ApiError(0, gettext("The server gave no usable reply (%(status)s).", { status: reply.status }));
  const body = JSON.parse(text);
  if (body.error?.code === "not_authenticated") throw new ApiError(401, gettext("You are signed out."));
  if (!reply.ok) throw new ApiError(reply.status, body.error?.message ?? reply.statusText);
  return body;
}

export function connect(root) {
  return {
    get: (path) => call(root + path),
    post: (path, body = {}) => call(root + path, { method: "POST", body: JSON.stringify(body) }),
  };
}
