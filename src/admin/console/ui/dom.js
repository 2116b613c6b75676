// Builds elements. A string always becomes a text node, so nothing that a player wrote is markup.

/**
 * Attributes, handlers such as `onclick`, and `style` as a map. False and null leave one out.
 * @typedef {Record<string, unknown>} Properties
 */

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child === null || child === undefined || child === false || child === "") return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} element
 * @param {string[]} classes
 * @param {(Child | Properties)[]} contents
 */
function fill(element, classes, contents) {
  element.classList.add(...classes.filter(Boolean));
  for (const content of contents) {
    if (content?.constructor !== Object) {
      element.append(...nodesOf(/** @type {Child} */ (content)));
      continue;
    }
    for (const [key, value] of Object.entries(content)) {
      if (key === "style") {
        // The content security policy allows `setProperty`, but not a `style` attribute.
        Object.entries(value).forEach(([name, text]) => element.style.setProperty(name, text));
      } else if (key.startsWith("on")) {
        Object.assign(element, { [key]: value });
      } else if (value !== false && value !== null && value !== undefined) {
        element.setAttribute(key, value === true ? "" : String(value));
      }
    }
  }
  return element;
}

/**
 * @template {string} Selector
 * @param {Selector} selector A tag and its classes, as in `span.badge.good`.
 * @param {(Child | Properties)[]} contents
 * @returns {Selector extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Selector] : HTMLElement}
 */
export function h(selector, ...contents) {
  const [tag, ...classes] = selector.split(/[. ]/);
  return /** @type {never} */ (fill(document.createElement(tag), classes, contents));
}

/**
 * @param {string} selector
 * @param {(Child | Properties)[]} contents
 */
export function svg(selector, ...contents) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, contents);
}

/**
 * Gives `parent` these children, changing only what differs. A refresh so keeps the focus, the
 * selection and the scroll. Of handlers, only `onclick` is brought up to date.
 * @param {Element} parent
 * @param {Child} children
 */
export function patch(parent, children) {
  const [old, fresh] = [[...parent.childNodes], nodesOf(children)];
  fresh.forEach((node, index) => {
    const kept = old[index];
    if (!kept) parent.append(node);
    else if (kept.nodeName !== node.nodeName) kept.replaceWith(node);
    else if (kept instanceof Text) patchText(kept, node.nodeValue);
    else patchElement(/** @type {HTMLElement} */ (kept), /** @type {HTMLElement} */ (node));
  });
  old.slice(fresh.length).forEach((node) => node.remove());
}

/**
 * @param {Text} kept
 * @param {string | null} text
 */
function patchText(kept, text) {
  if (kept.nodeValue !== text) kept.nodeValue = text;
}

/**
 * @param {HTMLElement} kept
 * @param {HTMLElement} fresh
 */
function patchElement(kept, fresh) {
  for (const name of kept.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) kept.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (kept.getAttribute(name) === value) continue;
    if (name === "style") kept.style.cssText = value;
    else kept.setAttribute(name, value);
  }
  kept.onclick = fresh.onclick;
  patch(kept, [...fresh.childNodes]);
}
