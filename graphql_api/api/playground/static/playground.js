// Signs in through Keycloak, then shows GraphiQL. Without a sign-in the page still works,
// for those who type a token in the headers editor.
import { Account, endpoint, settings } from "./sign-in.js";

const root = ReactDOM.createRoot(document.getElementById("page"));
const element = React.createElement;
const account = new Account({ keepAlive: true, onChange: show });

async function fetchAsUser(url, options) {
  const headers = new Headers(options.headers);
  if (!headers.has("Authorization")) {
    const token = await account.token().catch(() => null);
    if (token) headers.set("Authorization", `Bearer ${token}`);
  }
  return fetch(url, { ...options, headers });
}

async function* serverSentAnswers(request, headers, signal) {
  const response = await fetchAsUser(endpoint, {
    method: "POST",
    headers: { ...headers, Accept: "text/event-stream", "Content-Type": "application/json" },
    body: JSON.stringify(request),
    signal,
  });
  if (!response.ok) return yield await response.json();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice(6));
  }
}

// A generator by itself would notice the stop button only at its next event.
function subscribe(request, headers) {
  const stop = new AbortController();
  const answers = serverSentAnswers(request, headers, stop.signal);
  const ended = { done: true };
  return {
    [Symbol.asyncIterator]() {
      return this;
    },
    next: () =>
      answers.next().catch((error) => (stop.signal.aborted ? ended : Promise.reject(error))),
    async return() {
      stop.abort();
      return ended;
    },
  };
}

const fetchOnce = GraphiQL.createFetcher({
  url: endpoint,
  fetch: fetchAsUser,
  enableIncrementalDelivery: false,
});

function parsed(query) {
  try {
    return GraphiQL.GraphQL.parse(query);
  } catch {
    return undefined; // The server says what is wrong.
  }
}

// For a tenth of a second after an edit or a change of tab, GraphiQL still names the operation
// of the text before.
function fetcher(given, options) {
  const documentAST = parsed(given.query);
  const operations = documentAST?.definitions.filter((each) => each.operation) ?? [];
  const chosen =
    operations.length === 1
      ? operations[0]
      : operations.find((each) => each.name?.value === given.operationName);
  const request = chosen ? { ...given, operationName: chosen.name?.value } : given;
  return chosen?.operation === "subscription"
    ? subscribe(request, options.headers)
    : fetchOnce(request, { ...options, documentAST });
}

const editor = element(GraphiQL, {
  fetcher,
  defaultTabs: settings.examples.length ? settings.examples.map((query) => ({ query })) : undefined,
  // Edits outlast a reload, and a new browser tab opens with the examples again.
  storage: sessionStorage,
});

function show({ name, problem }) {
  const status = name ? `Signed in as ${name}` : `Not signed in. ${problem ?? ""}`;
  const onClick = () => (name ? account.signOut() : account.signIn());
  const header = element(
    "header",
    { className: "account" },
    element("strong", null, "Moorage"),
    element("a", { href: new URL("overview", endpoint) }, "Overview"),
    element("span", { role: "status" }, status),
    element("button", { onClick }, name ? "Sign out" : "Sign in"),
  );
  root.render(element(React.Fragment, null, header, editor));
}

account.start();
