// The corpus's text only ever enters the page as text nodes, so markup in it stays text.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function warn(message) {
  Object.assign(byId("problem"), { hidden: false, textContent: message });
}

/** Make one of a group's elements its only tab stop. */
function setTabStop(elements, chosen) {
  for (const each of elements) each.tabIndex = each === chosen ? 0 : -1;
}
