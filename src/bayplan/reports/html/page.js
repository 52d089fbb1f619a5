// What every page has. The files after this one share its scope.
// Text enters the page only as text nodes; the page's policy would refuse anything else.

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const greatest = (items, of) => items.reduce((most, item) => Math.max(most, of(item)), 0);
const withoutDomain = (node) => node.replace(/^(ip-[\d-]+|i-\w+)\..*/, "$1");

/** `name` is as in CSS: `p.hint`. Children that are null or false are left out. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  for (const child of children.flat()) if (child || child === 0) element.append(child);
  return element;
}

function button(classes, onClick, ...children) {
  const element = el(`button.${classes}`, ...children);
  element.type = "button";
  element.addEventListener("click", onClick);
  return element;
}

function setUpTheme() {
  const toggle = byId("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : system.matches);
  const label = () => (toggle.textContent = isDark() ? "Light theme" : "Dark theme");
  toggle.addEventListener("click", () => {
    dataset.theme = isDark() ? "light" : "dark";
    label();
  });
  system.addEventListener("change", label);
  label();
  toggle.hidden = false;
}

setUpTheme();
