// The GPUs: how many of each model are free, and who holds each card of each node.
import { Legend, Pager, Section, Toggle, h } from "./parts.js";
import { sum } from "./reading.js";
import { amount, count, parse } from "./wording.js";

const TINTS = 8;
// Time slices and network slots come by the hundred.
const MOST_CELLS = 32;
const MOST_IN_LEGEND = 16;
// The API names nobody in other groups' work, nor in pods that belong to no group.
const OTHERS = "others";

// A group keeps its tint for as long as the page is open.
const tints = new Map();

export function Gpus({ cluster: { models, devices, allDevices, view }, choose }) {
  const cards = devices.edges.map((edge) => edge.node);
  const nodes = [...Map.groupBy(cards, (card) => card.node)];
  const unclassed = allDevices.totalCount - sum(models, "total");
  const canSearch = view.node || view.nodePages.length > 0 || devices.pageInfo.hasNextPage;
  const pick = (model) => choose({ model: model === view.model ? null : model, nodePages: [] });
  const nothing = view.node ? "No node of that name has such devices." : "None are left to show.";
  if (!allDevices.totalCount) {
    return h(Section, { title: "GPUs" }, h("p.empty", null, "The cluster has no GPUs."));
  }
  return h(
    Section,
    { title: "GPUs", tools: canSearch && h(NodeSearch, { choose }) },
    h(
      "div.models",
      null,
      models.map((model) =>
        h(Model, { ...model, key: model.name, pressed: model.name === view.model, pick }),
      ),
    ),
    models.length > 0 &&
      unclassed > 0 &&
      h(
        "p.note",
        null,
        `Not counted here: ${count(unclassed)} whose model has no automatic class.`,
      ),
    !nodes.length && h("p.empty", null, nothing),
    h(
      "ul.nodes",
      null,
      nodes.map(([name, cards]) => h(Node, { key: name, name, cards })),
    ),
    h(Legend, { entries: legendOf(cards) }),
    h(
      Pager,
      {
        pages: view.nodePages,
        pageInfo: devices.pageInfo,
        onTurn: (nodePages) => choose({ nodePages }),
      },
      `${count(cards.length)} of ${count(devices.totalCount)} devices`,
    ),
  );
}

function NodeSearch({ choose }) {
  const find = (name) => choose({ node: name.trim() || null, nodePages: [] });
  return h("input", {
    type: "search",
    placeholder: "Full node name, then Enter",
    "aria-label": "Node",
    onKeyDown: (event) => event.key === "Enter" && find(event.target.value),
    onChange: (event) => event.target.value || find(""),
  });
}

function Model({ name, total, free, pressed, pick }) {
  return h(
    Toggle,
    { className: "model", pressed, onClick: () => pick(name), title: `Show only ${name}` },
    h("span.title", null, name),
    h("span", null, h("b", null, count(free)), ` of ${count(total)} free`),
    h("span.gauge", null, h("i", { style: { width: `${100 - (100 * free) / total}%` } })),
  );
}

function Node({ name, cards }) {
  const kinds = new Set(cards.map(describe));
  const holders = Map.groupBy(
    cards.flatMap((card) => card.holders),
    (each) => each.user ?? each.group ?? OTHERS,
  );
  const held = [...holders].map(([who, holds]) => `${who} ×${count(holds.length)}`);
  const free = cards.filter((card) => card.free).length;
  const problems = new Set(cards.map((card) => card.problem).filter(Boolean));
  return h(
    "li",
    { "aria-label": name },
    h("div.about", null, h("b", null, name), h("small", null, [...kinds].join(", "))),
    h(
      "div.cells",
      null,
      cards.slice(0, MOST_CELLS).map((card) => h(Cell, { key: card.id, card })),
      cards.length > MOST_CELLS && h("small", null, `+${count(cards.length - MOST_CELLS)}`),
    ),
    h(
      "small.holders",
      null,
      held.map((words) => h("span", { key: words }, words)),
      free > 0 && h("span", null, `${count(free)} free`),
    ),
    problems.size > 0 && h("small.problem", null, `Unavailable: ${[...problems].join("; ")}`),
  );
}

function describe({ properties: { model, memory }, resourceName }) {
  // A driver may give a card's "memory" as any text.
  const readable = parse(memory) ? amount("memory", parse(memory)) : memory;
  const size = readable ? ` (${readable.replace(" ", "\u00a0")})` : "";
  return (model?.replaceAll("-", " ") ?? resourceName) + size;
}

function Cell({ card }) {
  const { holders, problem, properties } = card;
  const lines = holders.map(({ user, group, pod, memory }) => {
    const who = [user, group].filter(Boolean).join(" in ") || (pod ?? OTHERS);
    return memory ? `${who} (${amount("memory", parse(memory))})` : who;
  });
  const idle = card.free ? "free" : "unavailable";
  const title = [describe(card), ...(lines.length ? lines : [idle]), problem].filter(Boolean);
  const label = { role: "img", title: title.join("\n") };
  if (!holders.length) return h("i.cell", { ...label, className: idle });
  const groups = new Set(holders.map((each) => each.group));
  const isShared = holders.every((each) => each.memory) && properties.memory;
  const shares = holders.reduce((total, each) => total + parse(each.memory), 0);
  const part = isShared ? shares / parse(properties.memory) : 1;
  return groupCell(holders[0].group, { ...label, part, text: groups.size > 1 && "+" });
}

function groupCell(group, { part = 1, text, ...label } = {}) {
  if (group && !tints.has(group)) tints.set(group, tints.size % TINTS);
  const className = `${group ? `tint-${tints.get(group)}` : OTHERS} ${part < 1 ? "shared" : ""}`;
  const style = { "--part": `${100 * part}%` };
  return h("i.cell", { ...label, className, style }, text || initials(group));
}

// "sp" for speech, and "t12" for team-12.
function initials(group) {
  const words = group?.match(/[\p{L}\p{N}]+/gu)?.map((word) => [...word]) ?? [["•"]];
  if (words.length === 1) return words[0].slice(0, 2).join("");
  const last = words.at(-1);
  return words[0][0] + (/\d{1,2}$/.exec(last.join(""))?.[0] ?? last[0]);
}

function legendOf(cards) {
  const holders = cards.flatMap((card) => card.holders);
  const groups = [...new Set(holders.map((each) => each.group))].sort();
  const isOut = (card) => !card.free && !card.holders.length;
  return [
    ...(groups.length > MOST_IN_LEGEND ? [] : groups).map((group) => [
      groupCell(group),
      group ?? OTHERS,
    ]),
    holders.some((each) => each.memory) && [groupCell(null, { part: 0.5, text: " " }), "in part"],
    [h("i.cell.free"), "free"],
    cards.some(isOut) && [h("i.cell.unavailable"), "unavailable"],
  ].filter(Boolean);
}
