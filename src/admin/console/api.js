// The admin API. The token is kept for this tab only, since another program may use this port later.

const TOKEN_KEY = "muster-token";
const READ_MILLIS_MAX = 20_000;
const ROWS_SHOWN = 10;

/** Fires "signed-out" when the server rejects the token, and "changed" after a command. */
export const events = new EventTarget();

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN_KEY) !== null;

/**
 * Builds a query string, without the parameters that are empty.
 * @param {Arguments} parameters
 */
export function queryOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
}

/**
 * @param {"GET" | "POST"} method
 * @param {string} call
 * @param {Arguments} parameters
 * @param {{signal?: AbortSignal, file?: File}} [options] A file is sent as the body.
 */
async function request(method, call, parameters, { signal, file } = {}) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  const query = queryOf(parameters);
  const isInAddress = method === "GET" || file;
  const response = await fetch(isInAddress ? `api/${call}?${query}` : `api/${call}`, {
    method,
    signal,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: isInAddress ? file : query,
  }).catch(() => {
    throw new ApiError(0, "The server does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401 && token && token === sessionStorage.getItem(TOKEN_KEY)) {
    forgetToken("Your session has ended. Sign in again.");
  }
  // A proxy in front may answer with something other than JSON.
  const answer = await response.json().catch(() => ({}));
  const text = answer.error ?? `The server answered ${response.status}`;
  throw new ApiError(response.status, [text, ...rowProblems(answer)].join("\n"));
}

/**
 * The first wrong rows of an import.
 * @param {{problems?: {row: number, problem: string}[], problem_count?: number}} answer
 */
function rowProblems({ problems = [], problem_count = 0 }) {
  const lines = problems.slice(0, ROWS_SHOWN).map(({ row, problem }) => `Row ${row}: ${problem}`);
  return problem_count > ROWS_SHOWN ? [...lines, `and ${problem_count - ROWS_SHOWN} more`] : lines;
}

/** @param {string} notice */
function forgetToken(notice) {
  sessionStorage.removeItem(TOKEN_KEY);
  events.dispatchEvent(new CustomEvent("signed-out", { detail: notice }));
}

/**
 * @template {keyof Answers} Call
 * @param {Call} call
 * @param {Arguments} [parameters]
 * @returns {Promise<Answers[Call]>}
 */
export async function read(call, parameters = {}) {
  const signal = AbortSignal.timeout(READ_MILLIS_MAX);
  return (await request("GET", call, parameters, { signal })).json();
}

/**
 * @param {string} call
 * @param {Arguments} parameters
 * @param {File} [file]
 */
export async function order(call, parameters, file) {
  const answer = await (await request("POST", call, parameters, { file })).json();
  events.dispatchEvent(new Event("changed"));
  return answer;
}

/**
 * Saves a call's answer as a file.
 * @param {string} call
 * @param {Arguments} parameters
 * @param {string} name
 */
export async function download(call, parameters, name) {
  const href = URL.createObjectURL(await (await request("POST", call, parameters)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * Passes each line of a scene to `take` as it arrives.
 * @param {"scene" | "watch"} call
 * @param {Arguments} parameters
 * @param {AbortSignal} signal
 * @param {(line: SceneLine) => void} take
 */
export async function readScene(call, parameters, signal, take) {
  const { body } = await request("POST", call, parameters, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { done, value } = await reader.read().catch(() => {
      throw new ApiError(0, "The connection was lost");
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) take(JSON.parse(line));
  }
}

/**
 * @param {string} name
 * @param {string} password
 */
export async function signIn(name, password) {
  sessionStorage.setItem(TOKEN_KEY, (await order("sign-in", { name, password })).token);
}

export async function signOut() {
  const notice = await request("POST", "sign-out", {}).then(
    () => "",
    () => "This tab is signed out, but the server could not be told to end the token.",
  );
  forgetToken(notice);
}

/** @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1);
}
