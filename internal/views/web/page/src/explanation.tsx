// Why a decision went as it did: the network, the same in words, and the chain.
import type { ComponentChildren } from "preact";
import type { Edge, Explained, Node } from "./api";
import { Network } from "./network";
import { Card, Icon, useTilde } from "./parts";

/** Orders edges so that whatever leads to a node comes before what leads on from it. */
function inOrder(edges: Edge[]): Edge[] {
  const ordered: Edge[] = [], seen = new Set<number>();
  const reach = (node: number) => {
    if (seen.has(node)) return;
    seen.add(node);
    const arriving = edges.filter((e) => e.to === node);
    arriving.forEach((e) => reach(e.from));
    ordered.push(...arriving);
  };
  edges.forEach((e) => reach(e.to));
  return ordered;
}

function Words({ decision, nodes, edges }: { decision: Explained; nodes: Node[]; edges: Edge[] }) {
  const tilde = useTilde();
  const name = (i: number) => (nodes[i]?.kind === "socket" ? <span>{nodes[i].label}</span> : <code>{tilde(nodes[i]?.label ?? "")}</code>);
  return (
    <ol class="words">
      {inOrder(edges).filter((e) => nodes[e.from]?.kind !== "origin").map((e, i, all) => (
        <li class={e.cut ? "cut" : undefined}>
          {all[i - 1]?.to !== e.from && <p>{name(e.from)}</p>}
          <i>{e.kind}</i> {name(e.to)}
          {e.cut && <strong><Icon name="cut" /> Cut here: {decision.cuts[edges.indexOf(e)]}{decision.observed && " (only observed)"}</strong>}
        </li>
      ))}
    </ol>
  );
}

/** children go first in the column beside the network. Sources link to their pages if linked is set. */
export function Explanation({ decision, linked, children }: { decision: Explained; linked: boolean; children?: ComponentChildren }) {
  const { network, chain, flow } = decision;
  const tilde = useTilde();
  return (
    <div class="explanation">
      {network && (
        <Card title="Influence network" aside={<span class="faint">{flow ? `minimum cut ${flow}` : "nothing to cut"}</span>}>
          <Network decision={decision} linked={linked} />
          {network.short && <p class="faint">This path is short: the graph is down or has been pruned, so steps after the source are missing.</p>}
        </Card>
      )}
      <div class="stack">
        {children}
        {chain && (
          <Card title="Chain" aside={<span class="faint">MITRE ATT&CK</span>}>
            <ol class="chain">
              {chain.map((link) => (
                <li class={link.stopped ? "stopped" : undefined}>
                  <div><b>{link.name ?? link.id}</b> <a class="chip" href={link.url} target="_blank" rel="noreferrer">{link.id}</a></div>
                  <div class="faint brief" title={link.what}>{link.tactic}{link.what && <> · <code>{tilde(link.what)}</code></>}{link.stopped && <em> · stopped</em>}</div>
                </li>
              ))}
            </ol>
          </Card>
        )}
        {network && <Card title="In words"><Words decision={decision} {...network} /></Card>}
      </div>
    </div>
  );
}
