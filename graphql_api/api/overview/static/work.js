// The work that waits, with its reasons, and the work that runs.
import { More, Pager, Section, Table, Toggle, h, useToggles } from "./parts.js";
import { clock, count, counted, span } from "./wording.js";

// So that one sweep does not push the other queues off the screen.
const HEAD_OF_QUEUE = 5;
const MOST_QUEUES = 6;
const WAITING = {
  place: "Place",
  work: "Work",
  why: "Why it waits",
  since: "Age",
  start: "Starts",
};
const RUNNING = { work: "Work", where: "Nodes", since: "For" };

export function Queue({ cluster: { waiting, view }, now, choose }) {
  const [widened, widen] = useToggles();
  const [showsAll, setShowsAll] = React.useState(false);
  const place = (work) => work.decision?.position ?? Number.MAX_SAFE_INTEGER;
  const works = waiting.edges.map((edge) => edge.node).sort((a, b) => place(a) - place(b));
  const queues = [...Map.groupBy(works, (work) => work.queue ?? "")];
  queues.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  const lines = queues.slice(0, showsAll ? Infinity : MOST_QUEUES).map(([queue, line]) => {
    const shown = widened.has(queue) ? line : line.slice(0, HEAD_OF_QUEUE);
    const hidden = line.length - shown.length;
    return h(
      "tbody",
      { key: queue },
      queue && h("tr.queue", null, h("th", { colSpan: 5, scope: "rowgroup" }, queue)),
      shown.map((work) => h(Waiting, { key: work.id, work, now })),
      line.length > HEAD_OF_QUEUE &&
        h(
          More,
          { columns: 5, onClick: () => widen(queue) },
          hidden ? `Show ${count(hidden)} more` : "Show fewer",
        ),
    );
  });
  return h(
    Section,
    { title: "Queue", tools: h(Filters, { view, choose }) },
    waiting.pageInfo.hasNextPage &&
      h(
        "p.note",
        null,
        "Newer work is on later pages. Choose a team in the tree to see only its queue.",
      ),
    works.length
      ? h(Table, { columns: WAITING }, lines)
      : h(Nothing, { list: waiting, is: "waiting" }),
    queues.length > MOST_QUEUES &&
      h(
        "button.link",
        { onClick: () => setShowsAll(!showsAll) },
        showsAll
          ? "Show fewer queues"
          : `Show ${counted(queues.length - MOST_QUEUES, "more queue")}`,
      ),
    h(Pages, { list: waiting, name: "waitingPages", from: "oldest", view, choose }),
  );
}

export function Running({ cluster: { running, view }, now, choose }) {
  const rows = running.edges.map(({ node }) => h(Started, { key: node.id, work: node, now }));
  return h(
    Section,
    { title: "Running" },
    rows.length
      ? h(Table, { columns: RUNNING }, h("tbody", null, rows))
      : h(Nothing, { list: running, is: "running" }),
    h(Pages, { list: running, name: "runningPages", from: "newest", view, choose }),
  );
}

export function narrowed(filter) {
  return { ...filter, waitingPages: [], runningPages: [] };
}

function Filters({ view: { queue, mine }, choose }) {
  const toggle = (pressed, filter, title) =>
    h(Toggle, { pressed, onClick: () => choose(narrowed(filter)) }, title);
  return h(
    "div.choices",
    null,
    queue && toggle(true, { queue: null }, `${queue} ×`),
    toggle(mine, { mine: !mine }, "Only mine"),
  );
}

function Nothing({ list, is }) {
  return h("p.empty", null, list.totalCount ? "This page has emptied." : `Nothing is ${is}.`);
}

function Pages({ list, name, from, view, choose }) {
  return h(
    Pager,
    { pages: view[name], pageInfo: list.pageInfo, onTurn: (pages) => choose({ [name]: pages }) },
    `${count(list.edges.length)} of ${count(list.totalCount)}, from the ${from}`,
  );
}

function Waiting({ work, now }) {
  const { position, summary, estimatedStart } = work.decision ?? {};
  const why = summary?.replace(/^It is waiting: (.)/, (_, first) => first.toUpperCase());
  const left = Date.parse(estimatedStart) - now;
  return h(
    "tr",
    null,
    h("td.place", null, h("b", null, position ?? "–")),
    h(Work, { work }),
    h(
      "td.why",
      null,
      work.reason === "Reclaimed" && h("span.tag", null, work.reason),
      why ?? "It has just arrived.",
    ),
    h("td.since", { "data-title": WAITING.since }, span(now - Date.parse(work.createdAt))),
    h(
      "td.start",
      { "data-title": estimatedStart ? WAITING.start : undefined },
      estimatedStart
        ? h("time", { dateTime: estimatedStart, title: clock(estimatedStart) }, `in ${span(left)}`)
        : h("small", null, "no estimate"),
    ),
  );
}

function Started({ work, now }) {
  const nodes = [...new Set(work.pods.map((pod) => pod.node).filter(Boolean))];
  const state = [work.phase.toLowerCase(), work.reason].filter(Boolean).join(": ");
  const more = nodes.length > 3 ? ` and ${count(nodes.length - 3)} more` : "";
  return h(
    "tr",
    null,
    h(Work, { work }, work.phase !== "RUNNING" && h("span.tag", null, state)),
    h("td.where", null, nodes.slice(0, 3).join(", ") + more),
    h("td.since", null, work.startedAt && span(now - Date.parse(work.startedAt))),
  );
}

function Work({ work: { id, displayName, owner, group, instanceType }, children }) {
  const facts = [owner?.username, group?.name, instanceType].filter(Boolean).join(" · ");
  return h(
    "td.work",
    null,
    h("b", { title: id }, displayName || id),
    " ",
    children,
    h("small", null, facts),
  );
}
