// On the service: takes an example or a file, has it solved and drawn, and shows the result.
"use strict";

const control = (id) => document.getElementById(id);
let request = null;
let asking = null;
let plotting = null;

/** The body is as api/worker/uploads.py reads it. The token stays in its field, and is stored nowhere. */
async function post(route, label, signal) {
  const token = control("token").value.trim();
  if (/[^ -~]/.test(token)) throw new Error("The token has a character that no token has. Paste it again.");
  const content = await request.arrayBuffer().catch(() => {
    throw new Error(`${request.name}: cannot be read, or has changed since it was opened. Open it again.`);
  });
  const body = new Blob([JSON.stringify({ name: request.name, ...label }), "\n", content]);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(`page/${route}`, { method: "POST", body, headers, signal }).catch(() => {
    throw new Error("The service cannot be reached. Check that it runs, and solve again.");
  });
  if (reply.ok) return reply.text();
  if (reply.status === 401) throw askForToken("The token is missing or wrong.");
  const problem = await reply.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The reply had status ${reply.status}, and did not come from the service.`);
}

function askForToken(problem) {
  control("access").hidden = false;
  control("token").focus();
  return new Error(`${problem} Enter the service's token, and solve.`);
}

/** Only a view with charts needs the library. */
function loadPlotting() {
  return (plotting ??= new Promise((onload, reject) => {
    function onerror() {
      plotting = null;
      reject(new Error("The plotting library could not be loaded. Solve again."));
    }
    document.head.append(el("script", { src: "page/plotly.js", onload, onerror }));
  }));
}

/** A newer request cancels this one, which frees its worker. */
async function solve() {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  control("error").hidden = true;
  control("view").replaceChildren();
  try {
    if (DATA.needs_token && !control("token").value) throw askForToken("This service needs a token.");
    control("status").textContent = `Solving ${request.name}…`;
    const answer = await post("answer", { schedule: control("schedule").checked }, signal);
    control("status").textContent = `Drawing ${request.name}…`;
    const view = JSON.parse(await post("view", { answer }, signal));
    if (view.charts.length) await loadPlotting();
    if (!signal.aborted) showView(view);
  } catch (error) {
    if (!signal.aborted) Object.assign(control("error"), { textContent: error.message, hidden: false });
  }
  if (!signal.aborted) control("status").textContent = "";
}

function take(file, example = "") {
  if (!file) return;
  request = file;
  control("example").value = example;
  control("file").value = "";
  control("welcome").hidden = true;
  control("solve").disabled = false;
  solve();
}

control("access").hidden = !DATA.needs_token;
control("example").append(...Object.keys(DATA.examples).map((name) => el("option", { value: name }, name.replace(".yaml", ""))));
control("example").onchange = ({ target: { value } }) => value && take(new File([DATA.examples[value]], value), value);
control("file").onchange = ({ target }) => take(target.files[0]);
control("ask").onsubmit = (event) => {
  event.preventDefault();
  solve();
};
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") take(event.dataTransfer.files[0]);
  });
}
