// What the sections are built of. React puts every string in as text, never as HTML.

// As in h("td.number", null, 3): a tag with its classes, its properties and its children.
export function h(type, properties, ...children) {
  if (typeof type !== "string") return React.createElement(type, properties, ...children);
  const [tag, ...classes] = type.split(".");
  const className = [...classes, properties?.className].filter(Boolean).join(" ") || undefined;
  return React.createElement(tag, { ...properties, className }, ...children);
}

export function Section({ title, tools, children }) {
  const heading = h("header", null, h("h2", null, title), tools);
  return h("section.card", { "aria-label": title, id: title.toLowerCase() }, heading, children);
}

// `columns` are the headings, by their classes.
export function Table({ columns, children }) {
  const headings = Object.entries(columns).map(([className, title]) =>
    h("th", { key: className, className, scope: "col" }, title),
  );
  return h("table", null, h("thead", null, h("tr", null, headings)), children);
}

export function Toggle({ pressed, children, ...rest }) {
  return h("button", { type: "button", "aria-pressed": pressed, ...rest }, children);
}

export function More({ columns, onClick, children }) {
  const button = h("button.link", { onClick }, children);
  return h("tr.more", null, h("td", { colSpan: columns }, button));
}

// `pages` are the cursors that lead to the page that is shown.
export function Pager({ pages, pageInfo, onTurn, children }) {
  if (!pages.length && !pageInfo.hasNextPage) return null;
  const back = () => onTurn(pages.slice(0, -1));
  const on = () => onTurn([...pages, pageInfo.endCursor]);
  return h(
    "footer.pager",
    null,
    h("span", null, `Page ${pages.length + 1} · `, children),
    h("button", { disabled: !pages.length, onClick: back }, "Previous"),
    h("button", { disabled: !pageInfo.hasNextPage, onClick: on }, "Next"),
  );
}

// Each entry is the element that draws a mark, and what that stands for.
export function Legend({ entries }) {
  const items = entries.map(([mark, words], key) => h("li", { key }, mark, words));
  return h("ul.legend", null, items);
}

// A set, and the function that puts a member in or takes it out.
export function useToggles() {
  const [members, setMembers] = React.useState(new Set());
  const toggle = (member) => {
    const changed = new Set(members);
    if (!changed.delete(member)) changed.add(member);
    setMembers(changed);
  };
  return [members, toggle];
}
