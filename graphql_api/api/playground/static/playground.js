// Signs in through Keycloak, then shows GraphiQL. Without a sign-in the page still works,
// for those who type a token in the headers editor.
"use strict";

const SIGN_IN_OFFERED = "moorage:sign-in-offered";

const container = document.getElementById("playground");
const settings = JSON.parse(container.dataset.settings);
const endpoint = location.origin + location.pathname;
const root = ReactDOM.createRoot(container);
const element = React.createElement;

const accounts = new oidc.UserManager({
  authority: settings.issuer,
  client_id: settings.clientId,
  redirect_uri: endpoint,
  post_logout_redirect_uri: endpoint,
  requestTimeoutInSeconds: 10,
});

// Tokens are renewed on a timer, but timers stop while a laptop sleeps.
async function currentUser() {
  const user = await accounts.getUser();
  if (!user?.expired) return user;
  try {
    return await accounts.signinSilent();
  } catch (error) {
    // Only a refusal ends the sign-in. After an outage, the next request tries again.
    if (error instanceof oidc.ErrorResponse) await accounts.removeUser();
    return null;
  }
}

async function fetchAsUser(url, options) {
  const headers = new Headers(options.headers);
  if (!headers.has("Authorization")) {
    const user = await currentUser();
    if (user) headers.set("Authorization", `Bearer ${user.access_token}`);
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
  for (let chunk; !(chunk = await reader.read()).done; ) {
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

function fetcher(request, options) {
  const isSubscription = options?.documentAST?.definitions.some(
    (each) =>
      each.operation === "subscription" &&
      (!request.operationName || each.name?.value === request.operationName),
  );
  return isSubscription ? subscribe(request, options.headers) : fetchOnce(request, options);
}

const editor = element(GraphiQL, {
  fetcher,
  defaultTabs: settings.examples.length ? settings.examples.map((query) => ({ query })) : undefined,
  // Edits outlast a reload, and a new browser tab opens with the examples again.
  storage: sessionStorage,
});

function show(user, notice = "Not signed in") {
  const name = user?.profile.preferred_username ?? user?.profile.sub;
  const account = element(
    "header",
    { className: "account" },
    element("strong", null, "Moorage"),
    element("span", { role: "status" }, user ? `Signed in as ${name}` : notice),
    element("button", { onClick: user ? signOut : signIn }, user ? "Sign out" : "Sign in"),
  );
  root.render(element(React.Fragment, null, account, editor));
}

function showFailure(error) {
  show(null, `Not signed in. Keycloak at ${settings.issuer}: ${error.message}`);
}

function signIn() {
  sessionStorage.setItem(SIGN_IN_OFFERED, "true");
  accounts.signinRedirect().catch(showFailure);
}

function signOut() {
  accounts.signoutRedirect().catch(showFailure);
}

async function start() {
  const address = location.href;
  if (new URL(address).searchParams.has("state")) {
    history.replaceState(null, "", endpoint);
    await accounts.signinRedirectCallback(address);
  }
  const user = await currentUser();
  accounts.events.addUserLoaded((renewed) => show(renewed));
  accounts.events.addUserUnloaded(() => show(null));
  show(user);
  // Only once, so that signing out or going back does not lead straight to the form again.
  if (!user && !sessionStorage.getItem(SIGN_IN_OFFERED)) signIn();
}

start().catch(showFailure);
