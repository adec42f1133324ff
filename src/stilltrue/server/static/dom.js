// Building the page. A string only ever becomes a text node, so nobody's words become markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (name.startsWith("aria-")) node.setAttribute(name, value);
    else if (value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/** h("p.note", {id: "x"}, "text", child). The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return fill(node, attributes, rest);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18";
const ICONS = {
  now: `${RING}M12 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4`,
  review: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  timeline: "M3 6h9M8 12h10M14 18h7",
  ask: "M4 5h16v11h-9l-4 4v-4H4zM8 9h8M8 12h5",
  add: "M12 5v14M5 12h14",
  insight: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  said: "M6 3h9l4 4v14H6zM9 10h7M9 13.5h7M9 17h4",
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  more: "M5 12h.6M11.7 12h.6M18.4 12h.6",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  arrow: "M5 12h14M13 6l6 6-6 6",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M5 20c1-6 13-6 14 0",
  theme: `${RING}M12 3v18M12 8h5M12 12h7M12 16h5`,
  keys: "M3 7h18v11H3zM7 11h.2M12 11h.2M17 11h.2M8 14.5h8",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.2",
};

export const icon = (name) =>
  svg("svg", { class: `icon ${name}-icon`, viewBox: "0 0 24 24", "aria-hidden": true },
    svg("path", { d: ICONS[name] }));

/** Replace a node's children. Focus goes to the element with the same `data-key`, or stays near. */
export function swap(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren(...present(children));
  if (!focused || focused === document.activeElement) return;
  const key = focused.dataset.key;
  const twin = key && node.querySelector(`[data-key="${CSS.escape(key)}"]:not(:disabled)`);
  if (!twin) node.tabIndex = -1;
  (twin || node).focus({ preventScroll: true });
}

export function debounced(action, wait = 180) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, wait);
  };
}
