// Small pieces that several pages use.
import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { Call, Decision } from "./api";
import { href } from "./place";
import { type Loaded, SharedContext } from "./state";
import { clock, known, moment, verdicts } from "./words";

type Children = { children: ComponentChildren };

export function Badge({ of }: { of: Pick<Decision, "verdict" | "observed"> }) {
  const observed = of.observed && of.verdict !== "allow";
  return <span class={`badge ${of.verdict}${observed ? " observed" : ""}`}>{observed ? `Would ${of.verdict}` : (verdicts[of.verdict] ?? of.verdict)}</span>;
}

export const When = ({ time }: { time: string }) => (known(time) ? <time dateTime={time} title={moment(time)}>{clock(time)}</time> : <span />);

/** Shows a sentence whose commands are in backticks. One inside a command's quotes is part of a name. */
export const Prose = ({ text }: { text: string }) => <>{text.split(/`((?:[^`'\\]|\\.|'[^']*')*)`/).map((part, i) => (i % 2 ? <code>{part}</code> : part))}</>;

export const Problem = ({ text }: { text?: string }) => (text ? <p class="problem" role="alert"><Prose text={text} /></p> : null);

export const Empty = ({ title, children }: { title: string } & Children) => <div class="empty"><h2>{title}</h2>{children}</div>;

export function Card({ title, aside, children }: { title: string; aside?: ComponentChildren } & Children) {
  return <section class="card" aria-label={title}><header><h2>{title}</h2>{aside}</header>{children}</section>;
}

export function Await<T>({ on, children }: { on: Loaded<T>; children: (value: T) => ComponentChildren }) {
  if (on.error) return <Problem text={on.error} />;
  return on.value === undefined ? <p class="loading" role="status">Loading…</p> : <>{children(on.value)}</>;
}

/** Returns a function that writes the user's home folder as ~. */
export function useTilde(): (path: string) => string {
  const home = useContext(SharedContext).user?.home;
  return (path) => (home && path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path);
}

export const Path = ({ of }: { of: string }) => <code title={of}>{useTilde()(of)}</code>;

export const SourceLink = ({ id }: { id: string }) => <a href={href("secrets", { id })}><Path of={id} /></a>;

export function CallText({ call }: { call: Pick<Call, "Tool" | "Summary"> }) {
  return <span class="call-text"><b>{call.Tool || "A call"}</b> <code>{call.Summary}</code></span>;
}

export function Chips({ of, most = Infinity }: { of: string[]; most?: number }) {
  return <span class="chips">{of.slice(0, most).map((text) => <code class="chip">{text}</code>)}{of.length > most && <span class="faint">and {of.length - most} more</span>}</span>;
}

export function Pager({ page, more, link }: { page: number; more: boolean; link: (page: string) => string }) {
  if (!more && !page) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {more && <a class="button" href={link(String(page + 1))}>Earlier</a>}
      {page > 0 && <a class="button" href={link(String(page - 1))}>Later</a>}
    </nav>
  );
}

const icons: Record<string, string> = {
  source: "M10.5 2a3.5 3.5 0 1 1-1.2 6.8L8 10H6.5v1.5H5V13H2.5v-2.3l4.7-4.5A3.5 3.5 0 0 1 10.5 2zM11 5h.01",
  value: "M6.5 2.5l-1.5 11M11 2.5l-1.5 11M3 6h10.5M2.5 10H13",
  file: "M4 1.5h5L12.5 5v9.5H4zM9 1.5V5h3.5",
  process: "M2 3h12v10H2zM4.5 6.2L6.5 8l-2 1.8M8.5 10h3",
  call: "M9 1.5L3.5 9h4L7 14.5 12.5 7h-4z",
  argument: "M6 2.5C3 2.5 5.5 8 2.5 8c3 0 .5 5.5 3.5 5.5M10 2.5c3 0 .5 5.5 3.5 5.5-3 0-.5 5.5-3.5 5.5",
  socket: "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5v3",
  sink: "M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM1.5 8h13M8 1.5c-3.5 3.5-3.5 9.5 0 13 3.5-3.5 3.5-9.5 0-13",
  cut: "M4 2.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM4 9.5a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM5.6 5.8L14 12.5M5.6 10.2L14 3.5",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 2v12M8 5l3-2M8 8.5l5-3.5M8 12l6-4",
};

export function Icon({ name, x, y }: { name: string; x?: number; y?: number }) {
  return <svg class="icon" x={x} y={y} width="16" height="16" viewBox="0 0 16 16" aria-hidden="true"><path d={icons[name] ?? icons.value} /></svg>;
}
