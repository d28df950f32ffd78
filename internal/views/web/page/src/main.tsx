import { type ComponentChildren, options, render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { State } from "./api";
import { Decisions } from "./decisions";
import { Await, Empty, Icon, Prose } from "./parts";
import { href, usePlace } from "./place";
import { Playground } from "./playground";
import { Questions } from "./questions";
import { Secrets } from "./secrets";
import { Sessions } from "./sessions";
import { type Shared, SharedContext, useAnswer, useChanges, useKeys } from "./state";
import { count, visible } from "./words";

// Commands, paths and hosts are an agent's words, so all text is made visible on its way to the screen.
const showAll = (child: ComponentChildren): ComponentChildren =>
  typeof child === "string" ? visible(child) : Array.isArray(child) ? child.map(showAll) : child;
options.vnode = (vnode) => {
  const props: { children?: ComponentChildren; title?: string } = vnode.props;
  if (props.children) props.children = showAll(props.children);
  if (props.title) props.title = visible(props.title);
};

const pages = [
  { page: "decisions", title: "Decisions", View: Decisions },
  { page: "sessions", title: "Sessions", View: Sessions },
  { page: "secrets", title: "Secrets", View: Secrets },
  { page: "playground", title: "Playground", View: Playground },
];

const shortcuts = { "1 2 3 4": "Go to a page", "/": "Search", "j k": "Next and previous decision, or step", "t": "Light or dark", "?": "This list" };

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
}

function Status({ state }: { state?: State }) {
  if (!state) return <span class="status down" role="status">Not connected</span>;
  const degraded = state.warnings?.some((w) => w.severity === "degraded");
  const [tone, headline] = state.observing ? ["warn", "Only observing"]
    : !state.guarding ? ["down", "Not guarding"]
    : degraded ? ["warn", "Guarding, degraded"] : ["", "Guarding"];
  return (
    <span class={`status ${tone}`} role="status">
      {headline} <span class="faint">{count(state.secrets, "secret")} · {count(state.agents, "agent")}</span>
    </span>
  );
}

function App({ changes }: { changes: Shared }) {
  const { page, params } = usePlace();
  const overview = useAnswer("overview", {});
  const [uid, setUID] = useState<number>();
  const help = useRef<HTMLDialogElement>(null);
  const main = useRef<HTMLElement>(null);
  const { users, state } = overview.value ?? {};
  const user = users?.find((u) => u.uid === uid) ?? users?.[0];
  const shown = pages.find((p) => p.page === page);

  useEffect(() => void (document.title = `${shown?.title ?? "Not found"} · VIGIL`), [shown]);
  useKeys({
    ...Object.fromEntries(pages.map((p, i) => [i + 1, () => location.assign(href(p.page))])),
    "/": () => document.querySelector<HTMLElement>("[type=search]")?.focus(),
    "?": () => help.current?.showModal(),
    t: switchTheme,
  });
  return (
    <>
      <button class="skip" onClick={() => main.current?.focus()}>Skip to the content</button>
      <header class="bar">
        <span class="brand"><img src="icon.svg" alt="" width="24" height="24" />VIGIL</span>
        <nav aria-label="Pages">{pages.map((p) => <a href={href(p.page)} aria-current={p === shown && "page"}>{p.title}</a>)}</nav>
        {(state || overview.error) && <Status state={state} />}
        {users && users.length > 1 && (
          <select aria-label="Whose data" value={user?.uid} onChange={(e) => { setUID(Number(e.currentTarget.value)); location.assign(href(page)); }}>
            {users.map((u) => <option value={u.uid}>{u.name}</option>)}
          </select>
        )}
        <button class="plain" aria-label="Light or dark" title="Light or dark (t)" onClick={switchTheme}><Icon name="theme" /></button>
        <button class="plain" aria-label="Keys" title="Keys (?)" onClick={() => help.current?.showModal()}>?</button>
      </header>
      {state?.warnings?.map((w) => <p class="notice"><Prose text={w.text} /></p>)}
      {user && <SharedContext.Provider value={{ ...changes, user }}><Questions /></SharedContext.Provider>}
      <main ref={main} tabIndex={-1} key={page}>
        <SharedContext.Provider value={{ ...changes, user }}>
          <Await on={overview}>
            {() => (shown ? <shown.View params={params} /> : <Empty title="There is no such page"><a href={href("decisions")}>See the decisions</a></Empty>)}
          </Await>
        </SharedContext.Provider>
      </main>
      <dialog ref={help} class="card" aria-label="Keys">
        <h2>Keys</h2>
        <dl class="homes">{Object.entries(shortcuts).map(([keys, what]) => <><dt>{keys.split(" ").map((key) => <kbd>{key}</kbd>)}</dt><dd>{what}</dd></>)}</dl>
        <p class="row"><button onClick={() => help.current?.close()}>Close</button><a href="licences.txt">Licences</a></p>
      </dialog>
    </>
  );
}

function Root() {
  const changes = useChanges();
  return <SharedContext.Provider value={changes}><App changes={changes} /></SharedContext.Provider>;
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
document.body.replaceChildren();
render(<Root />, document.body);
