// Draws an influence network. dagre places the nodes and routes the edges.
import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from "@dagrejs/dagre";
import { useMemo } from "preact/hooks";
import type { Edge, Explained, Node } from "./api";
import { Icon, useTilde } from "./parts";
import { href } from "./place";
import { visible } from "./words";

export const kindName = (kind: string) => ({ sink: "destination", value: "secret", call: "tool call" })[kind] ?? kind;

// Labels are in a fixed-width font, so their length gives their width.
const letter = 7.3, longest = 44, nodeHeight = 44, margin = 8;
/** Past this many nodes, a picture says less than the words beside it. */
const mostNodes = 120;

/** Keeps what says most: the start of a command, and the end of a path or a host. */
function shorten(text: string, kind: string): string {
  const letters = [...visible(text)];
  const head = kind === "call" || kind === "process" ? longest - 1 : 12;
  return (letters.length <= longest ? letters : [...letters.slice(0, head), "…", ...letters.slice(letters.length + head + 1 - longest)]).join("");
}

/** Groups the nodes that have the same kind and neighbours. Of a large group, one stands for the rest. */
function fold(nodes: Node[], edges: Edge[]): Map<number, Node> {
  const groups = new Map<string, [number, Node][]>();
  nodes.forEach((node, i) => {
    const joins = edges.filter((e) => e.from === i || e.to === i).map((e) => `${e.from === i ? `>${e.to}` : `<${e.from}`}${e.cut ? "!" : ""}`);
    if (node.kind === "origin" || !joins.length) return;
    const key = `${node.kind} ${joins.sort()}`;
    groups.set(key, [...(groups.get(key) ?? []), [i, node]]);
  });
  return new Map([...groups.values()].flatMap((group) =>
    group.length <= 2 ? group : group.slice(0, 2).map(([i, node], n): [number, Node] => [i, n ? { ...node, id: "", label: `${group.length - 1} others` } : node])));
}

function arrange(d: Explained, tilde: (path: string) => string) {
  const { nodes = [], edges = [] } = d.network ?? {};
  const shown = fold(nodes, edges);
  if (shown.size > mostNodes) return undefined;
  const g = new Graph<GraphLabel, NodeLabel, EdgeLabel>().setGraph({ ranksep: 14, nodesep: 18, marginx: margin, marginy: margin });
  const boxes = [...shown].map(([i, node]) => {
    const text = shorten(tilde(node.label || node.id), node.kind);
    const at: NodeLabel = { width: Math.max(132, [...text].length * letter + 56), height: nodeHeight };
    g.setNode(String(i), at);
    return { node, text, at };
  });
  const lines = edges.flatMap((edge, i) => {
    if (!shown.has(edge.from) || !shown.has(edge.to)) return [];
    const text = d.cuts[i] || edge.kind;
    const at: EdgeLabel = { labelpos: "c", ...(edge.cut ? { width: text.length * 6.8 + 48, height: 54 } : { width: text.length * 6, height: 16 }) };
    g.setEdge(String(edge.from), String(edge.to), at);
    return [{ edge, text, at, into: g.node(String(edge.to)) }];
  });
  layout(g);
  return { boxes, lines, width: g.graph().width ?? 0, height: g.graph().height ?? 0 };
}

/** A smooth line through the points. It drops straight into a node that is below its last bend. */
function curve(points: Point[], into: NodeLabel): string {
  const [bend, end] = points.slice(-2);
  if (bend && end && Math.abs(bend.x - (into.x ?? 0)) < into.width / 2 - 10) {
    points = [...points.slice(0, -1), { x: bend.x, y: (into.y ?? 0) + Math.sign(bend.y - end.y) * into.height / 2 }];
  }
  return points.map(({ x, y }, i) => {
    const last = points[i - 1];
    return last ? `C${last.x} ${(last.y + y) / 2} ${x} ${(last.y + y) / 2} ${x} ${y}` : `M${x} ${y}`;
  }).join("");
}

export function Network({ decision, linked }: { decision: Explained; linked: boolean }) {
  const tilde = useTilde();
  const picture = useMemo(() => arrange(decision, tilde), [decision.id]);
  if (!picture) return <p class="faint">This network is too large to draw. It is all there in words.</p>;
  const { boxes, lines, width, height } = picture;
  return (
    <div class="network" tabIndex={0} role="group" aria-label="The influence network. The same is given in words.">
      <svg viewBox={`0 0 ${width} ${height}`} style={{ maxWidth: `${width}px`, minWidth: `${width * 0.7}px` }}>
        {["flow", "cut"].map((kind) => (
          <marker id={`arrow-${kind}`} class={kind} viewBox="0 0 8 8" refX="7" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto">
            <path d="M1 .5L8 4 1 7.5z" />
          </marker>
        ))}
        {lines.map(({ edge, text, into, at: { points = [], x = 0, y = 0, width = 0 } }) => (
          <g class={edge.cut ? "edge cut" : "edge"}>
            <path d={curve(points, into)} marker-end={`url(#arrow-${edge.cut ? "cut" : "flow"})`} />
            {edge.cut && <><rect x={x - width / 2} y={y - 15} width={width} height="26" rx="13" /><Icon name="cut" x={x - width / 2 + 12} y={y - 10} /></>}
            <text x={edge.cut ? x + 10 : x + 8} y={edge.cut ? y + 2.5 : y + 2}>{text}</text>
          </g>
        ))}
        {boxes.map(({ node, text, at: { x = 0, y = 0, width } }) => {
          const box = (
            <g class={`node ${node.kind}`} transform={`translate(${x - width / 2} ${y - nodeHeight / 2})`}>
              <title>{node.label}</title>
              <rect width={width} height={nodeHeight} rx="9" />
              <Icon name={node.kind} x={13} y={14} />
              <text class="kind" x="40" y="17">{kindName(node.kind)}</text>
              <text class="label" x="40" y="33">{text}</text>
            </g>
          );
          return linked && node.kind === "source" && node.id ? <a href={href("secrets", { id: node.id })}>{box}</a> : box;
        })}
      </svg>
    </div>
  );
}
