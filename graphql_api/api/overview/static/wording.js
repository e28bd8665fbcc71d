// Amounts and times, as people read them.

const GIB = 2 ** 30;
const UNITS = { m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };
const BINARY_UNITS = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const BYTES = /^(memory|ephemeral-storage|hugepages-.*)$/;
const RESOURCES = new Map([
  ["nvidia.com/gpu", "GPUs"],
  ["cpu", "CPUs"],
  ["memory", "Memory"],
  ["kube-queue/max-jobs", "Jobs"],
]);

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

// The number that one of Kubernetes' quantities stands for, or NaN for any other text.
export function parse(quantity) {
  const [, digits, unit] = /^([\d.]+)([mkMGTPE]|[KMGTPE]i|)$/.exec(quantity ?? "0") ?? [];
  return digits * (UNITS[unit] ?? 1024 ** (BINARY_UNITS.indexOf(unit) + 1));
}

export function count(number) {
  return number > 0 && number < 0.1 ? "<0.1" : numbers.format(number);
}

export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function amount(resource, number) {
  if (!BYTES.test(resource) || !number) return count(number);
  return number < 1024 * GIB ? `${count(number / GIB)} GiB` : `${count(number / GIB / 1024)} TiB`;
}

export function resourceTitle(resource) {
  return RESOURCES.get(resource) ?? resource;
}

export function span(milliseconds) {
  const minutes = Math.round(milliseconds / 60_000);
  if (minutes < 1) return "<1 min";
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.round(minutes / 60 / 24)} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

export function clock(time) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return isToday ? new Date(time).toLocaleTimeString() : new Date(time).toLocaleString();
}
