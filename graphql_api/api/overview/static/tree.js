// The quota tree, in one resource at a time.
import { Legend, More, Section, Table, Toggle, h, useToggles } from "./parts.js";
import { amount, count, counted, parse, resourceTitle } from "./wording.js";

// A larger tree starts folded, and a larger family shows only its busiest.
const SMALL_TREE = 40;
const SMALL_FAMILY = 12;
const PLAIN_RESOURCES = ["cpu", "memory", "kube-queue/max-jobs"];
const COLUMNS = {
  name: "Team",
  use: "Use",
  guaranteed: "Guaranteed",
  used: "Used",
  borrowed: "Borrowed",
  waiting: "Waiting",
  max: "Max",
};
const LEGEND = [
  [h("i.mark.own"), "used"],
  [h("i.mark.borrowed"), "borrowed"],
  [h("i.mark.idle"), "guaranteed, idle"],
  [h("i.mark.waiting"), "waiting"],
];

// What the tree limits, with the devices first, since those are what people wait for.
export function resourcesOf(tree) {
  const limits = (node) => Object.keys({ ...node.effectiveMin, ...node.effectiveMax });
  const named = [...new Set(tree?.nodes.flatMap(limits))];
  if (!named.length && tree?.nodes.length) return ["cpu", "memory"];
  const rank = (name) => (name.endsWith("/gpu") ? -2 : PLAIN_RESOURCES.indexOf(name));
  return named.sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

export function leavesOf(tree) {
  const parents = new Set(tree?.nodes.map((node) => node.parentId));
  return tree?.nodes.filter((node) => !parents.has(node.id)) ?? [];
}

export function figuresOf(node, resource) {
  return {
    guaranteed: parse(node.effectiveMin[resource]),
    used: parse(node.used[resource]),
    borrowed: parse(node.borrowed[resource]),
    waiting: parse(node.pending[resource]),
    max: resource in node.effectiveMax ? parse(node.effectiveMax[resource]) : Infinity,
  };
}

export function Tree({ tree, resource, onResource, queue, onQueue }) {
  const choices = resourcesOf(tree).map((name) =>
    h(
      Toggle,
      { key: name, pressed: name === resource, onClick: () => onResource(name) },
      resourceTitle(name),
    ),
  );
  return h(
    Section,
    { title: "Quota", tools: choices.length > 1 && h("div.choices", null, choices) },
    tree?.warnings.length > 0 && h(Warnings, { warnings: tree.warnings }),
    !tree && h("p.empty", null, "There is no quota tree. Only users' and groups' quotas apply."),
    tree?.nodes.length > 0 && h(Rows, { nodes: tree.nodes, resource, queue, onQueue }),
  );
}

function Warnings({ warnings }) {
  return h(
    "details.notice",
    { open: warnings.length < 3 },
    h("summary", null, `The tree has ${counted(warnings.length, "warning")}`),
    h(
      "ul",
      null,
      warnings.map((warning, key) => h("li", { key }, warning)),
    ),
  );
}

function Rows({ nodes, resource, queue, onQueue }) {
  const [turned, turn] = useToggles();
  const [widened, widen] = useToggles();
  const measured = nodes.map((node) => ({ ...node, ...figuresOf(node, resource) }));
  const families = Map.groupBy(measured, (node) => node.parentId);

  function* rowsFrom(node, depth) {
    const children = families.get(node.id) ?? [];
    const isOpen = (depth === 0 || nodes.length <= SMALL_TREE) !== turned.has(node.id);
    yield { node, depth, isOpen, isLeaf: !children.length };
    if (!isOpen) return;
    const shown = widened.has(node.id) ? children : busiest(children);
    for (const child of shown) yield* rowsFrom(child, depth + 1);
    if (children.length > SMALL_FAMILY) yield { node, hidden: children.length - shown.length };
  }

  const rows = [...rowsFrom(measured[0], 0)];
  // All below the root share one scale, so that they can be compared.
  const scale = scaleOf(rows.filter((row) => row.depth).map((row) => row.node));
  const drawn = rows.map(({ node, hidden, ...row }) =>
    hidden === undefined
      ? h(Row, {
          ...row,
          key: node.id,
          node,
          resource,
          scale: row.depth ? scale : scaleOf([node]),
          isChosen: node.id === queue,
          onClick: () => (row.isLeaf ? onQueue(node.id === queue ? null : node.id) : turn(node.id)),
        })
      : h(
          More,
          { key: `${node.id} more`, columns: 7, onClick: () => widen(node.id) },
          hidden ? `Show ${count(hidden)} more in ${node.name}` : "Show only the busiest",
        ),
  );
  return [
    h(Table, { key: "table", columns: COLUMNS }, h("tbody", null, drawn)),
    h(Legend, { key: "legend", entries: LEGEND }),
  ];
}

// They keep their order in the tree, so that rows do not jump about.
function busiest(nodes) {
  const demand = (node) => node.used + node.waiting;
  const chosen = new Set(nodes.toSorted((a, b) => demand(b) - demand(a)).slice(0, SMALL_FAMILY));
  return nodes.filter((node) => chosen.has(node));
}

// A long queue runs off the end, rather than shrink all else.
function scaleOf(nodes) {
  const held = Math.max(...nodes.map((node) => Math.max(node.guaranteed, node.used)));
  const wanted = Math.max(...nodes.map((node) => node.used + node.waiting));
  return Math.max(held, Math.min(wanted, held * 1.5)) || wanted || 1;
}

function Row({ node, depth, isLeaf, isOpen, isChosen, resource, scale, onClick }) {
  const state = isLeaf
    ? { "aria-pressed": isChosen, title: `Show only the work of ${node.id}` }
    : { "aria-expanded": isOpen };
  const figure = (name) =>
    h(
      "td",
      {
        key: name,
        className: `${name} ${node[name] ? "some" : "none"}`,
        "data-title": COLUMNS[name],
      },
      node[name] === Infinity ? "∞" : amount(resource, node[name]),
    );
  return h(
    "tr",
    { className: depth ? "" : "root" },
    h(
      "th.name",
      { scope: "row", style: { "--depth": depth } },
      h("button", { ...state, onClick }, node.name),
    ),
    h("td.use", null, h(Bar, { node, scale })),
    ["guaranteed", "used", "borrowed", "waiting", "max"].map(figure),
  );
}

function Bar({ node: { guaranteed, used, borrowed, waiting }, scale }) {
  const part = (name, from, size) => {
    const width = Math.min(size, scale - from) / scale;
    const style = { left: `${(100 * from) / scale}%`, width: `${100 * width}%` };
    return width > 0 && h("i.mark", { className: name, style });
  };
  return h(
    "div.bar",
    { "aria-hidden": true },
    part("idle", 0, guaranteed),
    part("own", 0, used - borrowed),
    part("borrowed", used - borrowed, borrowed),
    part("waiting", used, waiting),
  );
}
