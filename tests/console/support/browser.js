// Headless Chromium on the console, with a note of everything that should not happen in it.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

import { PATIENCE_MILLIS, ROOT } from "./server.js";

export const DESKTOP = { width: 1440, height: 900 };
export const PHONE = { width: 390, height: 844 };

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
];

function findChromium() {
  const candidates = process.env.PATH.split(path.delimiter).flatMap((directory) =>
    ["chromium", "chromium-browser"].map((name) => path.join(directory, name)),
  );
  return candidates.find(fs.existsSync) ?? assert.fail("chromium is not on PATH");
}

export class Browser {
  faults = [];
  /** Chromium logs each failed request as an error. Those that match this are meant to fail. */
  expected = null;

  static async open(origin, viewport = DESKTOP) {
    const own = new Browser();
    own.origin = origin;
    own.browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
    const page = (own.page = await own.browser.newPage({ viewport }));
    page.setDefaultTimeout(PATIENCE_MILLIS);
    page.on("pageerror", (error) => own.faults.push(error.stack));
    page.on("dialog", (dialog) => own.faults.push(`a script ran: ${dialog.message()}`));
    page.on("console", (message) => {
      const isBad = ["error", "warning"].includes(message.type());
      if (isBad && !own.expected?.test(message.text()))
        own.faults.push(`${message.text()} ${message.location().url}`);
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== origin)
        own.faults.push(`a request to ${request.url()}`);
    });
    await page.addInitScript(() => {
      addEventListener("securitypolicyviolation", (event) =>
        console.error(`CSP: ${event.violatedDirective}`),
      );
    });
    if (process.env.CONSOLE_FROM_DISK) await serveFromDisk(page, origin);
    await page.goto(origin);
    return own;
  }

  async signIn(name, password) {
    await this.page.getByLabel("Name").fill(name);
    await this.page.getByLabel("Password").fill(password);
    await this.page.keyboard.press("Enter");
  }

  async visit(title) {
    await this.page.getByRole("navigation").getByRole("link", { name: title }).click();
    await this.page.getByRole("heading", { level: 1, name: title }).waitFor();
  }

  /** Waits until the page shows a text. */
  sees(text, within = this.page) {
    return within.getByText(text).first().waitFor();
  }

  /** The head of a player's page, with the orders about that player. */
  get profile() {
    return this.page.locator(".profile");
  }

  row(text) {
    return this.page.getByRole("row").filter({ hasText: text }).first();
  }

  press(name, within = this.page) {
    return within.getByRole("button", { name, exact: true }).click();
  }

  /** Fills in the open dialog, by its labels, and sends it. */
  async submit(values = {}) {
    const dialog = this.page.getByRole("dialog");
    for (const [label, value] of Object.entries(values)) {
      const field = dialog.getByLabel(label);
      const isList = await field.evaluate((element) => element.tagName === "SELECT");
      if (value.buffer) await field.setInputFiles(value);
      else await (isList ? field.selectOption(value) : field.fill(value));
    }
    await dialog.getByRole("button").last().click();
  }

  /** Presses a button, and sees its dialog through. */
  async order(name, values, within) {
    await this.press(name, within);
    await this.submit(values);
    await this.page.getByRole("dialog").waitFor({ state: "detached" });
  }

  /** Saves a picture, if CONSOLE_SHOTS names a directory for it. */
  async shoot(name) {
    const directory = process.env.CONSOLE_SHOTS;
    if (!directory) return;
    await this.page.locator(".loading").first().waitFor({ state: "detached" });
    await this.page.screenshot({ path: path.join(directory, `${name}.png`) });
  }

  /** Fails if a control or a table's cell reaches past the side of the window. */
  async fits(name) {
    await this.page.locator(".loading").first().waitFor({ state: "detached" });
    await this.shoot(name);
    const outside = await this.page
      .locator("a, button, input, select, td, dd, .badge")
      .evaluateAll(
        (all, width) =>
          all
            .filter((one) => one.getBoundingClientRect().right > width)
            .map((one) => one.outerHTML),
        this.page.viewportSize().width,
      );
    assert.deepEqual(outside, [], name);
  }

  async check() {
    assert.deepEqual(this.faults.splice(0), []);
    assert.equal(await this.page.locator("img:not([src='icon.svg'])").count(), 0);
  }
}

/** Saves a build after each edit. The headers are still the server's. */
async function serveFromDisk(page, origin) {
  const policy = (await fetch(origin)).headers.get("content-security-policy");
  await page.route(
    (url) => url.origin === origin && !url.pathname.startsWith("/api/"),
    (route) => {
      const name = new URL(route.request().url()).pathname.slice(1) || "index.html";
      const headers = { "content-security-policy": policy };
      return route.fulfill({ path: path.join(ROOT, "src/admin/console", name), headers });
    },
  );
}
