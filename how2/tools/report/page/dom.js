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

function oneLine(text) {
  return text.replace(/[\s\p{Cc}]+/gu, " ").trim();
}

function warn(message) {
  const problem = byId("problem");
  problem.hidden = false;
  if (!problem.textContent.includes(message)) problem.append(`${message} `);
}

function download(name, type, text) {
  element("a", { href: URL.createObjectURL(new Blob([text], { type: `${type};charset=utf-8` })), download: name }).click();
}

/** Make one of a group's elements its only tab stop. */
function setTabStop(elements, chosen) {
  for (const each of elements) each.tabIndex = each === chosen ? 0 : -1;
}
