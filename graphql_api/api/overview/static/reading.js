// Reads the cluster's state from the public API.
import { endpoint, settings } from "./sign-in.js";

const PATIENCE_MS = 20_000;
const SIZE_CLASS = /^gpu\.min-memory\./;

// A class does not say what kind of device it has, so one device of each is read, once.
const kinds = new Map();

class Failure extends Error {
  constructor(message, { isRefusal = false, retryAfterMs = 0 } = {}) {
    super(message);
    Object.assign(this, { isRefusal, retryAfterMs });
  }
}

// `view` is what the user has chosen to see. Its pages are lists of the cursors that lead to them.
export async function readCluster(account, view, signal) {
  const ask = (operation, variables) => request(account, operation, variables, signal);
  const state = await ask("Overview", {
    mine: view.mine,
    queue: view.queue,
    waitingAfter: view.waitingPages.at(-1),
    runningAfter: view.runningPages.at(-1),
  });
  const automatic = state.resourceClasses.filter((each) => each.automatic);
  const models = [];
  for (const model of automatic.filter((each) => !SIZE_CLASS.test(each.name))) {
    if (!kinds.get(model.name)) {
      const sample = await ask("Sample", { resourceClass: model.name });
      kinds.set(model.name, sample.extendedResources.edges[0]?.node.properties.kind);
    }
    models.push({ ...model, isGpu: kinds.get(model.name) === "gpu" });
  }
  // Thousands of network slots would crowd out the GPUs, so take a class of just those, if any.
  const others = sum(
    models.filter((each) => !each.isGpu),
    "total",
  );
  const allGpus = automatic.find(
    (each) => SIZE_CLASS.test(each.name) && each.total + others === state.allDevices.totalCount,
  );
  const devices = await ask("Devices", {
    resourceClass: (models.find((each) => each.name === view.model) ?? allGpus)?.name,
    node: view.node,
    after: view.nodePages.at(-1),
  });
  return { ...state, view, models, devices: wholeNodes(devices.extendedResources) };
}

export function sum(rows, field) {
  return rows.reduce((total, row) => total + row[field], 0);
}

// A node that the page's end cuts through is left for the next page, unless it fills this one.
function wholeNodes({ totalCount, edges, pageInfo: { hasNextPage } }) {
  const lastNode = edges.at(-1)?.node.node;
  const before = edges.filter((edge) => edge.node.node !== lastNode);
  const kept = hasNextPage && before.length ? before : edges;
  return { totalCount, edges: kept, pageInfo: { hasNextPage, endCursor: kept.at(-1)?.cursor } };
}

async function request(account, operationName, variables, signal) {
  const token = await account.token();
  if (!token) throw new Failure("Your sign-in has ended.", { isRefusal: true });
  const response = await fetch(endpoint, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify({ query: settings.queries, operationName, variables }),
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
  }).catch(() => {
    throw new Failure("Moorage does not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (answer?.data && !answer.errors) return answer.data;
  const message = answer?.errors?.[0]?.message ?? `Moorage does not answer (${response.status}).`;
  throw new Failure(message, {
    isRefusal: response.status === 401,
    retryAfterMs: 1000 * Number(response.headers.get("Retry-After")) || 0,
  });
}
