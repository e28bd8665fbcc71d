// Reads again and again while the tab is visible, more slowly when that costs more or fails.
import { readCluster } from "./reading.js";

const PAUSE_MS = 3000;
const LONGEST_PAUSE_MS = 30_000;
// So that, where reading is dear, an open page takes about a twentieth of the server's time.
const PAUSE_PER_MS_SPENT = 20;

// The last good `cluster`, when it was `readAt`, and any `failure` since then. It `isPaused` from
// when the tab is hidden until the next answer.
export function useCluster(account, view) {
  const [state, setState] = React.useState({});
  const isVisible = React.useSyncExternalStore(onVisibilityChange, () => !document.hidden);
  React.useEffect(() => {
    const tell = (news) => setState((old) => ({ ...old, isPaused: false, ...news }));
    if (!isVisible) return tell({ isPaused: true });
    const stop = new AbortController();
    follow(account, view, stop.signal, tell);
    return () => stop.abort();
  }, [account, view, isVisible]);
  return state;
}

function onVisibilityChange(listener) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

async function follow(account, view, signal, tell) {
  for (let failures = 0; !signal.aborted;) {
    const began = performance.now();
    const news = await readCluster(account, view, signal).then(
      (cluster) => ({ cluster, readAt: Date.now(), failure: null }),
      // A user who has lost the right to it does not keep the last picture either.
      (failure) => (failure.isRefusal ? { failure, cluster: null } : { failure }),
    );
    if (signal.aborted) return;
    tell(news);
    const wanted = news.failure
      ? PAUSE_MS * 2 ** failures
      : (performance.now() - began) * PAUSE_PER_MS_SPENT;
    failures = news.failure ? failures + 1 : 0;
    const least = Math.max(PAUSE_MS, news.failure?.retryAfterMs ?? 0);
    const pause = Math.max(least, Math.min(wanted, LONGEST_PAUSE_MS));
    await new Promise((wake) => setTimeout(wake, pause));
  }
}
