import { signIn } from "../api.js";
import { form, input } from "../ui/dialog.js";
import { h } from "../ui/dom.js";

/**
 * @param {string} notice Why the last session ended.
 * @param {() => void} enter
 */
export function signInPage(notice, enter) {
  document.title = "Sign in · Muster";
  const fields = [
    {
      name: "name",
      label: "Name",
      required: true,
      autocomplete: "username",
      autocapitalize: "none",
    },
    {
      name: "password",
      label: "Password",
      required: true,
      type: "password",
      autocomplete: "current-password",
    },
  ];
  return h(
    "main.sign-in",
    h(
      "section.card",
      h("h1.brand", h("img", { src: "icon.svg", alt: "" }), "Muster"),
      form(
        [notice && h("p.notice", { role: "status" }, notice), fields.map(input)],
        h("button.primary", "Sign in"),
        ({ name, password }) => signIn(name, password).then(() => enter()),
      ),
      h(
        "footer",
        h("p", "No login yet? Make the first on the server's machine:"),
        h("pre", "muster admin add-account NAME --role admin"),
        h("p", "Add ", h("code", "--data-dir DIR"), " if the server was started with it."),
      ),
    ),
  );
}
