import { useEffect, useRef } from "preact/hooks";
import type { Decision } from "./api";
import { DecisionPage } from "./decision";
import { useLog } from "./log";
import { Badge, Empty, Path, Problem, When } from "./parts";
import { href, type Params, replace } from "./place";
import { useKeys } from "./state";
import { headline, hostOf, layers, verdicts } from "./words";

function Row({ d, link, current }: { d: Decision; link: string; current: boolean }) {
  return (
    <li>
      <a href={link} aria-current={current} data-id={d.id}>
        <span class="line"><Badge of={d} /><b>{hostOf(d.to) || d.rule || headline(d)}</b><When time={d.time} /></span>
        <span class="line faint">{d.tool && <span>{d.tool}</span>}<code>{d.summary || d.reason}</code></span>
      </a>
    </li>
  );
}

function Choice({ all, value, options, choose }: { all: string; value?: string; options: Record<string, string>; choose(value: string): void }) {
  return (
    <select aria-label={all} value={value ?? ""} onChange={(e) => choose(e.currentTarget.value)}>
      <option value="">{all}</option>
      {Object.entries(options).map(([key, name]) => <option value={key}>{name}</option>)}
    </select>
  );
}

export function Decisions({ params }: { params: Params }) {
  const { id, text, verdict, layer, source } = params;
  const log = useLog({ text, verdict, layer, source });
  const list = useRef<HTMLUListElement>(null);
  const set = (change: Params) => replace("decisions", { ...params, ...change });
  const move = (by: number) => {
    const at = log.rows.findIndex((d) => d.id === id) + by;
    const row = list.current?.querySelectorAll("a")[at];
    if (row) set({ id: row.dataset.id });
    row?.focus();
  };
  useKeys({ j: () => move(1), k: () => move(-1) });

  // Only a person changes the choice after this, so that no new decision slips under the Approve button.
  const first = log.rows[0]?.id;
  useEffect(() => {
    if (!id && first && matchMedia("(min-width: 860px)").matches) set({ id: first });
  }, [id, first]);

  if (!id && !log.newest && !log.searching && !log.error) {
    return (
      <Empty title="No decisions yet">
        <p>VIGIL decides only when a secret is involved, so ordinary work leaves this page empty. New decisions appear as they are made.</p>
        <p>Install the hooks with <code>sudo vigil setup claude-code</code> and start your agent, or run <code>vigil doctor</code> to test the guard.</p>
        <a class="button primary" href={href("playground")}>See a leak stopped in the playground</a>
      </Empty>
    );
  }
  return (
    <div class={id ? "split chosen" : "split"}>
      <section class="master" aria-label="Decisions">
        <div class="filters" role="search">
          <input type="search" aria-label="Search" placeholder="Search commands, hosts, files" value={text ?? ""}
            onInput={(e) => set({ text: e.currentTarget.value })} onKeyDown={(e) => e.key === "Enter" && list.current?.querySelector("a")?.focus()} />
          <Choice all="All verdicts" value={verdict} options={{ stops: "All but allowed", ...verdicts }} choose={(verdict) => set({ verdict })} />
          <Choice all="All layers" value={layer} options={layers} choose={(layer) => set({ layer })} />
          {source && <button class="wide" onClick={() => set({ source: "" })}>Only <Path of={source} /> ✕</button>}
        </div>
        <div class="scroll">
          <ul class="rows" ref={list}>
            {log.rows.map((d) => <Row key={d.id} d={d} link={href("decisions", { ...params, id: d.id })} current={d.id === id} />)}
          </ul>
          <Problem text={log.error} />
          {log.searching ? <p class="loading" role="status">Searching…</p>
            : log.next ? <p class="more"><button onClick={() => log.older()}>Show older</button></p>
            : !first && !log.error && <Empty title="Nothing matches"><a href={href("decisions", { id })}>Clear the filters</a></Empty>}
        </div>
      </section>
      <div class="detail" key={id}>
        <a class="back" href={href("decisions", { ...params, id: "" })}>All decisions</a>
        {id && <DecisionPage id={id} />}
      </div>
    </div>
  );
}
