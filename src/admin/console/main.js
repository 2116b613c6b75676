// Shows the console if there is a valid token, and otherwise the sign-in page.

import { events, hasToken } from "./api.js";
import { signInPage } from "./pages/sign-in.js";
import { shell } from "./shell.js";

let session = new AbortController();

function start(notice = "") {
  session.abort();
  session = new AbortController();
  document.body.replaceChildren(hasToken() ? shell(session.signal) : signInPage(notice, start));
  document.querySelector("input")?.focus();
}

events.addEventListener("signed-out", (event) => start(/** @type {CustomEvent} */ (event).detail));
start();
