// Signs in, then shows the cluster as the API shows it to that user.
import { Gpus } from "./gpus.js";
import { useCluster } from "./live.js";
import { h } from "./parts.js";
import { Account, endpoint } from "./sign-in.js";
import { Summary, Trouble, staleMirrors } from "./summary.js";
import { Tree, resourcesOf } from "./tree.js";
import { clock } from "./wording.js";
import { Queue, Running, narrowed } from "./work.js";

const EVERYTHING = narrowed({ mine: false, queue: null, model: null, node: null, nodePages: [] });

const root = ReactDOM.createRoot(document.getElementById("page"));
const account = new Account({
  keepAlive: false,
  onChange: (who) => root.render(h(who.name ? SignedIn : SignedOut, who)),
});

function SignedOut({ problem }) {
  return h(
    Frame,
    null,
    problem && h("p.notice.failure", { role: "alert" }, problem),
    h(
      "section.card.welcome",
      null,
      h("h2", null, "Who holds what"),
      h("p", null, "Sign in to see the quota, the GPUs and the queue."),
      h("button", { onClick: () => account.signIn() }, "Sign in"),
    ),
  );
}

function SignedIn({ name }) {
  const [view, setView] = React.useState(EVERYTHING);
  const state = useCluster(account, view);
  const choose = (changes) => setView((old) => ({ ...old, ...changes }));
  const signOut = h("button", { onClick: () => account.signOut() }, "Sign out");
  return h(
    Frame,
    { status: h(Status, state), who: h("span.who", null, name, signOut) },
    h(Trouble, state),
    state.cluster && h(Cluster, { ...state, choose }),
  );
}

function Frame({ status, who, children }) {
  const icon = h("img", { src: new URL("icon.svg", import.meta.url).href, alt: "" });
  const playground = h("a", { href: endpoint }, "Playground");
  return h(
    React.Fragment,
    null,
    h("header.top", null, h("h1", null, icon, "Moorage"), status, playground, who),
    h("main", null, children),
  );
}

function statusOf({ cluster, failure, isPaused }) {
  if (failure) return "Not live";
  if (!cluster) return "Loading";
  if (isPaused) return "Paused";
  return staleMirrors(cluster).length ? "Stale" : "Live";
}

function Status({ readAt, ...state }) {
  const word = statusOf(state);
  const className = word.toLowerCase().replace(" ", "-");
  const title = readAt && `Last read at ${clock(readAt)}`;
  return h("span.status", { role: "status", className, title }, word);
}

function Cluster({ cluster, failure, readAt: now, choose }) {
  const [wanted, onResource] = React.useState();
  const { quotaTree: tree, view } = cluster;
  const resources = resourcesOf(tree);
  const resource = resources.includes(wanted) ? wanted : resources[0];
  const onQueue = (queue) => choose(narrowed({ queue }));
  return h(
    "div.cluster",
    { className: failure && "outdated" },
    h(Summary, { cluster, resource }),
    h(
      "div.column",
      null,
      h(Tree, { tree, resource, onResource, queue: view.queue, onQueue }),
      h(Queue, { cluster, now, choose }),
    ),
    h("div.column", null, h(Gpus, { cluster, choose }), h(Running, { cluster, now, choose })),
  );
}

account.start();
