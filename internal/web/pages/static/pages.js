// The pages are whole without this script. It shows times in the reader's zone,
// brings a page up to date in place, and lets charts and graphs be dragged.
"use strict";

const root = document.documentElement;
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const on = (type, selector, handle, options) => document.addEventListener(type, event => {
  const element = event.target.closest?.(selector);
  if (element) handle(event, element);
}, options);

root.classList.add("script");
if (localStorage.sparklogTheme) root.dataset.theme = localStorage.sparklogTheme;

// Times

function formatTime(millis, layout) {
  const t = new Date(millis);
  const fields = {
    "2006": t.getFullYear(), "01": t.getMonth() + 1, "02": t.getDate(),
    "15": t.getHours(), "04": t.getMinutes(), "05": t.getSeconds(), "000": t.getMilliseconds(),
  };
  return layout.replace(/\d+/g, field => String(fields[field]).padStart(field.length, "0"));
}

function localize(page) {
  for (const element of page.querySelectorAll("[data-time]")) {
    const millis = Number(element.dataset.time);
    element.textContent = formatTime(millis, element.dataset.layout);
    element.setAttribute("title", formatTime(millis, "2006-01-02 15:04:05.000"));
  }
  for (const element of page.querySelectorAll("[data-zone]")) element.textContent = zone;
}

// Updates in place

// morph makes a node like another, and so keeps the focus, the selection and
// the scrolling in all that has not changed. What the reader set stays as it is.
function morph(node, target) {
  if (node.nodeName !== target.nodeName || node.id !== target.id) return node.replaceWith(target);
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== target.nodeValue) node.nodeValue = target.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!target.hasAttribute(name) && name !== "open" && name !== "style") node.removeAttribute(name);
  }
  for (const { name, value } of target.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  const incoming = [...target.childNodes];
  const ids = new Set(incoming.map(child => child.id));
  for (const child of [...node.children]) if (child.id && !ids.has(child.id)) child.remove();
  const kept = new Set([...node.children].map(child => child.id));
  incoming.forEach((child, i) => {
    const old = node.childNodes[i];
    if (!old || child.id && !kept.has(child.id)) node.insertBefore(child, old ?? null);
    else morph(old, child);
  });
  while (node.childNodes.length > incoming.length) node.lastChild.remove();
}

let request, timer;

// load shows the page at the browser's address. A later call overtakes an earlier one.
function load(then) {
  clearTimeout(timer);
  request?.abort();
  request = new XMLHttpRequest();
  request.open("GET", location.href);
  request.responseType = "document";
  request.onload = request.onerror = () => {
    const page = request.response;
    const ours = page?.getElementById("content"); // a proxy's error page is not
    root.classList.toggle("unreachable", !ours);
    if (!ours) return timer = setTimeout(load, 5000, then);
    localize(page);
    document.title = page.title;
    morph(document.body, page.body);
    settle();
    then?.();
  };
  request.send();
}

function settle() {
  for (const viewport of document.querySelectorAll(".viewport")) {
    if (!viewport.firstElementChild.style.width) frame(viewport);
  }
  const wait = Number(document.body.dataset.refresh);
  const refresh = () => document.hidden || drag ? timer = setTimeout(refresh, wait) : load();
  if (wait) timer = setTimeout(refresh, wait);
}

function visit(address, then) {
  history.pushState(null, "", address);
  load(then);
}

function resetForms() {
  for (const form of document.forms) form.reset();
}

// A link that only changes parameters is followed in place.
on("click", "a[href^='?']", (event, link) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.defaultPrevented) return;
  event.preventDefault();
  const fromGraph = link.closest(".viewport");
  const listing = link.closest(".pager")?.previousElementSibling;
  visit(link.getAttribute("href"), () => {
    resetForms();
    document.getElementById(location.hash.slice(1))?.scrollIntoView();
    if (listing?.getBoundingClientRect().top < 0) listing.scrollIntoView();
    const focus = document.querySelector(".viewport .focus");
    if (focus && (fromGraph ? !inView(focus) : location.hash === "#plan")) centre(focus);
  });
});

function submit(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([name, value]) => value && name !== "zone"));
  if (form.elements.zone && (query.has("from") || query.has("to"))) query.set("zone", zone);
  history.replaceState(null, "", "?" + query);
  load();
}

on("input", ".filter", (event, form) => {
  clearTimeout(timer);
  request?.abort();
  timer = setTimeout(submit, 150, form);
});
on("submit", ".filter", (event, form) => {
  event.preventDefault();
  submit(form);
});
addEventListener("popstate", () => load(resetForms));

// Graphs

const scaleOf = svg => svg.getBoundingClientRect().width / svg.viewBox.baseVal.width;

// zoom keeps in its place the point of the graph that is at x and y of the window.
function zoom(viewport, scale, x, y) {
  const svg = viewport.firstElementChild, port = viewport.getBoundingClientRect(), before = svg.getBoundingClientRect();
  x ??= port.left + port.width / 2;
  y ??= port.top + port.height / 2;
  scale = Math.min(2, Math.max(scale, Math.min(0.3, fitting(viewport))));
  svg.style.width = svg.viewBox.baseVal.width * scale + "px";
  svg.style.height = svg.viewBox.baseVal.height * scale + "px";
  const after = svg.getBoundingClientRect();
  viewport.scrollLeft += after.left + (x - before.left) * after.width / before.width - x;
  viewport.scrollTop += after.top + (y - before.top) * after.height / before.height - y;
}

const zoomBy = (viewport, factor, x, y) => zoom(viewport, factor * scaleOf(viewport.firstElementChild), x, y);

function fitting(viewport) {
  const { width, height } = viewport.firstElementChild.viewBox.baseVal;
  return Math.min(1, (viewport.offsetWidth - 1) / width, viewport.offsetHeight / height);
}

function inView(box) {
  const port = box.closest(".viewport").getBoundingClientRect(), { left, right, top, bottom } = box.getBoundingClientRect();
  return right > port.left && left < port.right && bottom > port.top && top < port.bottom;
}

function centre(box) {
  const viewport = box.closest(".viewport"), port = viewport.getBoundingClientRect(), place = box.getBoundingClientRect();
  viewport.scrollLeft += place.left + place.width / 2 - port.left - port.width / 2;
  viewport.scrollTop += place.top + place.height / 2 - port.top - port.height / 2;
}

// frame shows all of a graph if its words can then be read, and otherwise the part that matters.
function frame(viewport) {
  const readable = 0.8;
  zoom(viewport, Math.max(readable, fitting(viewport)));
  const focus = viewport.querySelector(".focus") ?? viewport.querySelector(".box");
  if (focus) centre(focus);
}

on("wheel", ".viewport", (event, viewport) => {
  if (!event.ctrlKey && !event.metaKey) return; // a pinch comes with ctrlKey
  event.preventDefault();
  zoomBy(viewport, Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), event.clientX, event.clientY);
}, { passive: false });

on("keydown", ".viewport", (event, viewport) => {
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
  if (factor && !event.ctrlKey && !event.metaKey) zoomBy(viewport, factor);
});

// Dragging pans a graph, and chooses a stretch of a timeline.

let drag;

function pan(viewport, start) {
  const { scrollLeft, scrollTop } = viewport;
  return { move: event => viewport.scrollTo(scrollLeft + start.clientX - event.clientX, scrollTop + start.clientY - event.clientY) };
}

function select(tracks, start) {
  const grid = tracks.querySelector(".grid").getBoundingClientRect(), selection = tracks.querySelector(".selection");
  const stretch = event => [start, event].map(e => Math.min(1, Math.max(0, (e.clientX - grid.left) / grid.width))).sort((a, b) => a - b);
  return {
    move(event) {
      const [left, right] = stretch(event);
      selection.setAttribute("x", 100 * left + "%");
      selection.setAttribute("width", 100 * (right - left) + "%");
    },
    end(event) {
      const from = Number(tracks.dataset.from), length = tracks.dataset.to - from, [left, right] = stretch(event);
      const query = new URLSearchParams(location.search);
      query.set("from", Math.floor(from + left * length));
      query.set("to", Math.ceil(from + right * length));
      visit("?" + query);
    },
  };
}

on("pointerdown", ".viewport, .tracks", (event, element) => {
  if (event.button !== 0 || event.pointerType === "touch") return;
  if (event.target === element && event.offsetX > element.clientWidth || event.target === element && event.offsetY > element.clientHeight) return; // on a scroll bar
  drag = { start: event, element, ...(element.matches(".tracks") ? select : pan)(element, event) };
});
on("dragstart", ".viewport, .tracks", event => event.preventDefault());

addEventListener("pointermove", event => {
  if (!drag || !drag.moved && Math.hypot(event.clientX - drag.start.clientX, event.clientY - drag.start.clientY) < 5) return;
  drag.moved = true;
  drag.element.setPointerCapture(event.pointerId); // so that letting go clicks no link
  drag.move(event);
});
addEventListener("pointerup", event => {
  if (drag?.moved) drag.end?.(event);
  drag = null;
});
addEventListener("pointercancel", () => drag = null);

// Buttons and keys

on("click", "button[data-action]", (event, button) => {
  const viewport = button.closest(".drawing")?.querySelector(".viewport");
  switch (button.dataset.action) {
    case "zoom-in": return zoomBy(viewport, 1.25);
    case "zoom-out": return zoomBy(viewport, 0.8);
    case "fit": return zoom(viewport, fitting(viewport));
    case "theme": {
      const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
      localStorage.sparklogTheme = root.dataset.theme = dark ? "light" : "dark";
    }
  }
});

on("keydown", "body", event => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});

// A line that is cut short shows whole under the pointer.
on("pointerover", "td.title", (event, cell) => cell.title = cell.innerText);

addEventListener("DOMContentLoaded", () => {
  localize(document);
  settle();
});
