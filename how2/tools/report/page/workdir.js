// The work folder in the page's commands. The page holds no absolute path, since it may be published.

const WORKDIR_FLAG = `-w ${shellWord(workdirPath())}`;

/** Its path if the page is opened from disk, and else its name. */
function workdirPath() {
  const { protocol, host, pathname } = new URL(setup.workdir, location.href);
  if (protocol !== "file:") return setup.workdirName;
  try {
    return (host && `//${host}`) + decodeURIComponent(pathname).replace(/^\/(?=[a-z]:)|\/$/gi, "");
  } catch {
    return setup.workdirName;
  }
}

/** Text as one word of a POSIX shell. */
function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
}

for (const flag of document.querySelectorAll(".workdir")) flag.textContent = WORKDIR_FLAG;
