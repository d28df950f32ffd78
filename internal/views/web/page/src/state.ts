import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { type Account, ask, type Routes } from "./api";

/** What every page shares. */
export interface Shared {
  user?: Account;
  /** Goes up whenever what is shown may be out of date. */
  version: number;
  refresh(): void;
}

export const SharedContext = createContext<Shared>({ version: 0, refresh() {} });

export interface Loaded<T> { value?: T; error?: string }

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Asks a question, and again after each change. The last answer to the same question stays meanwhile. */
export function useAnswer<R extends keyof Routes>(route: R, request: Routes[R][0]): Loaded<Routes[R][1]> {
  const { user, version } = useContext(SharedContext);
  const question = JSON.stringify([route, request, user?.uid]);
  const [loaded, setLoaded] = useState<Loaded<Routes[R][1]> & { question?: string }>({});
  const turn = useRef({ asked: 0, shown: 0 }).current;
  useEffect(() => {
    const mine = ++turn.asked;
    const show = (result: Loaded<Routes[R][1]>) => {
      if (mine < turn.shown) return;
      turn.shown = mine;
      setLoaded({ ...result, question });
    };
    ask(route, request, user?.uid).then((value) => show({ value }), (error) => show({ error: messageOf(error) }));
  }, [question, version]);
  return loaded.question === question ? loaded : {};
}

/** Listens to an event of the window for as long as the component lives. */
export function useWindow<K extends keyof WindowEventMap>(name: K, handle: (event: WindowEventMap[K]) => void) {
  const latest = useRef(handle);
  latest.current = handle;
  useEffect(() => {
    const listener = (event: WindowEventMap[K]) => latest.current(event);
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, [name]);
}

/** Binds single keys, except while a person types. */
export function useKeys(keys: Record<string, () => void>) {
  useWindow("keydown", (event) => {
    const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
    const action = keys[event.key];
    if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
}

/** Follows the daemon's changes, a few times a second at most. */
export function useChanges(): Shared {
  const [version, setVersion] = useState(0);
  const [visible, setVisible] = useState(!document.hidden);
  const refresh = () => setVersion((v) => v + 1);
  useWindow("focus", refresh);
  useEffect(() => document.addEventListener("visibilitychange", () => setVisible(!document.hidden)), []);
  useEffect(() => {
    if (!visible) return; // a browser allows only six connections to a host, over all its tabs
    const events = new EventSource("api/changes");
    let timer = 0;
    events.onmessage = events.onerror = () => {
      timer ||= setTimeout(() => {
        timer = 0;
        refresh();
      }, 250);
    };
    return () => events.close();
  }, [visible]);
  return { version, refresh };
}
