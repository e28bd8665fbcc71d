// The headline figures, and what must be said if they cannot be trusted.
import { h } from "./parts.js";
import { sum } from "./reading.js";
import { figuresOf, leavesOf } from "./tree.js";
import { amount, clock, count, counted, resourceTitle, span } from "./wording.js";

export function staleMirrors(cluster) {
  return cluster?.health.mirrors.filter((mirror) => !mirror.fresh) ?? [];
}

export function Trouble({ cluster, failure, readAt }) {
  const stale = staleMirrors(cluster);
  const notice = (className, headline, ...rest) =>
    h("p.notice", { role: "alert", className }, h("b", null, headline), " ", rest.join(" "));
  if (failure) {
    const age = cluster ? `This is how things stood at ${clock(readAt)}.` : "";
    return notice("failure", failure.message, age, "The page keeps trying.");
  }
  if (!stale.length) return null;
  const names = stale.map((mirror) => mirror.name).join(", ");
  const longest = Math.max(...stale.map((mirror) => mirror.staleSeconds));
  return notice(
    "",
    `Moorage's copy of ${names} has been stale for ${span(longest * 1000)}.`,
    "Figures may be out of date, and waiting work may not start.",
    ...new Set(stale.map((mirror) => mirror.problem).filter(Boolean)),
  );
}

export function Summary({ cluster, resource }) {
  const { me, view, running, waiting, quotaTree } = cluster;
  const everyone = me?.isAdmin ? "in the cluster" : "in your groups";
  const whose = [view.mine && "of yours", view.queue && `in ${view.queue}`].filter(Boolean);
  const scope = whose.join(" ") || everyone;
  const gpus = countGpus(cluster);
  const loans = leavesOf(quotaTree).map((leaf) => figuresOf(leaf, resource));
  const borrowers = loans.filter((each) => each.borrowed).length;
  return h(
    "dl.summary",
    null,
    gpus.total > 0 && tile("GPUs free", count(gpus.free), `of ${count(gpus.total)}`),
    resource &&
      tile(
        `${resourceTitle(resource)} borrowed`,
        amount(resource, sum(loans, "borrowed")),
        borrowers ? `by ${counted(borrowers, "team")}` : "",
      ),
    tile("Running", count(running.totalCount), scope),
    tile("Waiting", count(waiting.totalCount), scope),
  );
}

function tile(title, figure, words) {
  const value = h("dd", null, h("b", null, figure), " ", words);
  return h("div.card", null, h("dt", null, title), value);
}

// Without classes to count them by, they can be counted only if one page has them all.
function countGpus({ models, devices, allDevices }) {
  const gpus = models.filter((model) => model.isGpu);
  if (gpus.length || devices.edges.length < allDevices.totalCount) {
    return { free: sum(gpus, "free"), total: sum(gpus, "total") };
  }
  const cards = devices.edges.map((edge) => edge.node).filter((c) => c.properties.kind === "gpu");
  return { free: sum(cards, "free"), total: cards.length };
}
